#include "ops/random.h"

#include <array>
#include <bit>

#include "base/hash.h"
#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::onnx {
namespace {

// A node without a seed takes one from its output's name, which no other node has.
Dim seed(Call& in) {
  std::uint64_t hash = hash_bytes(std::as_bytes(std::span(in.node().outputs.front())));
  if (in.has("seed")) {
    hash = hash_combine(1, in.node().op_type == "Dropout" ? in.integer("seed")
                                                          : std::bit_cast<std::uint64_t>(in.real("seed")));
  }
  return in.scope().instance() + static_cast<std::int64_t>(hash >> 8);
}

// Of the input if there is one, else as the attributes say.
ir::TensorType result_type(Call& in) {
  if (const Edge like = in.optional_input(0)) return {in.type("dtype", like->type), like->shape};
  const Integers shape = in.integers("shape");
  return {in.type("dtype", DataType::fp32), {shape.begin(), shape.end()}};
}

Edge uniform(Call& in) {
  const auto [type, shape] = result_type(in);
  const double low = in.real("low", 0);
  return cast(ops::random_uniform(in.graph(), type, shape, seed(in)) * (in.real("high", 1) - low) + low,
              type);
}

Edge normal(Call& in) {
  const auto [type, shape] = result_type(in);
  return cast(
      ops::random_normal(in.graph(), type, shape, seed(in)) * in.real("scale", 1) + in.real("mean", 0), type);
}

Edge bernoulli(Call& in) {
  const Edge chance = ops::widen(in.input(0));
  return cast(ops::less(ops::random_uniform(in.graph(), chance->type, chance->shape, seed(in)), chance),
              result_type(in).type);
}

Edge multinomial(Call& in) {
  const Edge logits = ops::widen(in.input(0));
  ops::expect_rank(logits, 2, "the input");
  const Edge bounds = ops::unsqueeze(cumulate(Reduction::sum, softmax(logits, 1), 1), {1});
  const Edge draws = ops::random_uniform(in.graph(), logits->type,
                                         {ops::size(logits, 0), in.integer("sample_size", 1), 1}, seed(in));
  // Scaling by the last bound keeps a draw below it, however the sum was rounded.
  const Edge is_below = ops::less(draws * slice_axis(bounds, 2, ops::size(bounds, 2) - 1, 1), bounds);
  return cast(ops::squeeze(arg_reduce(Reduction::max, is_below, 2), {2}), in.type("dtype", DataType::int32));
}

Edges dropout(Call& in) {
  const Edge x = in.input(0);
  const Edge is_training = in.optional_scalar(2);
  if (!is_training || ops::known_integers(is_training) == Integers{0}) {
    return {x, ops::full(in.graph(), in.opset() < 10 ? x->type : DataType::boolean, x->shape, 1)};
  }
  const Edge wide = ops::widen(x);
  const Edge ratio = ops::keep_if(
      is_training, in.optional_input(1) ? cast(in.scalar(1), wide->type) : number_like(wide, 0.5));
  const Edge is_kept =
      ops::greater_equal(ops::random_uniform(in.graph(), wide->type, x->shape, seed(in)), ratio);
  return {cast(ops::keep_if(is_kept, wide / (1 - ratio)), x->type), is_kept};
}

constexpr auto table = std::to_array<Operator>({
    {"Bernoulli", 15, bernoulli},
    {"Dropout", 1, dropout, "Random only in `training_mode`."},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, normal},
    {"RandomNormalLike", 1, normal},
    {"RandomUniform", 1, uniform},
    {"RandomUniformLike", 1, uniform},
});

}  // namespace

Table random_operators() { return table; }

}  // namespace stoker::onnx
