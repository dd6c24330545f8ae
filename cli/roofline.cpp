#include "roofline.h"

#include <stoker/build.h>
#include <stoker/device.h>

#include <cstring>

#include "logging.h"
#include "timing.h"

namespace stoker::cli {
namespace {

/// Dense multiply-adds per clock and multiprocessor.
int multiply_adds(std::string_view architecture, Precision precision) {
  const auto is = [&](std::string_view prefix) { return architecture.starts_with(prefix); };
  if (precision == Precision::fp32) return is("sm_75") || is("sm_80") ? 64 : 128;
  const int half = is("sm_10") ? 4096 : is("sm_90") ? 2048 : is("sm_80") || is("sm_87") ? 1024 : 512;
  return precision == Precision::tf32 ? half / 2 : half;
}

/// The best seconds of a network from one fp32 input to one fp32 output of its shape.
double best_seconds(const Network& network, const BuildOptions& options) {
  const Engine engine = build(network, options);
  const Tensor input(DataType::fp32, engine.inputs()[0].dims);
  const Tensor output(DataType::fp32, input.shape());
  std::memset(input.data(), 0, input.bytes());
  Context context = engine.create_context();
  return percentile(time_calls(5, 0.1, [&] { context.infer({input.data()}, {output.data()}); }), 0) / 1e6;
}

Roofline measure_cpu(const BuildOptions& options) {
  const ProgressScope progress;
  constexpr std::int64_t side = 1024;
  Network product;
  const Network::Node weights =
      product.constant(Tensor::from_vector(std::vector(side * side, 0.5F), {side, side}));
  product.add_output("y", product.matmul(product.add_input("x", DataType::fp32, {side, side}), weights));

  constexpr std::int64_t beyond_caches = 32 << 20;
  Network sum;
  sum.add_output("y", sum.add_input("x", DataType::fp32, {beyond_caches}) + 1.0);

  return {.operations_per_second = 2.0 * side * side * side / best_seconds(product, options),
          .bytes_per_second = 2.0 * sizeof(float) * beyond_caches / best_seconds(sum, options)};
}

}  // namespace

Roofline roofline_of(const Engine& engine, int threads) {
  const Precision precision = engine.info().precision;
  if (!engine.device().is_cuda())
    return measure_cpu({.device = cpu(), .precision = precision, .threads = threads});
  const GpuInfo gpu = gpu_info(engine.device().index);
  return {.operations_per_second =
              2.0 * multiply_adds(gpu.architecture, precision) * gpu.multiprocessors * gpu.clock_hertz,
          .bytes_per_second = gpu.bytes_per_second};
}

}  // namespace stoker::cli
