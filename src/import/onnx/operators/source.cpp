#include <algorithm>
#include <array>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

template <class Number>
Edge vector_of(ir::Graph& graph, DataType type, const std::vector<Number>& elements) {
  return ir::constant(graph, {type, {std::ssize(elements)}},
                      Bytes::copy_of(std::as_bytes(std::span(elements))));
}

Edge constant(Call& in) {
  if (in.has("value_int")) return dim_value(in.graph(), in.integer("value_int"));
  if (in.has("value_float")) return number(in.graph(), DataType::fp32, in.real("value_float"));
  if (in.has("value_ints")) return vector_of(in.graph(), DataType::int64, in.integers("value_ints"));
  if (in.has("value_floats")) {
    const std::vector<double> reals = in.reals("value_floats");
    return vector_of(in.graph(), DataType::fp32, std::vector<float>(reals.begin(), reals.end()));
  }
  if (in.has("value_string") || in.has("value_strings"))
    fail(ErrorCode::unsupported, "strings are not supported");
  return in.tensor(in.has("sparse_value") ? "sparse_value" : "value");
}

Edge constant_of_shape(Call& in) {
  const Edge value =
      in.has("value") ? reshape(in.tensor("value"), {}) : number(in.graph(), DataType::fp32, 0);
  return broadcast(value, ops::extents_from(in.input(0)));
}

Edge eye_like(Call& in) {
  const Edge x = in.input(0);
  ops::expect_rank(x, 2, "the input");
  return cast(ops::equal(ops::diagonal_numbers(x), dim_value(in.graph(), in.integer("k", 0))),
              in.type("dtype", x->type));
}

Edge range(Call& in) { return ops::range(in.scalar(0), in.scalar(1), in.scalar(2)); }

Edge shape_of(Call& in) {
  const std::int64_t rank = in.input(0)->rank();
  const auto bound = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound(in.integer("start", 0));
  return ops::as_vector(in.graph(),
                        ops::sizes(in.input(0), start, std::max(start, bound(in.integer("end", rank)))));
}

Edge size(Call& in) { return dim_value(in.graph(), in.input(0)->elements()); }

constexpr auto table = std::to_array<Operator>({
    {"Constant", 1, constant, "No strings."},
    {"ConstantOfShape", 9, constant_of_shape},
    {"EyeLike", 9, eye_like},
    {"Range", 11, range},
    {"Shape", 1, shape_of},
    {"Size", 1, size},
});

}  // namespace

Table source_operators() { return table; }

}  // namespace stoker::onnx
