#include <algorithm>
#include <bit>
#include <optional>

#include "base/data_type.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "ir/shifted_bytes.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;
using shape::Bounds;

// Even TF32 holds every integer up to this, and fp32 every sum up to the next.
constexpr std::int64_t largest_factor = 255;
constexpr std::int64_t largest_sum = std::int64_t{1} << 24;

Bounds constant_bounds(const Bytes& bytes) {
  Bounds bounds{0, 0};
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(std::int32_t)) {
    const auto value = read_element<std::int64_t>(DataType::int32, bytes.data() + offset);
    bounds = {std::min(bounds.min, value), std::max(bounds.max, value)};
  }
  return bounds;
}

// Of int32s that were bytes, or are constant.
std::optional<Bounds> stored_bounds(Edge x) {
  while (x->is<Reshape, Transpose, Broadcast>()) x = x->operands[0];
  if (const auto* constant = x->as<Constant>()) return constant_bounds(constant->bytes);
  if (!x->is_map(Opcode::cast) || size_of(x->operands[0]->type) > 1) return std::nullopt;
  return x->operands[0]->type == DataType::int8 ? Bounds{-128, 127} : Bounds{0, 255};
}

// Of such values less their zero point.
std::optional<Bounds> centered_bounds(Edge x) {
  while (x->is<Reshape, Transpose, Broadcast>()) x = x->operands[0];
  const bool is_shifted = x->is_map(Opcode::sub);
  const std::optional<Bounds> stored = stored_bounds(is_shifted ? x->operands[0] : x);
  const std::optional<Bounds> zero = is_shifted ? stored_bounds(x->operands[1]) : Bounds{0, 0};
  if (!stored || !zero) return std::nullopt;
  return Bounds{stored->min - zero->max, stored->max - zero->min};
}

std::int64_t magnitude(Edge x) {
  const std::optional<Bounds> bounds = centered_bounds(x);
  return bounds ? std::max({bounds->max, -bounds->min, std::int64_t{1}}) : shape::infinity;
}

Edge multiply_in_parts(Edge a, Edge b, std::int64_t longest) {
  const std::int64_t depth = a->shape.back().value();
  Edge total;
  for (std::int64_t start = 0; start < depth; start += longest) {
    const auto part = [&](Edge x, int axis) {
      return cast(slice_axis(x, axis, start, std::min(longest, depth - start)), DataType::fp32);
    };
    const Edge product = cast(matmul(part(a, -1), part(b, -2)), DataType::int32);
    total = total ? total + product : product;
  }
  return total;
}

bool is_cast_to_fp32(Edge x) { return x->is_map(Opcode::cast) && x->type == DataType::fp32; }

// The most that a product of two elements can be, if the contraction's factors are bytes.
std::optional<std::int64_t> largest_term(Edge contraction) {
  const std::int64_t a = magnitude(contraction->operands[0]);
  const std::int64_t b = magnitude(contraction->operands[1]);
  return std::max(a, b) <= largest_factor ? std::optional(a * b) : std::nullopt;
}

// The same, only for a MatMul.
std::optional<std::int64_t> largest_matmul_term(Edge x) {
  if (!x->is<MatMul>() || x->type != DataType::int32) return std::nullopt;
  const Dim& depth = x->operands[0]->shape.back();
  return depth.is_constant() && depth.value() <= deepest_byte_product ? largest_term(x) : std::nullopt;
}

bool has_byte_kernel(Edge conv) {
  const std::optional<Bounds> weights = centered_bounds(conv->operands[1]);
  return weights && weights->min >= -128 && weights->max <= 127 && is_shifted_bytes(conv->operands[0]);
}

bool is_float_conv_enough(Edge x, bool may_round) {
  const auto* conv = x->as<Conv>();
  if (conv == nullptr || x->type != DataType::int32) return false;
  const Dim depth = shape::product(std::span(x->operands[1]->shape).subspan(1));
  if (!depth.is_constant() || depth.value() > deepest_byte_product) return false;
  const bool takes_bytes = has_byte_kernel(x);
  // Winograd's method is not exact.
  const bool may_go_to_winograd = conv->groups == 1 && depth != x->operands[1]->shape.back() && !takes_bytes;
  const std::optional<std::int64_t> largest = may_go_to_winograd ? std::nullopt : largest_term(x);
  return largest && depth.value() * *largest <= (may_round && takes_bytes ? INT32_MAX : largest_sum);
}

}  // namespace

GraphPtr multiply_bytes_as_floats(const Graph& graph) {
  const Uses uses(graph);
  // Sums that are only rounded to fp32 need not be exact beyond its precision.
  const auto is_only_rounded = [&](Edge x) {
    return uses.only_user(x) && is_cast_to_fp32(uses.only_user(x));
  };
  const auto becomes_float_conv = [&](Edge x) {
    const Edge user = uses.only_user(x);
    return is_float_conv_enough(x, is_only_rounded(user && user->is_map(Opcode::add) ? user : x));
  };
  return rewrite(graph, [&](Graph& copy, Edge old, const Edges& in) {
    if (is_cast_to_fp32(old) && in[0]->is_map(Opcode::add) && old->operands[0]->is_map(Opcode::add) &&
        becomes_float_conv(old->operands[0]->operands[0])) {
      // One sum of two exact floats rounds as the cast would.
      const Edge sums = in[0]->operands[0], bias = in[0]->operands[1];
      if (sums->is_map(Opcode::cast) && magnitude(bias) <= largest_sum)
        return sums->operands[0] + cast(bias, DataType::fp32);
    }
    if (becomes_float_conv(old)) {
      const Edges factors{cast(in[0], DataType::fp32), cast(in[1], DataType::fp32)};
      return cast(copy.add(old->op, factors, {DataType::fp32, old->shape}), DataType::int32);
    }
    if (is_cast_to_fp32(old) && is_only_rounded(old->operands[0]) && largest_matmul_term(in[0]))
      return matmul(cast(in[0]->operands[0], DataType::fp32), cast(in[0]->operands[1], DataType::fp32));
    const std::optional<std::int64_t> largest =
        is_only_rounded(old) ? std::nullopt : largest_matmul_term(old);
    if (!largest) return Edge();
    return multiply_in_parts(
        in[0], in[1], static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(largest_sum / *largest)));
  });
}

}  // namespace stoker::passes
