#include "ops/fractions.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/known.h"

namespace stoker::ops {
namespace {

constexpr int deepest_expression = 12;
constexpr std::int64_t longest_vector = 16;
constexpr std::int64_t largest_part = std::int64_t{1} << 30;

struct Fraction {
  Dim numerator;
  std::int64_t denominator = 1;

  /// A float holds no other quotient exactly. Its rounding never crosses a whole number, but more arithmetic
  /// may.
  bool is_exact() const { return std::has_single_bit(static_cast<std::uint64_t>(denominator)); }
  Dim floor() const { return numerator / denominator; }
  Dim ceil() const { return ceil_div(numerator, denominator); }
};

using Fractions = std::vector<Fraction>;

// Only a number with few significant bits, so that its product with a size needs no rounding.
std::optional<Fraction> from_real(double value, DataType type) {
  std::int64_t denominator = 1;
  for (; value != std::floor(value) && denominator < largest_part; denominator *= 2) value *= 2;
  if (value != std::floor(value) || std::abs(value) > largest_part) return std::nullopt;
  const auto magnitude = static_cast<std::uint32_t>(std::abs(value));
  const int significant = 32 - std::countl_zero(magnitude) - std::countr_zero(magnitude);
  if (significant > (type == DataType::fp64 ? 24 : 8)) return std::nullopt;
  return Fraction{static_cast<std::int64_t>(value), denominator};
}

std::optional<Fraction> apply(Opcode opcode, const Fraction& a, const Fraction& b) {
  if (opcode == Opcode::cast) return a;
  if (opcode == Opcode::floor) return Fraction{a.floor()};
  if (opcode == Opcode::ceil) return Fraction{a.ceil()};
  if (!a.is_exact() || !b.is_exact() || std::max(a.denominator, b.denominator) > largest_part)
    return std::nullopt;
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  const std::int64_t common = a.denominator * b.denominator;
  switch (opcode) {
    case Opcode::add: return Fraction{left + right, common};
    case Opcode::sub: return Fraction{left - right, common};
    case Opcode::mul: return Fraction{a.numerator * b.numerator, common};
    case Opcode::div:
      return right.is_constant() && right.value() > 0 ? std::optional(Fraction{left, right.value()})
                                                      : std::nullopt;
    default: return std::nullopt;
  }
}

template <class Element>
std::optional<Fractions> collect(Edge x, Element element) {
  Fractions result;
  for (std::int64_t i = 0; i < x->elements().value(); ++i) {
    const std::optional<Fraction> next = element(i);
    if (!next) return std::nullopt;
    result.push_back(*next);
  }
  return result;
}

std::optional<Fractions> fractions_of(Edge x, int depth) {
  const Dim count = x->elements();
  if (depth > deepest_expression || x->rank() > 1 || !count.is_constant() || count.value() > longest_vector ||
      is_half(x->type)) {
    return std::nullopt;
  }
  if (!is_float(x->type)) {
    const std::optional<Dims> dims = known_dims(x);
    return dims ? collect(x, [&](std::int64_t i) { return Fraction{(*dims)[i]}; }) : std::nullopt;
  }
  if (const auto reals = known_reals(x))
    return collect(x, [&](std::int64_t i) { return from_real((*reals)[i], x->type); });
  if (!x->is<ir::Map, ir::Reshape, ir::Broadcast, ir::Concat, ir::Slice>()) return std::nullopt;

  std::vector<Fractions> operands;
  Fractions joined;
  for (const Edge operand : x->operands) {
    const std::optional<Fractions> elements = fractions_of(operand, depth + 1);
    if (!elements) return std::nullopt;
    joined.append_range(*elements);
    operands.push_back(*elements);
  }
  const auto at = [](const Fractions& list, std::int64_t i) { return list[i % std::ssize(list)]; };
  return collect(x, [&](std::int64_t i) -> std::optional<Fraction> {
    if (const auto* map = x->as<ir::Map>())
      return apply(map->opcode, at(operands.front(), i), at(operands.back(), i));
    const auto* slice = x->as<ir::Slice>();
    if (slice == nullptr) return at(joined, i);
    if (!slice->starts[0].is_constant()) return std::nullopt;
    return at(joined, slice->starts[0].value() + i * slice->steps[0]);
  });
}

}  // namespace

std::optional<Dims> truncate_exactly(Edge x) {
  const std::optional<Fractions> fractions = fractions_of(x, 0);
  if (!fractions) return std::nullopt;
  Dims dims;
  for (const Fraction& each : *fractions)
    dims.push_back(select(less(each.numerator, 0), each.ceil(), each.floor()));
  return dims;
}

}  // namespace stoker::ops
