#include "ir/builder.h"

#include <gtest/gtest.h>

#include "ir/print.h"
#include "ir/rewrite.h"
#include "support/errors.h"

namespace stoker::ir {
namespace {

using enum DataType;

class Builder : public testing::Test {
 protected:
  Edge input(const Dims& shape, DataType type = fp32) { return graph.add_input("x", {type, shape}); }
  std::ptrdiff_t count_checks() const { return std::ranges::count_if(graph.nodes(), &Node::is<Assert>); }

  Graph graph;
  Dim batch = graph.add_symbol("batch");
};

TEST_F(Builder, SharesEqualNodesAndCancelsMovement) {
  const Edge x = input({batch, 3, 4});
  EXPECT_EQ(x + 1, x + 1);
  EXPECT_NE(x + 1, x + 2);
  EXPECT_EQ(transpose(transpose(x, {1, 2, 0}), {2, 0, 1}), x);
  EXPECT_EQ(reshape(reshape(x, {batch * 12}), x->shape), x);
  EXPECT_EQ(concat({slice_axis(x, 2, 0, 1), slice_axis(x, 2, 1, 3)}, 2), x);
  EXPECT_EQ(slice_axis(concat({-x, x}, 2), 2, 5, 2), slice_axis(x, 2, 1, 2));
  EXPECT_TRUE(slice_axis(concat({-x, x}, 2), 2, 3, 2)->operands[0]->is<Concat>());
  EXPECT_EQ(cast(cast(x, fp64), fp32), x);
  EXPECT_NE(cast(cast(x, fp16), fp32), x);
}

TEST_F(Builder, DoesArithmeticOnShapesAtOnce) {
  const Edge sizes = dim_values(graph, {int64, {3}}, {batch, 3, 4});
  const Edge first = gather(sizes, dim_values(graph, {int64, {1}}, {-3}), 0);
  const Edge rest = reduce(Reduction::product, slice_axis(sizes, 0, 1, 2), {0});
  EXPECT_EQ(known_dims(concat({first * 2, rest}, 0)), (Dims{batch * 2, 12}));
  EXPECT_EQ(known_dims(dim_value(graph, -7) / 2), Dims{-3});
  EXPECT_FALSE(known_dims(integer(graph, int8, 100) + 100)) << "it wraps, which dimensions do not";
}

TEST_F(Builder, ChecksAtRunTimeWhatItCannotProve) {
  const Edge x = input({batch, 4});
  EXPECT_EQ((x + input({batch, 1}))->shape, x->shape);
  EXPECT_EQ(count_checks(), 0);
  EXPECT_EQ(matmul(input({2, graph.add_symbol("depth")}), input({4, 5}))->shape, (Dims{2, 5}));
  EXPECT_EQ(count_checks(), 1);
}

TEST_F(Builder, LetsEitherOfTwoUnrelatedDimensionsBeOne) {
  const Dim other = graph.add_symbol("other");
  const Dim size = (input({batch}) + input({other}))->shape[0];
  for (const auto& [a, b, expected] : {std::tuple(1, 5, 5), {5, 1, 5}, {5, 5, 5}, {0, 1, 0}, {1, 0, 0}}) {
    const Dims values{a, b};
    EXPECT_EQ(substitute(size, [&](const shape::Symbol& symbol) { return values[symbol.id]; }), expected);
  }
}

TEST_F(Builder, RefusesOperandsThatCannotFit) {
  const Edge x = input({2, 3});
  EXPECT_ERROR(x + input({4}), invalid_model, "do not broadcast");
  EXPECT_ERROR(x + input({3}, int32), invalid_model, "types do not agree");
  EXPECT_ERROR(reshape(x, {7}), invalid_model, "cannot be reshaped");
  EXPECT_ERROR(transpose(x, {0, 0}), invalid_model, "repeats an axis");
  EXPECT_ERROR(slice_axis(x, 1, 2, 2), invalid_model, "outside");
  EXPECT_ERROR(softmax(x, 2), invalid_model, "out of range");
  EXPECT_ERROR(map(Opcode::exp, {input({2}, int32)}), invalid_model, "does not take this type");
  Graph other;
  EXPECT_ERROR(x + number(other, fp32, 1), invalid_model, "another graph");
}

TEST_F(Builder, PrintsOnlyWhatIsUsed) {
  const Edge x = input({batch, 3});
  map(Opcode::exp, {x});
  graph.add_output("y", reduce(Reduction::max, x, {1}));
  EXPECT_EQ(to_string(graph), R"(%0: fp32[batch, 3] = input "x"
%2: fp32[batch, 1] = reduce %0 max axes 1
output "y" = %2
)");
}

TEST_F(Builder, InlinesAGraphAtOtherSizes) {
  graph.add_output("y", reshape(input({batch, 6}), {batch * 2, 3}));
  Graph caller;
  EXPECT_EQ(inline_graph(caller, graph, {caller.add_input("x", {fp32, {5, 6}})})[0]->shape, (Dims{10, 3}));
  EXPECT_ERROR(inline_graph(caller, graph, {caller.add_input("x", {fp32, {5, 7}})}), invalid_model,
               "input \"x\"");
}

}  // namespace
}  // namespace stoker::ir
