// Plans reach oneDNN only on a matrix unit, so these make its kernels directly.

#include "cpu/onednn.h"

#include "cpu/packed_weights.h"
#include "cpu/trial.h"

namespace stoker::cpu_test {
namespace {

using namespace kernels;

Layout layout_of(const Array& array) {
  return Layout::dense(array.type, {array.shape.begin(), array.shape.end()});
}

using Make = std::function<std::optional<Kernel>(const Contraction&)>;

void compare_with_own_kernel(const Shape& x_shape, const Shape& weight_shape, const Shape& shape,
                             const Make& make_theirs, const Make& make_ours) {
  Trial trial(0);
  Array x = trial.integers(DataType::fp32, x_shape);
  Array weights = trial.integers(x.type, weight_shape);
  Array bias = trial.integers(x.type, {shape.back()});
  Array theirs(x.type, shape), ours(x.type, shape);
  Layout bias_layout = layout_of(ours);
  std::fill(bias_layout.strides.begin(), bias_layout.strides.end() - 1, 0);
  const Function add_bias{{{x.type, x.type}, {}, {{scalar::Opcode::add, x.type, {0, 1}}}},
                          {layout_of(ours), bias_layout}};
  PackedWeights packed(std::make_shared<Arena>());
  const Contraction contraction{.result = layout_of(ours),
                                .x = layout_of(x),
                                .weights = layout_of(weights),
                                .epilogue = add_bias,
                                .allow_bf16 = true,
                                .threads = 1,
                                .constant_weights = weights.bytes.data(),
                                .packed = &packed};
  for (const auto& [make, result] : {std::pair{make_theirs, &theirs}, std::pair{make_ours, &ours}}) {
    const std::optional<Kernel> kernel = make(contraction);
    if (!kernel) GTEST_SKIP() << "this build or this processor has no oneDNN kernels for bf16";
    const AlignedBytes shared = allocate_aligned(kernel->shared_bytes, cache_line);
    const AlignedBytes own = allocate_aligned(kernel->thread_bytes, cache_line);
    kernel->run({.result = result->bytes.data(),
                 .operands = std::array{x.bytes.data(), weights.bytes.data()},
                 .arguments = std::array{result->bytes.data(), bias.bytes.data()},
                 .shared_memory = shared.get(),
                 .thread_memory = own.get()});
  }
  EXPECT_TRUE(agree(theirs, ours));
}

TEST(CpuOneDnn, MatMulAgreesWithOurOwn) {
  compare_with_own_kernel({9, 67}, {67, 40}, {9, 40}, make_bf16_matmul, make_matmul);
}

TEST(CpuOneDnn, ConvAgreesWithOurOwn) {
  const std::vector<Sliding> axes{{2, 2, 1, 1}, {2, 1, 2, 0}};
  compare_with_own_kernel(
      {2, 5, 7, 64}, {48, 2, 2, 64}, {2, 3, 5, 48},
      [&](const Contraction& each) { return make_bf16_conv(each, axes, 1); },
      [&](const Contraction& each) { return make_conv(each, axes, 1); });
}

}  // namespace
}  // namespace stoker::cpu_test
