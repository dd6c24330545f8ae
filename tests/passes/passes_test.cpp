// Each pass must leave the nodes that it promises, and the values that the graph had.

#include "passes/passes.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "codegen/cpu/target.h"
#include "codegen/lower.h"
#include "ir/composite.h"
#include "ir/print.h"
#include "ir/rewrite.h"
#include "ops/control.h"
#include "ops/movement.h"
#include "runtime/from_image.h"
#include "support/run.h"
#include "support/sketch.h"
#include "support/tensors.h"

namespace stoker::passes {
namespace {

using namespace ir;
using enum DataType;

Pass with_care(GraphPtr (*pass)(const Graph&, const Care&), const Care& care = {}) {
  return [=](const Graph& graph) { return pass(graph, care); };
}

Pass sinking(Norms norms) {
  return [=](const Graph& graph) { return sink_transposes(graph, norms); };
}

class Passes : public testing::Test, public test::Sketch {
 protected:
  void apply(const Edges& outputs, const std::vector<Pass>& passes, double tolerance = 1e-5) {
    finish(outputs);
    for (const Pass& pass : passes) result = pass(result ? *result : graph);
    const std::vector<Tensor> expected = run_as_it_is(graph);
    const std::vector<Tensor> actual = run_as_it_is(*result);
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_LE(test::relative_error(actual[i], expected[i]), tolerance) << i;
  }

  int count(std::string_view kind) const {
    const Uses uses(*result);
    return static_cast<int>(std::ranges::count_if(result->nodes(), [&](const Node& node) {
      return uses.is_live(&node) && !node.is_fixed && kind_name(node.op) == kind;
    }));
  }

  template <class Kind>
  std::int64_t longest_line() const {
    const Uses uses(*result);
    std::int64_t longest = 0;
    for (const Node& node : result->nodes()) {
      if (uses.is_live(&node) && node.is<Kind>())
        longest = std::max(longest, node.shape[node.as<Kind>()->axis].hint());
    }
    return longest;
  }

  Edge planar_conv(Edge x, std::int64_t outputs) {
    return transpose(conv(transpose(x, {0, 2, 3, 1}), outputs, {{3, 1, 1, 1, 1}, {}}), {0, 3, 1, 2});
  }

  GraphPtr result;

 private:
  std::vector<Tensor> run_as_it_is(const Graph& whole) const {
    codegen::PlanBuilder plan;
    codegen::lower(whole, *codegen::make_cpu_target(Precision::fp32), plan);
    return test::run(runtime::engine_from_image(plan.finish(), cpu()), inputs);
  }
};

TEST_F(Passes, FoldConstantsButNotIntoSomethingFarLarger) {
  const Edge x = input({3000, 3000}, uint8, 0, 9);
  const Edge outer = cast(weights({3000, 1}) * weights({1, 3000}) + 2, uint8);
  apply({input({8, 4}) * transpose(map(Opcode::exp, {weights({4, 8})}), {1, 0}), x + outer},
        {[](const Graph& graph) { return fold_constants(graph); }});
  EXPECT_TRUE(result->outputs()[0].edge->operands[1]->is<Constant>());
  EXPECT_FALSE(result->outputs()[1].edge->operands[1]->is<Constant>());
}

TEST_F(Passes, LeaveToTheRunWhatIsTooMuchToFold) {
  Graph model;
  const Edge ramp = cast(iota(model, 4'000'000), fp32);
  const Edge image = reshape(ramp, {1, 2000, 2000, 1});
  const Edge filter = slice(image, Dims(4), {1, 1, 1, 1}, {1, 1000, 1000, 1});
  model.add_output("slow", ir::conv(image, filter, {{.size = 1000}, {.size = 1000}}));
  for (int i = 1; i <= 20; ++i) model.add_output(std::to_string(i), cast(ramp + i, uint8));

  const GraphPtr folded = fold_constants(model);
  const auto is_folded = [](const Port& output) { return output.edge->is<Constant>(); };
  EXPECT_FALSE(is_folded(folded->outputs().front()));
  EXPECT_EQ(std::ranges::count_if(folded->outputs(), is_folded), (1 << 26) / 4'000'000);
}

TEST_F(Passes, RecoverGeluInEachOrder) {
  const Edge x = input({50}, fp32, -4, 4);
  const Edge curve = map(Opcode::erf, {x / std::numbers::sqrt2}) + 1;
  const Edge cubic =
      map(Opcode::tanh, {(x + map(Opcode::pow, {x, number_like(x, 3)}) * 0.044715) * 0.7978845608});
  apply({x * curve * 0.5, x * (curve * 0.5), x * 0.5 * (cubic + 1), x * curve * 0.4, (x + 1) * curve * 0.5},
        {recover_functions});
  const auto& outputs = result->outputs();
  EXPECT_TRUE(outputs[0].edge->is_map(Opcode::gelu) && outputs[1].edge == outputs[0].edge);
  EXPECT_TRUE(outputs[2].edge->is_map(Opcode::gelu_tanh));
  EXPECT_TRUE(outputs[3].edge->is_map(Opcode::mul) && outputs[4].edge->is_map(Opcode::mul));
}

TEST_F(Passes, RecoverNormsAndSoftmaxFromTheirDefinitions) {
  const Edge x = input({varying(3), 6, 10});
  const Edge reciprocal = 1 / map(Opcode::sqrt, {mean(x * x, {2}) + 1e-6});
  const Edge mixed_axes = (x - mean(x, {1})) / map(Opcode::sqrt, {mean(x * x, {2}) + 1e-6});
  apply({expand(normalize(x, 1, 1e-3, true)), x * reciprocal, expand(softmax(x, 2)), mixed_axes},
        {recover_functions});
  EXPECT_EQ(count("normalize"), 2);
  EXPECT_EQ(count("softmax"), 1);
}

TEST_F(Passes, RecoverAttentionWithScalesMasksAndGroups) {
  const Dim length = varying(7);
  const Edge q = input({2, 4, length, 8});
  const auto shared = [&] {
    return reshape(broadcast(input({2, 2, 1, length, 8}), {2, 2, 2, length, 8}), q->shape);
  };
  const Edge scores = matmul(q * 0.5, transpose(shared(), {0, 1, 3, 2}) * 0.7);
  const Edge v = shared();
  const Edge is_seen = input({2, 1, 1, length}, boolean);
  apply({matmul(softmax(scores + input({1, 4, length, length}), -1), v),
         matmul(softmax(select(is_seen, scores / 3, number_like(q, -1e30)), -1), v),
         matmul(softmax(select(is_seen, scores, number_like(q, -5)), -1), v), matmul(softmax(scores, -2), v)},
        {with_care(recover_attention)});
  EXPECT_EQ(count("attention"), 2);
  EXPECT_EQ(result->outputs()[0].edge->operands[1]->shape[1], 2) << "the keys are not repeated";
}

TEST_F(Passes, KeepAConvolutionalNetworkChannelsLast) {
  const Edge x = planar_conv(input({varying(2), 3, 8, 6}), 4);
  const Edge y = planar_conv(map(Opcode::tanh, {x * weights({4, 1, 1})}), 4) + x;
  const Edge gated = concat({y * mean(y, {2, 3}), slice_axis(x, 1, 1, 2)}, 1);
  const Edge pooled = window(Reduction::max, pad(gated, {0, 0, 1, 0}, {0, 0, 1, 0}, number_like(x, 0)),
                             {{}, {}, {2, 2}, {2, 2}});
  const Dim batch = x->shape[0];
  const Edge doubled =
      reshape(broadcast(reshape(pooled, {batch, 6, 5, 1, 3}), {batch, 6, 5, 2, 3}), {batch, 6, 10, 3});
  apply({transpose(reshape(planar_conv(doubled, 5), {batch, 5, 30}), {0, 2, 1})},
        {sinking(Norms::read_any_layout)});
  EXPECT_EQ(count("transpose"), 1) << to_string(*result);
}

TEST_F(Passes, GroupAndInstanceNormsLeaveTheChannelsLast) {
  Edge x = input({varying(2), 3, varying(40), 32});
  for (const std::int64_t groups : {1, 4, 24}) {
    // A mean far from zero would spoil a variance that was found from sums of squares.
    x = planar_conv(x, 24) + 20;
    const Edge rows = reshape(x, {x->shape[0], groups, x->shape[2] * (24 / groups * 32)});
    x = reshape(normalize(rows, 2, 1e-5, true), x->shape) * weights({24, 1, 1});
  }
  apply({planar_conv(x, 3)}, {sinking(Norms::read_dense_rows)}, 2e-5);
  EXPECT_EQ(count("normalize"), 0);
  EXPECT_EQ(count("transpose"), 2) << to_string(*result);
}

TEST_F(Passes, OnlyLongNormsAreTakenApartForAKernelThatReadsAnyLayout) {
  const Edge x = cast(planar_conv(input({2, 3, 20, 16}), 32), fp16);
  const auto in_groups = [&](std::int64_t groups) {
    return reshape(normalize(reshape(x, {2, groups, 20 * 16 * 32 / groups}), 2, 1e-5, true), x->shape);
  };
  apply({in_groups(2), in_groups(8)}, {sinking(Norms::read_any_layout)}, 1e-3);
  EXPECT_EQ(count("normalize"), 1);
}

TEST_F(Passes, ALastTransposeComesBeforeAGatherThatEnlarges) {
  const auto enlarged = [&] {
    return gather(planar_conv(input({1, 3, 4, 5}), 6), input({1, 1, 16, 1}, int64, 0, 4), 2);
  };
  apply({enlarged(), planar_conv(enlarged(), 2)}, {sinking(Norms::read_dense_rows)});
  std::vector<int> axes;
  for (const Node& node : result->nodes()) {
    if (const auto* op = node.as<Gather>()) axes.push_back(op->axis);
  }
  EXPECT_EQ(axes, (std::vector{2, 1})) << "only the second has its channels last";
}

TEST_F(Passes, OtherNormsOfTransposesStayWhole) {
  const Edge x = planar_conv(input({2, 3, 40, 32}), 24);
  const auto over = [&](std::int64_t length) {
    return normalize(reshape(x, {x->elements() / length, length}), 1, 1e-5, true);
  };
  apply({over(32), over(40 * 48), over(40 * 32 * 16), over(40 * 32 * 48),
         normalize(transpose(input({512, 96}), {1, 0}), 1, 1e-5, true)},
        {sinking(Norms::read_dense_rows)});
  EXPECT_EQ(count("normalize"), 5);
}

TEST_F(Passes, TheTopOfALongLineIsFoundAmongThoseOfItsPieces) {
  // Few values make many ties, and these include the infinities and NaN that fill the last piece.
  const auto scores = [&](const Dims& shape) {
    return cast(input(shape, int32, -1, 40), fp32) / cast(input(shape, int32, 0, 900), fp32);
  };
  const auto top = [&](Edge x, int axis, const Dim& count, bool descending) {
    return slice_axis(sort(x, axis, descending), axis, 0, count);
  };
  const Edge tall = scores({2, varying(9001), 3}), wide = scores({50257});
  const Edge worst = input({2100}) * 0 - std::numeric_limits<double>::infinity();
  apply({top(tall, 1, min(tall->shape[1], 300), true), top(tall, 1, 7, false), top(wide, 0, 200, true),
         top(scores({21504}), 0, 100, true), top(worst, 0, 90, true), top(worst * 0, 0, 90, false)},
        {split_long_lines}, 0);
  EXPECT_LT(longest_line<Sort>(), 2400);
}

TEST_F(Passes, ALongRunningSumOfIntegersGoesPieceByPiece) {
  apply({cumulate(Reduction::sum, input({2, varying(20001), 3}, int64, -5, 9), 1),
         cumulate(Reduction::sum, input({16384}, uint8, 0, 255), 0)},
        {split_long_lines}, 0);
  EXPECT_EQ(longest_line<Cumulate>(), 1024);
}

TEST_F(Passes, FoldBatchNormsIntoLayersThatNothingElseReads) {
  const Edge x = input({2, 5, 5, 3});
  const Edge folded =
      (conv(x, 4, {{}, {}}) - weights({4})) / (weights({4}) + 3) * weights({4}) + weights({4});
  const Edge shared = linear(x, 4);
  apply({folded, shared * weights({4}), shared, linear(x, 4) * weights({5, 1})}, {with_care(fold_scales)});
  EXPECT_EQ(count("mul"), 2);
  EXPECT_EQ(count("div") + count("sub"), 0);
  EXPECT_EQ(count("matmul"), 2);
}

TEST_F(Passes, LeaveScalesThatWeightsCannotHoldOrThatAreKept) {
  const Edge x = input({3, 8});
  Edges outputs{linear(x, 4) * 1e5, linear(x, 4) * 1e-7, linear(x, 4) * 100 * 100,
                map(Opcode::tanh, {linear(x, 4) / 0}), linear(x, 4)};
  graph.origin = "kept";
  outputs.back() = outputs.back() * 2;
  apply(outputs, {with_care(fold_scales, {true, {"kept"}})});
  EXPECT_EQ(count("mul"), 4);
  EXPECT_EQ(count("div"), 1);
}

TEST_F(Passes, LeaveScalesThatWouldTakeHalvesOutOfTheirRange) {
  const auto layer = [&](double size, double bound) {
    return matmul(input({3, 8}, fp16, -size, size), weights({8, 4}, bound, fp16));
  };
  apply({layer(0.01, 400) * 200, layer(1000, 1e-4) * 0.005, (layer(1, 1) + weights({4}, 1e4, fp16)) * 6,
         layer(1, 1) * 200},
        {with_care(fold_scales)}, 2e-3);
  EXPECT_EQ(count("mul"), 3);
}

TEST_F(Passes, RecoverAttentionWithoutRoundingWiderQueriesAndKeys) {
  const auto attend = [&](Edge q, Edge k) {
    return matmul(cast(softmax(matmul(q, transpose(k, {0, 2, 1})), -1), bf16), input({2, 6, 8}, bf16));
  };
  const auto widened = [&] { return cast(input({2, 6, 8}, bf16), fp32); };
  apply({attend(input({2, 6, 8}), input({2, 6, 8}) + 100), attend(widened(), widened())},
        {with_care(recover_attention)}, 5e-3);
  std::vector<DataType> types;
  for (const Node& node : result->nodes()) {
    if (node.is<Attention>()) types.push_back(node.type);
  }
  EXPECT_EQ(types, (std::vector{fp32, bf16}));
}

TEST_F(Passes, HideWhateverAMaskedKeyHolds) {
  const Edge is_seen = map(Opcode::less, {iota(graph, 6), dim_value(graph, 4)});
  const Edge keys = select(is_seen, input({2, 8, 6}), number(graph, fp32, NAN));
  const Edge scores = select(is_seen, matmul(input({2, 5, 8}), keys), number(graph, fp32, -INFINITY));
  apply({matmul(softmax(scores, -1), input({2, 6, 8}))}, {with_care(recover_attention)});
  EXPECT_EQ(count("attention"), 1);
}

TEST_F(Passes, MergeProjectionsThatHaveNoEpilogue) {
  const Edge x = input({varying(3), 16});
  const auto heads = [&](Edge y) { return reshape(y, {x->shape[0], 2, y->shape[1] / 2}); };
  apply({heads(linear(x, 8)), heads(matmul(x, weights({16, 24}))), heads(linear(x, 8)),
         map(Opcode::gelu, {linear(x, 8)})},
        {with_care(merge_projections)});
  EXPECT_EQ(count("matmul"), 2);
}

TEST_F(Passes, MergeProjectionsWhoseWeightsComeFromALongChain) {
  const Edge x = input({2, 8});
  Edge chain = weights({8, 8});
  for (int i = 0; i < 100'000; ++i) chain = map(Opcode::sin, {chain});
  finish({reshape(matmul(x, chain), {16}), reshape(matmul(x, weights({8, 8})), {16})});
  result = merge_projections(graph, {});
  EXPECT_EQ(count("matmul"), 1);
}

TEST_F(Passes, HoistASliceThroughTheLastLayerOfATransformer) {
  const Dim batch = varying(3);
  const Dim length = varying(7, 64);
  const Edge x = input({batch, length, 16});
  const auto heads = [&] { return transpose(reshape(linear(x, 16), {batch, length, 2, 8}), {0, 2, 1, 3}); };
  const auto layer = [&](bool causal, const Dim& token) {
    const Edge mixed = attention(heads(), heads(), heads(), input({1, 1, length, length}), {0.3, causal});
    const Edge y = x + linear(reshape(transpose(mixed, {0, 2, 1, 3}), x->shape), 16);
    return slice_axis(y + linear(map(Opcode::gelu, {linear(normalize(y, -1, 1e-5, true), 32)}), 16), 1, token,
                      1);
  };
  apply({layer(false, length - 1), layer(true, 0), layer(true, length - 1)}, {hoist_slices});
  const auto has_one_row = [](const Node& node) {
    return node.is<MatMul, Attention>() && node.shape.end()[-2] == 1;
  };
  // A causal mask would see the last query as the first.
  EXPECT_EQ(std::ranges::count_if(result->nodes(), has_one_row), 5 + 5 + 3);
}

TEST_F(Passes, HoistNoSliceThatSparesLittleOrNothing) {
  const Edge x = input({6, 4, 8});
  const Edge shared = linear(x, 8);
  const Edge output = linear(x, 8);
  const auto row = [](Edge y, int axis, std::int64_t start) { return slice_axis(y, axis, start, 1); };
  apply({row(shared, 1, 0), row(shared, 1, 1), output, row(output, 1, 0), row(softmax(linear(x, 8), 1), 1, 2),
         row(reshape(linear(x, 8), {4, 6, 8}), 1, 2), row(linear(x, 8), 2, 3),
         slice_axis(linear(x, 8), 0, 1, 5)},
        {hoist_slices});
  for (const Node& node : result->nodes()) EXPECT_TRUE(!node.is<MatMul>() || node.shape == x->shape);
}

TEST_F(Passes, HoistASliceIntoAnAxisThatItsOwnBegins) {
  const Dim batch = varying(3);
  const Edge rows = linear(map(Opcode::gelu, {reshape(input({batch, 40}), {batch * 5, 8})}), 8);
  apply({slice_axis(reshape(rows, {5, batch, 8}), 0, 2, 2)}, {hoist_slices});
  EXPECT_EQ(std::ranges::find_if(result->nodes(), &Node::is<MatMul>)->shape[0], batch * 2);
}

TEST_F(Passes, HoistedSlicesKeepTheValuesOfRandomChains) {
  std::mt19937 random(1);
  const auto below = [&](std::int64_t end) { return static_cast<int>(random() % end); };
  const auto step = [&](Edge x) {
    const int axis = below(x->rank());
    switch (below(6)) {
      case 0: return move_axis(x, axis, below(x->rank()));
      case 1:
        return reshape(x, std::vector<Dims>{{2, 3, 4}, {6, 4}, {4, 6}, {1, 3, 8}, {3, 2, 1, 4}}[below(5)]);
      case 2: return x * input(with_size(x->shape, axis, 1));
      case 3: return softmax(x, axis);
      case 4: return x + linear(x, x->shape.back().value());
      default: return linear(x, x->shape.back().value());
    }
  };
  Edges outputs;
  while (outputs.size() < 300) {
    Edge x = input({2, 3, 4});
    for (int i = 0; i < 4; ++i) x = step(x);
    const int axis = below(x->rank());
    const std::int64_t size = x->shape[axis].value();
    const int start = below(size);
    outputs.push_back(slice_axis(x, axis, start, 1 + below(size - start)));
  }
  apply(outputs, {hoist_slices});
  const auto is_cut = [](const Node& node) { return node.is<MatMul>() && node.elements() != 24; };
  EXPECT_GT(std::ranges::count_if(result->nodes(), is_cut), 30);
}

TEST_F(Passes, BytesAreMultipliedInPartsOnlyWhereTheSumsMustBeExact) {
  const auto product = [&] {
    const Edge a = cast(cast(input({3, 1024}, fp32, 0, 255), uint8), int32);
    return matmul(a, cast(cast(weights({1024, 16}, 127), int8), int32));
  };
  apply({cast(product(), fp32), cast(product() + 1, fp32)}, {multiply_bytes_as_floats}, 1e-7);
  EXPECT_EQ(count("matmul"), 1 + 2);
}

TEST_F(Passes, BytesAreConvolvedAsFloatsWhereTheSumsAreExactOrOnlyRounded) {
  const auto layer = [&](std::int64_t channels, DataType type) {
    const Edge x = cast(cast(input({1, 4, 4, channels}, fp32, 0, 255), uint8), int32);
    const Edge filters = cast(cast(map(Opcode::abs, {weights({2, 3, 3, channels}, 30)}), type), int32);
    return ir::conv(x, filters, {{3, 1, 1, 0, 0}, {3, 1, 1, 0, 0}}, 1);
  };
  apply({layer(16, int8), cast(layer(64, int8) + 1, fp32), layer(64, int8), layer(16, uint8)},
        {multiply_bytes_as_floats}, 1e-7);
  const auto is_float_conv = [](const Node& node) { return node.is<Conv>() && node.type == fp32; };
  EXPECT_EQ(count("conv"), 4);
  EXPECT_EQ(std::ranges::count_if(result->nodes(), is_float_conv), 2);
}

TEST_F(Passes, UnrollLoopsOfAnyLengthThatTheShapesGive) {
  Edges outputs;
  for (const Dim& rows : {Dim(16), Dim(17), Dim(22), varying(1), varying(4), varying(9), varying(30)}) {
    const Edge x = input({rows, 2, 4}), matrix = weights({4, 4});
    outputs.append_range(ops::repeat(
        graph, rows - 1, {input({2, 4})}, [&](ops::Region& region, const Dim& index, const Edges& state) {
          const Edge next = map(
              Opcode::tanh, {matmul(state[0], region.capture(matrix)) + ops::row(region.capture(x), index)});
          return Edges{next, next + cast(dim_value(region.graph(), index), fp32)};
        }));
  }
  apply(outputs, {unroll_loops});
  EXPECT_EQ(count("loop"), 1 + 1 + 5 * 2);
}

TEST_F(Passes, WidenHalvesBetweenInputsAndOutputs) {
  const Edge x = input({4, 8}, fp16);
  apply({matmul(x * x, weights({8, 3}, 1, fp16)) + 1}, {widen_halves}, 1e-3);
  EXPECT_EQ(result->outputs()[0].edge->type, fp16);
  EXPECT_EQ(count("cast"), 2);
}

}  // namespace
}  // namespace stoker::passes
