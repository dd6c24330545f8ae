// Every sample runs on the GPU in each form and precision, beside the CPU. With no GPU it is still compiled.

#include <gtest/gtest.h>
#include <stoker/device.h>
#include <stoker/log.h>

#include <algorithm>

#include "codegen/cuda/samples.h"
#include "compile/compile.h"
#include "plan/plan_generated.h"
#include "support/run.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

double tolerance(Precision precision) {
  switch (precision) {
    case Precision::fp32: return 1e-5;
    case Precision::bf16: return 2e-2;
    default: return 2e-3;
  }
}

std::size_t count_kernels(const Sample& sample, const std::string& gpu, Precision precision) {
  Sketch sketch;
  sample.draw(sketch);
  const plan::Image image = compile::compile(sketch.graph, {.precision = precision, .gpu = gpu});
  return plan::GetPlan(image.description.data())->kernels()->size();
}

class CudaKernels : public testing::TestWithParam<Sample> {
 protected:
  static void expect_cpus_results(const Sample& sample, BuildOptions options,
                                  const std::vector<Precision>& precisions) {
    if (gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
    Sketch sketch;
    sample.draw(sketch);
    const std::vector<Tensor> expected = run(sketch.graph, sketch.inputs, {.device = cpu()});

    // The tuner warns of any candidate that disagrees with the others.
    set_log_callback([](LogLevel, std::string_view message) { ADD_FAILURE() << message; }, LogLevel::warning);
    options.device = cuda();
    for (const Precision precision : precisions) {
      if (precision != Precision::fp32 && !sample.has_contraction) continue;
      options.precision = precision;
      const std::vector<Tensor> actual = run(sketch.graph, sketch.inputs, options);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        EXPECT_LE(relative_error(actual[i], expected[i]), tolerance(precision))
            << "output " << i << " at " << to_string(precision);
      }
    }
  }

  void TearDown() override { set_log_callback({}); }
};

using enum Precision;

TEST_P(CudaKernels, Compile) {
  EXPECT_GT(count_kernels(GetParam(), "sm_90a", GetParam().has_contraction ? fp16 : fp32), 0);
}

TEST_P(CudaKernels, DefaultsAgreeWithTheCpu) {
  expect_cpus_results(GetParam(), {.tune = false}, {fp32, tf32, fp16, bf16});
}

TEST_P(CudaKernels, PortableFormsAgreeWithTheCpu) {
  expect_cpus_results(GetParam(), {.tune = false, .portable_kernels = true}, {fp32, tf32, fp16, bf16});
}

TEST_P(CudaKernels, TunedFormsAgreeWithTheCpu) {
  expect_cpus_results(GetParam(), {.tune = true}, {GetParam().has_contraction ? fp16 : fp32});
}

class CudaTuner : public CudaKernels {};

TEST_F(CudaTuner, CopesWithAnOptimumThatIsEmptyOrImpossible) {
  const Sample empty{"", [](Sketch& s) -> ir::Edges {
                       const Dim rows = s.varying(5, 1000, 1);
                       const ir::Edge x = s.linear(s.input({rows, 16}), 32);
                       return {x, s.linear(slice_axis(x, 0, 1, rows - 1), 8)};
                     }};
  const Sample impossible{
      "", [](Sketch& s) -> ir::Edges {
        return {matmul(s.input({4, s.varying(9, 9000, 8192)}), s.input({s.varying(9, 9000, 1), 4096}))};
      }};
  expect_cpus_results(empty, {.tune = true}, {fp32});
  expect_cpus_results(impossible, {.tune = true}, {fp32});
}

// The tuner checks cuBLASLt's result on the way, whether or not it then takes it.
TEST_F(CudaTuner, LargeFp32LayersAgreeWithOrWithoutTheLibrary) {
  const Sample sample{"", [](Sketch& s) -> ir::Edges {
                        const ir::Edge x = s.linear(s.input({4096, 16}), 768);
                        return {s.linear(ir::map(ir::Opcode::gelu, {s.linear(x, 3072)}), 8)};
                      }};
  expect_cpus_results(sample, {.tune = true}, {fp32});
  expect_cpus_results(sample, {.tune = true, .driver_only = true}, {fp32});
}

INSTANTIATE_TEST_SUITE_P(, CudaKernels, testing::ValuesIn(samples()), testing::PrintToStringParamName());

class CudaArchitectures : public testing::TestWithParam<const char*> {};

// Between them, these use every template.
TEST_P(CudaArchitectures, CompileEveryTemplate) {
  const std::vector<std::pair<std::string, Precision>> chosen{{"transformer", fp16},
                                                              {"attention_biased", fp32},
                                                              {"conv_3x3", fp32},
                                                              {"conv_3x3", tf32},
                                                              {"conv_stem", bf16},
                                                              {"conv_depthwise", fp16},
                                                              {"windows", fp32},
                                                              {"scatters", fp32},
                                                              {"scattered_extremes", fp32},
                                                              {"scans", fp32},
                                                              {"sorts", fp32},
                                                              {"suppression", fp32}};
  for (const auto& [name, precision] : chosen) {
    EXPECT_GT(count_kernels(*std::ranges::find(samples(), name, &Sample::name), GetParam(), precision), 0)
        << name;
  }
}

INSTANTIATE_TEST_SUITE_P(, CudaArchitectures,
                         testing::Values("sm_75", "sm_80", "sm_87", "sm_89", "sm_90a", "sm_120"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace stoker::test
