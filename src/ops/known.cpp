#include "ops/known.h"

#include <algorithm>
#include <unordered_set>

#include "eval/evaluate.h"
#include "ir/simplify.h"
#include "ops/fractions.h"

namespace stoker::ops {
namespace {

constexpr std::int64_t most_elements = 1 << 16;

bool is_small(Edge x) { return x->elements().is_constant() && x->elements().value() <= most_elements; }

template <class Number>
std::optional<std::vector<Number>> known_elements(Edge x) {
  if (!is_small(x)) return std::nullopt;
  if (!x->is<ir::Constant>()) {
    if (!eval::is_computable(x)) return std::nullopt;
    x = eval::fold(x);
  }
  const std::byte* bytes = x->as<ir::Constant>()->bytes.data();
  std::vector<Number> elements(x->elements().value());
  for (std::size_t i = 0; i < elements.size(); ++i) {
    elements[i] = read_element<Number>(x->type, bytes + i * size_of(x->type));
  }
  return elements;
}

}  // namespace

std::optional<std::vector<double>> known_reals(Edge x) { return known_elements<double>(x); }

std::optional<Integers> known_integers(Edge x) {
  return known_elements<std::int64_t>(is_float(x->type) ? cast(x, DataType::int64) : x);
}

std::optional<Dims> known_sizes(Edge x) {
  if (x->elements() == 0) return Dims();
  if (auto dims = known_dims(x)) return dims;
  if (const auto integers = known_integers(x)) return Dims(integers->begin(), integers->end());
  return is_float(x->type) ? truncate_exactly(x) : std::nullopt;
}

Dims sizes_from(Edge x, shape::Bounds bounds) {
  Dims dims;
  for (Edges pending{x}; !pending.empty();) {
    const Edge part = pending.back();
    pending.pop_back();
    if (const auto known = known_sizes(part)) {
      std::ranges::copy(*known, std::back_inserter(dims));
    } else if (!is_small(part)) {
      fail(ErrorCode::unsupported, "a list of sizes has shape {}, but must be short and of fixed length",
           to_string(part->shape));
    } else if (part->is<ir::Concat>() && part->rank() == 1) {
      // The parts that are known stay so.
      pending.insert(pending.end(), part->operands.rbegin(), part->operands.rend());
    } else {
      std::ranges::copy(read_dims(cast(part, DataType::int64), bounds), std::back_inserter(dims));
    }
  }
  return dims;
}

Dims extents_from(Edge x) {
  Dims extents = sizes_from(x, {});
  for (const Dim& extent : extents) require(*x->graph, less_equal(0, extent), "a size is negative");
  return extents;
}

Dim size_from(Edge x, shape::Bounds bounds) { return sizes_from(reshape(x, {1}), bounds).front(); }

Edge cast_sizes(Edge x, DataType type) {
  const bool may_be_sizes = (type == DataType::int64 || type == DataType::int32) && is_float(x->type) &&
                            x->rank() <= 1 && x->elements().bounds().max <= ir::max_dim_elements;
  if (!may_be_sizes) return cast(x, type);
  if (eval::is_computable(x)) return eval::fold(cast(x, type));
  const std::optional<Dims> dims = truncate_exactly(x);
  return dims ? dim_values(*x->graph, {type, x->shape}, *dims) : cast(x, type);
}

Edge as_vector(Graph& graph, const Dims& elements) {
  return dim_values(graph, {DataType::int64, {std::ssize(elements)}}, elements);
}

Edge element(Edge vector, std::int64_t index) {
  expect_rank(vector, 1, "a list");
  while (vector->is<ir::Concat>() && vector->shape[0].is_constant()) {
    const auto part = std::ranges::find_if(vector->operands, [&](Edge candidate) {
      const std::int64_t length = candidate->shape[0].value();
      if (index < length) return true;
      index -= length;
      return false;
    });
    expect(part != vector->operands.end(), "a list is too short");
    vector = *part;
  }
  require(*vector->graph, less(index, vector->shape[0]), "a list is too short");
  return reshape(slice_axis(vector, 0, index, 1), {});
}

Edges inputs_used_by(Edges pending) {
  Edges inputs;
  for (std::unordered_set<int> seen; !pending.empty();) {
    const Edge node = pending.back();
    pending.pop_back();
    if (!seen.insert(node->id).second) continue;
    if (node->is<ir::Input>()) inputs.push_back(node);
    pending.append_range(node->operands);
  }
  return inputs;
}

bool assume(Graph& graph, const Dim& condition) {
  const bool holds = condition.hint() != 0;
  require(graph, holds ? condition : 1 - condition,
          fmt::format("the engine was built for sizes where {} is {}; rebuild it for these",
                      to_string(condition), holds));
  return holds;
}

}  // namespace stoker::ops
