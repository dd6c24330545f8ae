#include "codegen/cuda/fusion.h"

#include <gmock/gmock.h>

#include "codegen/cuda/legalize.h"
#include "ir/print.h"
#include "support/sketch.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;
using testing::ElementsAre;

class CudaFusion : public testing::Test, public test::Sketch {
 protected:
  /// For each kernel, its kind and the type that it stores.
  std::vector<std::string> kernels(const Edges& outputs, const Arithmetic& arithmetic = {Precision::fp16}) {
    finish(outputs);
    const GraphPtr legal = legalize(graph, arithmetic, describe_architecture("sm_90"));
    const Fusion fusion(*legal, arithmetic);
    std::vector<std::string> kernels;
    for (const Group& group : fusion.groups()) {
      kernels.push_back(std::string(group.anchor ? kind_name(group.anchor->op) : "map") + " " +
                        std::string(to_string(fusion.stored_type(group.result))));
    }
    return kernels;
  }

  Edge halves(const Dims& shape) { return cast(input(shape, DataType::fp16), DataType::fp32); }
  static Edge relu(Edge x) { return map(Opcode::max, {x, number_like(x, 0)}); }
};

TEST_F(CudaFusion, MakesBiasActivationAndResidualAnEpilogue) {
  const Edge x = relu(linear(halves({10, 32}), 64));
  EXPECT_THAT(kernels({relu(linear(relu(linear(x, 16)), 64) + x)}),
              ElementsAre("conv fp16", "conv fp16", "conv fp32"));
}

TEST_F(CudaFusion, PadsOddChannelsWhereTheyAreMade) {
  EXPECT_THAT(kernels({linear(relu(linear(halves({10, 32}), 21)), 8)}),
              ElementsAre("conv fp16", "conv fp32"));
}

TEST_F(CudaFusion, WritesThePartsOfAConcatenationInPlace) {
  const Edge x = halves({10, 32});
  EXPECT_THAT(kernels({linear(concat({relu(linear(x, 16)), relu(linear(x, 8))}, 1), 8)}),
              ElementsAre("conv fp16", "conv fp16", "conv fp32"));
}

TEST_F(CudaFusion, KeepsWhatMayOverflowAHalfInFp32) {
  const Edge x = linear(halves({10, 32}), 16);
  const Edge masked = linear(halves({10, 32}), 16) + number_like(x, -1e30);
  EXPECT_THAT(kernels({reduce(Reduction::sum, x * x, {1}), softmax(masked, 1)}),
              testing::UnorderedElementsAre("conv fp32", "conv fp32", "reduce fp32", "softmax fp32"));
}

TEST_F(CudaFusion, GivesAKeptNodeItsOperandsInFp32) {
  const Edge x = relu(linear(halves({10, 32}), 16));
  graph.origin = "head";
  EXPECT_THAT(kernels({linear(x, 8)}, {Precision::fp16, {"head"}}), ElementsAre("conv fp32", "conv fp32"));
}

}  // namespace
}  // namespace stoker::codegen::cuda
