#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "base/data_type.h"
#include "cpu/trial.h"

namespace stoker::cpu_test {
namespace {

using ir::Opcode;
using Wide = __int128;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

double float_reference(Opcode opcode, double a, double b) {
  using enum Opcode;
  switch (opcode) {
    case neg: return -a;
    case abs: return std::abs(a);
    case floor: return std::floor(a);
    case ceil: return std::ceil(a);
    case round: return std::nearbyint(a);
    case sqrt: return std::sqrt(a);
    case exp: return std::exp(a);
    case expm1: return std::expm1(a);
    case log: return std::log(a);
    case log1p: return std::log1p(a);
    case sin: return std::sin(a);
    case cos: return std::cos(a);
    case tan: return std::tan(a);
    case asin: return std::asin(a);
    case acos: return std::acos(a);
    case atan: return std::atan(a);
    case sinh: return std::sinh(a);
    case cosh: return std::cosh(a);
    case tanh: return std::tanh(a);
    case asinh: return std::asinh(a);
    case acosh: return std::acosh(a);
    case atanh: return std::atanh(a);
    case erf: return std::erf(a);
    case sigmoid: return 1 / (1 + std::exp(-a));
    case gelu: return a * (1 + std::erf(a / std::numbers::sqrt2)) / 2;
    case gelu_tanh:
      return a * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (a + 0.044715 * a * a * a))) / 2;
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case div: return a / b;
    case rem: return std::fmod(a, b);
    case pow: return std::pow(a, b);
    case min: return std::isunordered(a, b) ? nan : std::min(a, b);
    case max: return std::isunordered(a, b) ? nan : std::max(a, b);
    case equal: return a == b;
    case less: return a < b;
    default: return a <= b;
  }
}

Wide integer_reference(Opcode opcode, Wide a, Wide b, int bits) {
  using enum Opcode;
  using Unsigned = unsigned __int128;
  switch (opcode) {
    case neg: return -a;
    case abs: return a < 0 ? -a : a;
    case add: return a + b;
    case sub: return a - b;
    case mul: return static_cast<Wide>(Unsigned(a) * Unsigned(b));
    case div: return b == 0 ? 0 : a / b;
    case rem: return b == 0 ? 0 : a % b;
    case pow: {
      if (b <= 0) return b == 0 || a == 1 ? 1 : a == -1 ? 1 - 2 * (b & 1) : 0;
      const Wide root = integer_reference(pow, a, b / 2, bits);
      return static_cast<Wide>(Unsigned(root) * Unsigned(root) * Unsigned(b % 2 == 1 ? a : 1));
    }
    case min: return a < b ? a : b;
    case max: return a > b ? a : b;
    case bit_not: return ~a;
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case shift_left: return b < 0 || b >= bits ? 0 : static_cast<Wide>(Unsigned(a) << b);
    case shift_right: return a >> (b < 0 || b >= bits ? 100 : b);
    case equal: return a == b;
    case less: return a < b;
    default: return a <= b;
  }
}

std::vector<Opcode> opcodes_for(DataType type) {
  std::vector<Opcode> opcodes;
  for (auto i = static_cast<int>(Opcode::neg); i < static_cast<int>(Opcode::select); ++i) {
    if (accepts(static_cast<Opcode>(i), type)) opcodes.push_back(static_cast<Opcode>(i));
  }
  return opcodes;
}

std::vector<Array> apply_all(Trial& trial, const Array& a, const Array& b) {
  const ir::Edges operands{trial.input(a), trial.input(b)};
  ir::Edges outputs;
  for (const Opcode opcode : opcodes_for(a.type)) {
    outputs.push_back(ir::map(opcode, {operands.begin(), operands.begin() + arity(opcode)}));
  }
  return trial.run(outputs);
}

// The edges of every domain, and then numbers of all sizes.
Array awkward_floats(Trial& trial, DataType type, Index count) {
  const std::vector<double> edges{0,    1,  0.5, 1.5, 2.5, 1e-40, 1e-30,    65504, 65520,
                                  88.5, 89, 103, 200, 4e4, 3e38,  infinity, nan};
  return {type, {count}, [&](const Shape& i) {
            const double sign = i[0] % 2 == 0 ? 1 : -1;
            if (i[0] / 2 < std::ssize(edges)) return sign * edges[i[0] / 2];
            const auto fraction = static_cast<double>(trial.between(0, 1 << 30)) * 0x1p-30;
            return sign * (trial.chance(0.6)
                               ? 8 * fraction
                               : std::ldexp(fraction, static_cast<int>(trial.between(-30, 30))));
          }};
}

TEST(CpuMap, FloatsAgreeWithLibm) {
  const std::map<DataType, double> precisions{
      {DataType::fp16, 0x1p-10}, {DataType::bf16, 0x1p-7}, {DataType::fp32, 1e-6}, {DataType::fp64, 1e-14}};
  for (int seed = 0; seed < 12; ++seed) {
    Trial trial(seed);
    const auto& [type, precision] = *std::next(precisions.begin(), seed / 3);
    const Array a = awkward_floats(trial, type, type == DataType::fp32 ? 5001 : 301);
    const Array b(type, a.shape, [&](const Shape&) { return a[trial.between(0, 100)]; });
    const std::vector<Array> results = apply_all(trial, a, b);
    for (auto result = results.begin(); const Opcode opcode : opcodes_for(type)) {
      const Array expected(result->type, a.shape,
                           [&](const Shape& i) { return float_reference(opcode, a[i[0]], b[i[0]]); });
      // A GELU's tail is a difference from 1, and a sigmoid's comes from a rounded exponent.
      const bool has_tail = opcode >= Opcode::sigmoid && opcode <= Opcode::gelu_tanh;
      const double floor = has_tail ? precision / 4 : type == DataType::fp16 ? 0x1p-24 : 3e-45;
      for (Index i = 0; i < a.size(); ++i) {
        const double got = (*result)[i];
        const double wanted = expected[i];
        if (got == wanted || (std::isnan(wanted) && (std::isnan(got) || (has_tail && a[i] == -infinity))))
          continue;
        ASSERT_LE(std::abs(got - wanted), floor + precision * std::min(std::abs(wanted), 1e300))
            << to_string(opcode) << "(" << a[i] << ", " << b[i] << ") is " << got << ", not " << wanted;
      }
      ++result;
    }
  }
}

Wide wide_element(const Array& array, Index position) {
  const auto bits = read_element<Index>(array.type, &array.bytes[position * size_of(array.type)]);
  return array.type == DataType::uint64 ? Wide{static_cast<std::uint64_t>(bits)} : Wide{bits};
}

void set_wide(Array& array, Index position, Wide value) {
  write_element(array.type, &array.bytes[position * size_of(array.type)], static_cast<Index>(value));
}

std::vector<Wide> awkward_integers(DataType type) {
  const Wide top = Wide{1} << (8 * size_of(type) - 1);
  return {0, 1, -1, 2, -2, 3, 7, -7, 8, 15, 16, 31, 32, 63, 64, 100, top, top - 1, top + 1, top / 3};
}

TEST(CpuMap, IntegersWrapAndNeverTrap) {
  for (int seed = 0; seed <= static_cast<int>(DataType::int64); ++seed) {
    Trial trial(seed);
    const auto type = static_cast<DataType>(seed);
    const std::vector<Wide> values = awkward_integers(type);
    const Index count = std::ssize(values);
    Array a(type, {count * count});
    Array b = a;
    for (Index i = 0; i < a.size(); ++i) {
      set_wide(a, i, values[i / count]);
      set_wide(b, i, values[i % count]);
    }
    const std::vector<Array> results = apply_all(trial, a, b);
    for (auto result = results.begin(); const Opcode opcode : opcodes_for(type)) {
      Array expected(result->type, a.shape);
      for (Index i = 0; i < a.size(); ++i) {
        const Wide value = integer_reference(opcode, wide_element(a, i), wide_element(b, i),
                                             8 * static_cast<int>(size_of(type)));
        set_wide(expected, i, type == DataType::boolean ? value & 1 : value);
      }
      EXPECT_TRUE(result++->bytes == expected.bytes) << to_string(opcode);
    }
  }
}

Array cast_reference(const Array& x, DataType type) {
  if (is_float(type) || type == DataType::boolean)
    return {type, x.shape, [&](const Shape& i) { return x[i[0]]; }};
  const Wide span = Wide{1} << 8 * size_of(type);
  const Wide least = is_signed_integer(type) ? -span / 2 : 0;
  Array result(type, x.shape);
  for (Index i = 0; i < x.size(); ++i) {
    const auto truncated = std::isnan(x[i]) ? 0 : static_cast<Wide>(std::clamp(x[i], -1e30, 1e30));
    set_wide(result, i,
             is_float(x.type) ? std::clamp(truncated, least, least + span - 1) : wide_element(x, i));
  }
  return result;
}

TEST(CpuMap, EveryTypeCastsToEveryOther) {
  constexpr int type_count = static_cast<int>(DataType::fp64) + 1;
  for (int seed = 0; seed < 3 * type_count; ++seed) {
    Trial trial(seed);
    const auto from = static_cast<DataType>(seed / 3);
    Array x = is_float(from) ? awkward_floats(trial, from, 203) : Array(from, {20});
    for (Index i = 0; i < x.size() && !is_float(from); ++i) set_wide(x, i, awkward_integers(from)[i]);
    const Edge input = trial.input(x);
    ir::Edges outputs;
    for (int to = 0; to < type_count; ++to) outputs.push_back(ir::cast(input, static_cast<DataType>(to)));
    for (const Array& result : trial.run(outputs)) EXPECT_TRUE(agree(result, cast_reference(x, result.type)));
  }
}

TEST(CpuMap, EveryHalfSurvivesWideningAndTiesGoToEven) {
  for (int seed = 0; seed < 6; ++seed) {
    Trial trial(seed);
    const DataType half = seed < 3 ? DataType::fp16 : DataType::bf16;
    Array all(DataType::uint16, {1 << 16}, [](const Shape& i) { return i[0]; });
    const Edge widened = ir::cast(ir::bitcast(trial.input(all), half), DataType::fp32);
    all.type = half;
    const Array ties(DataType::fp32, {all.size() - 1},
                     [&](const Shape& i) { return (all[i[0]] + all[i[0] + 1]) / 2; });
    const std::vector<Array> results = trial.run({widened, ir::cast(trial.input(ties), half)});
    EXPECT_TRUE(agree(results[0], cast_reference(all, DataType::fp32)));
    EXPECT_TRUE(agree(results[1], cast_reference(ties, half)));
  }
}

TEST(CpuMap, ADoubleIsRoundedToAHalfOnce) {
  Trial trial(0);
  const Array x(DataType::fp64, {}, [](const Shape&) { return 1 + 0x1p-11 + 0x1p-40; });
  EXPECT_EQ(trial.run(ir::cast(trial.input(x), DataType::fp16))[0], 1 + 0x1p-10);
}

TEST(CpuMap, RandomExpressionsOfBroadcastOperandsAreRight) {
  for (int seed = 0; seed < 120; ++seed) {
    Trial trial(seed);
    const DataType type =
        trial.one_of({DataType::fp32, DataType::fp32, DataType::fp64, DataType::int32, DataType::int64});
    const Shape shape = trial.any_shape(static_cast<int>(trial.between(0, 4)));
    std::vector<Array> values{trial.integers(type, shape), trial.integers(type, {})};
    ir::Edges edges{trial.strided(values[0]), trial.constant(values[1])};
    for (int i = 0; i < 3; ++i) {
      Shape smaller = shape;
      for (Index& size : smaller) size = trial.chance(0.5) ? 1 : size;
      edges.push_back(trial.strided(values.emplace_back(trial.integers(type, smaller))));
    }
    for (Index step = 0, last = 0, steps = trial.between(1, 30); step < steps;
         ++step, last = std::ssize(edges) - 1) {
      const Index other = trial.between(0, std::ssize(edges) - 1);
      const Opcode opcode =
          trial.one_of({Opcode::add, Opcode::sub, Opcode::min, Opcode::max, Opcode::select});
      values.push_back({type, shape, [&](const Shape& i) {
                          const double a = values[last].at(i);
                          const double b = values[other].at(i);
                          return opcode == Opcode::select ? (a < b ? -a : b) : float_reference(opcode, a, b);
                        }});
      const Edge a = edges[last];
      const Edge b = edges[other];
      edges.push_back(opcode == Opcode::select ? ir::select(ir::map(Opcode::less, {a, b}), -a, b)
                                               : ir::map(opcode, {a, b}));
    }
    ASSERT_TRUE(agree(trial.run(edges.back()), values.back()));
  }
}

TEST(CpuMap, ScalingShiftingAndClampingByConstantsRoundInTurn) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    Array expected = awkward_floats(trial, DataType::fp32, trial.between(40, 200));
    Edge y = trial.strided(expected);
    for (const Opcode opcode : {Opcode::mul, Opcode::add, Opcode::max, Opcode::min, Opcode::add}) {
      if (trial.chance(0.3)) continue;
      Array constant = trial.reals(y->type, {});
      if (trial.chance(0.1)) constant.set({}, trial.one_of({0.0, infinity, -infinity, nan}));
      const Edge other = trial.constant(constant);
      y = ir::map(opcode, trial.chance(0.5) ? ir::Edges{y, other} : ir::Edges{other, y});
      expected = Array(y->type, expected.shape,
                       [&](const Shape& i) { return float_reference(opcode, expected.at(i), constant[0]); });
    }
    ASSERT_TRUE(agree(trial.run(y), expected));
  }
}

TEST(CpuMap, ATripThroughAByteGivesTheSameBitsInOneLoop) {
  for (int seed = 0; seed < 18; ++seed) {
    Trial trial(seed);
    const DataType type = trial.one_of({DataType::uint8, DataType::int8});
    const Array x =
        seed % 2 == 0 ? awkward_floats(trial, DataType::fp32, 301) : trial.reals(DataType::fp32, {301}, 150);
    const Edge zero = trial.constant(trial.integers(DataType::int32, {}, -128, seed < 6 ? 300 : 255));
    const auto byte = [&] { return ir::cast(trial.input(x), type); };
    const auto back = [&](Edge stored) {
      const Edge wide = ir::cast(stored, DataType::int32);
      return ir::cast(seed < 12 ? wide - zero : wide, DataType::fp32);
    };
    // An output ends a program.
    const Edge stored = byte();
    const std::vector<Array> results = trial.run({back(byte()), back(stored), stored});
    EXPECT_TRUE(results[0].bytes == results[1].bytes);
  }
}

TEST(CpuMap, AChainIsOneStep) {
  Trial trial(0);
  const Array values = trial.reals(DataType::fp32, {50000});
  const Edge x = trial.input(values) * 2;
  const Array expected(values.type, values.shape, [&](const Shape& i) {
    return 2 * values[i[0]] / (1 + std::exp(-2 * values[i[0]])) + 1;
  });
  EXPECT_TRUE(agree(trial.run(x * ir::map(Opcode::sigmoid, {x}) + 1), expected, 1e-6));
  EXPECT_THAT(trial.steps(), testing::ElementsAre("map"));
}

}  // namespace
}  // namespace stoker::cpu_test
