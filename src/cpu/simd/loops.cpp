// The opcodes that networks spend their time in, as vector loops.

#include "cpu/loops.h"

#include <cmath>

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/loops.cpp"
#include <hwy/foreach_target.h>
// The headers below are read again for each instruction set.
#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/bunch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

using scalar::Opcode;

constexpr float log2e = std::numbers::log2e_v<float>;

HWY_INLINE Vector negative(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector square_root(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector rounded_down(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector rounded_up(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector rounded(Vector x) { return hn::Round(x); }
HWY_INLINE Vector sum(Vector a, Vector b) { return a + b; }
HWY_INLINE Vector difference(Vector a, Vector b) { return a - b; }
HWY_INLINE Ints integer_sum(Ints a, Ints b) { return a + b; }
HWY_INLINE Ints integer_difference(Ints a, Ints b) { return a - b; }
HWY_INLINE Vector product(Vector a, Vector b) { return a * b; }
HWY_INLINE Vector quotient(Vector a, Vector b) { return a / b; }
HWY_INLINE Vector keep_nan(Vector x, Vector otherwise) { return hn::IfThenElse(hn::IsNaN(x), x, otherwise); }
HWY_INLINE Vector least(Vector a, Vector b) { return keep_nan(b, at_most(a, b)); }
HWY_INLINE Vector greatest(Vector a, Vector b) { return keep_nan(b, at_least(a, b)); }

// Highway's functions hold within stated domains only, and not for NaN.

HWY_INLINE Vector exponential(Vector x) {
  return keep_nan(x, hn::Exp(floats, hn::Clamp(x, splat(-110), splat(100))));
}

HWY_INLINE Vector logarithm(Vector x) {
  const Vector outside = hn::IfThenElse(x == splat(0), splat(-infinity), hn::NaN(floats));
  const Vector inside = hn::IfThenElse(x == splat(infinity), x, hn::Log(floats, x));
  return hn::IfThenElse(x > splat(0), inside, outside);
}

HWY_INLINE Vector exponential_less_one(Vector x) {
  return keep_nan(x, hn::Expm1(floats, hn::Clamp(x, splat(-110), splat(100))));
}

// The second factor makes up for the rounding of the sum.
HWY_INLINE Vector logarithm_of_one_more(Vector x) {
  const Vector sum = x + splat(1);
  return hn::IfThenElse(hn::Or(sum == splat(1), x == splat(infinity)), x,
                        logarithm(sum) * (x / (sum - splat(1))));
}

// Puts the C library's result in the lanes that are NaN or beyond the domain of Highway's `result`.
HWY_INLINE Vector for_any_angle(Vector x, Vector result, float (*exact)(float)) {
  constexpr float limit = 39000;
  if (hn::AllTrue(floats, hn::Abs(x) <= splat(limit))) return result;
  float angles[lanes], results[lanes];
  store(x, angles);
  store(result, results);
  for (Index i = 0; i < lanes; ++i) results[i] = std::abs(angles[i]) <= limit ? results[i] : exact(angles[i]);
  return load(results);
}

HWY_INLINE Vector sine(Vector x) {
  return hn::IfThenElse(x == splat(0), x, for_any_angle(x, hn::Sin(floats, x), sinf));
}
HWY_INLINE Vector cosine(Vector x) { return for_any_angle(x, hn::Cos(floats, x), cosf); }
HWY_INLINE Vector arctangent(Vector x) { return keep_nan(x, hn::Atan(floats, x)); }

// The polynomials and quotients below are minimax fits.

// 2 to the power of a fraction is nearly (even + odd) / (even - odd), and one division serves for both.
template <class V>
HWY_INLINE V sigmoid(V x) {
  const auto [fraction, whole_power] =
      cut_exponent(at_least(at_most(x, splat(88)), splat(-88)) * splat(-log2e));
  constexpr float slope = 8.67784119F;
  const V even = multiply_add(fraction, fraction, splat(25.039114F));
  const V divisor = multiply_add(fraction, splat(-slope), even);
  return divisor / multiply_add(whole_power, multiply_add(fraction, splat(slope), even), divisor);
}

template <class V>
HWY_INLINE V silu(V x) {
  return x * sigmoid(x);
}

template <class V>
HWY_INLINE V gelu_tanh(V x) {
  return x *
         sigmoid(x * multiply_add(x * x, splat(gelu_tanh_scale * gelu_tanh_cubic), splat(gelu_tanh_scale)));
}

// g / (g + 2), where g = exp(2 |x|) - 1 is found without cancellation.
HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  const auto [fraction, whole_power] = cut_exponent(at_most(hn::Abs(x) * splat(2 * log2e), splat(32)));
  const Vector rise = fraction * polynomial(fraction, 0.000154035122F, 0.00133907353F, 0.00961823761F,
                                            0.0555035733F, 0.240226492F, 0.693147182F);
  const Vector growth = hn::MulAdd(whole_power, rise, whole_power - splat(1));
  return hn::CopySign(growth / (growth + splat(2)), x);
}

HWY_INLINE Vector error_function(Vector x) {
  const Vector size = at_most(hn::Abs(x), splat(4.2F));
  const Vector near = x * polynomial(x * x, 7.88916441e-05F, -0.00080208556F, 0.00518953707F, -0.0268544462F,
                                     0.112836003F, -0.37612626F, 1.12837911F);
  const Vector log2_erfc = polynomial(size, 0.000210563958F, -0.00368113862F, 0.0292313788F, -0.144038722F,
                                      -0.926018715F, -1.62285113F, -0.00126896368F);
  return hn::IfThenElse(size < splat(1), near, hn::CopySign(splat(1) - exp2_normal(log2_erfc), x));
}

template <class V>
HWY_INLINE V gelu(V x) {
  const V size = at_most(absolute(x), splat(1000));
  // The normal distribution's mass beyond `size` is 0.5 / root^8.
  const V root = polynomial(size, 2.97867246e-06F, -1.71838637e-05F, 9.88580359e-05F, 0.000111078865F,
                            0.000975609233F, 0.00860072859F, 0.044782985F, 0.0997336805F, 1.0F);
  const V square = root * root, fourth = square * square;
  return multiply_add(size / (fourth * fourth), splat(-0.5F), at_least(x, splat(0)));
}

constexpr int short_body_unrolling = 4;

template <int unrolled, class Function>
HWY_INLINE void transform(Tile result, Tile x, Index rows, Index columns, const Function& function) {
  for (Index row = 0; row < rows; ++row) {
    for_each_vector<unrolled>(columns, [&](Index i, Index count) HWY_ATTR {
      store(function(load(x.row<float>(row) + i, count)), result.row<float>(row) + i, count);
    });
  }
}

template <Vector (*function)(Vector), int unrolled = 1>
HWY_FLATTEN void unary(Tile result, const Tile* operands, Index rows, Index columns) {
  transform<unrolled>(result, operands[0], rows, columns, [](Vector x) HWY_ATTR { return function(x); });
}

template <Vector (*function)(Vector), Bunch (*bunch_function)(Bunch)>
HWY_FLATTEN void unary_in_bunches(Tile result, const Tile* operands, Index rows, Index columns) {
  const Tile x = operands[0];
  for (Index row = 0; row < rows; ++row) {
    const float* from = x.row<float>(row);
    float* to = result.row<float>(row);
    Index i = 0;
    for (; i + Bunch::count * lanes <= columns; i += Bunch::count * lanes)
      store_bunch(bunch_function(load_bunch(from + i)), to + i);
    for (; i < columns; i += lanes) store(function(load(from + i, columns - i)), to + i, columns - i);
  }
}

template <auto function, class T = float>
HWY_FLATTEN void binary(Tile result, const Tile* operands, Index rows, Index columns) {
  using Tag = hn::Rebind<T, Floats>;
  const Tile a = operands[0];
  const Tile b = operands[1];
  for (Index row = 0; row < rows; ++row) {
    for_each_vector<short_body_unrolling>(columns, [&](Index i, Index count) HWY_ATTR {
      store(Tag(), function(load(Tag(), a.row<T>(row) + i, count), load(Tag(), b.row<T>(row) + i, count)),
            result.row<T>(row) + i, count);
    });
  }
}

constexpr hn::Rebind<std::uint8_t, Floats> bytes;

template <Opcode opcode>
HWY_FLATTEN void compare(Tile result, const Tile* operands, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    for_each_vector(columns, [a = operands[0].row<float>(row), b = operands[1].row<float>(row),
                              to = result.row<std::uint8_t>(row)](Index i, Index count) HWY_ATTR {
      const Vector x = load(a + i, count);
      const Vector y = load(b + i, count);
      const auto holds = opcode == Opcode::equal ? x == y : opcode == Opcode::less ? x < y : x <= y;
      store(bytes, hn::DemoteTo(bytes, hn::IfThenElseZero(hn::RebindMask(ints, holds), hn::Set(ints, 1))),
            to + i, count);
    });
  }
}

HWY_FLATTEN void select(Tile result, const Tile* operands, Index rows, Index columns) {
  const Tile condition = operands[0];
  const Tile a = operands[1];
  const Tile b = operands[2];
  for (Index row = 0; row < rows; ++row) {
    for_each_vector(columns, [&](Index i, Index count) HWY_ATTR {
      const auto is_false =
          hn::PromoteTo(ints, load(bytes, condition.row<std::uint8_t>(row) + i, count)) == hn::Zero(ints);
      store(hn::IfThenElse(hn::RebindMask(floats, is_false), load(b.row<float>(row) + i, count),
                           load(a.row<float>(row) + i, count)),
            result.row<float>(row) + i, count);
    });
  }
}

}  // namespace

Loop find_vector_loop(Opcode opcode, DataType operand) {
  if (operand == DataType::int32 && opcode == Opcode::add) return binary<integer_sum, std::int32_t>;
  if (operand == DataType::int32 && opcode == Opcode::sub) return binary<integer_difference, std::int32_t>;
  if (operand != DataType::fp32) return nullptr;
  switch (opcode) {
    case Opcode::neg: return unary<negative, short_body_unrolling>;
    case Opcode::abs: return unary<absolute, short_body_unrolling>;
    case Opcode::sqrt: return unary<square_root>;
    case Opcode::floor: return unary<rounded_down, short_body_unrolling>;
    case Opcode::ceil: return unary<rounded_up, short_body_unrolling>;
    case Opcode::round: return unary<rounded, short_body_unrolling>;
    case Opcode::exp: return unary<exponential>;
    case Opcode::expm1: return unary<exponential_less_one>;
    case Opcode::log: return unary<logarithm>;
    case Opcode::log1p: return unary<logarithm_of_one_more>;
    case Opcode::sin: return unary<sine>;
    case Opcode::cos: return unary<cosine>;
    case Opcode::atan: return unary<arctangent>;
    case Opcode::tanh: return unary<hyperbolic_tangent>;
    case Opcode::erf: return unary<error_function>;
    case Opcode::sigmoid: return unary_in_bunches<sigmoid, sigmoid>;
    case Opcode::gelu: return unary_in_bunches<gelu, gelu>;
    case Opcode::gelu_tanh: return unary_in_bunches<gelu_tanh, gelu_tanh>;
    case Opcode::add: return binary<sum>;
    case Opcode::sub: return binary<difference>;
    case Opcode::mul: return binary<product>;
    case Opcode::div: return binary<quotient>;
    case Opcode::min: return binary<least>;
    case Opcode::max: return binary<greatest>;
    case Opcode::equal: return compare<Opcode::equal>;
    case Opcode::less: return compare<Opcode::less>;
    case Opcode::less_equal: return compare<Opcode::less_equal>;
    case Opcode::select: return select;
    default: return nullptr;
  }
}

Loop silu_loop() { return unary_in_bunches<silu, silu>; }

HWY_FLATTEN void apply_ramp(Ramp ramp, Tile result, Tile x, Index rows, Index columns) {
  const auto apply = [ramp](Vector value) HWY_ATTR {
    // A plain product would be fused with the sum, and so not be rounded.
    const Vector scaled = hn::MulAdd(value, splat(ramp.scale), splat(-0.0F));
    return at_most(at_least(scaled + splat(ramp.shift), splat(ramp.low)), splat(ramp.high));
  };
  if (!ramp.truncates) return transform<short_body_unrolling>(result, x, rows, columns, apply);
  transform<short_body_unrolling>(result, x, rows, columns, [apply](Vector value) HWY_ATTR {
    return apply(hn::IfThenZeroElse(hn::IsNaN(value), hn::Trunc(value)));
  });
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(find_vector_loop);
HWY_EXPORT(silu_loop);
HWY_EXPORT(apply_ramp);

Loop find_vector_loop(scalar::Opcode opcode, DataType operand) {
  return HWY_DYNAMIC_DISPATCH(find_vector_loop)(opcode, operand);
}

Loop silu_loop() { return HWY_DYNAMIC_DISPATCH(silu_loop)(); }

void Ramp::apply(Tile result, Tile x, Index rows, Index columns) const {
  HWY_DYNAMIC_DISPATCH(apply_ramp)(*this, result, x, rows, columns);
}

}  // namespace stoker::kernels
#endif
