#include "codegen/cuda/test_bench.h"

#include <algorithm>
#include <array>
#include <random>

#include "base/data_type.h"
#include "plan/shape_program.h"
#include "runtime/cuda/launch_graph.h"

namespace stoker::codegen::cuda {
namespace {

using gpu::check;
using gpu::driver;

constexpr std::int64_t sampled_bytes = 32 << 10;

CUdeviceptr device_pointer(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// Floats are random, as zeros would run faster and prove nothing. Integers may be indices, and 0 is a valid
// one.
std::vector<std::byte> make_input(DataType type, std::int64_t bytes) {
  constexpr std::size_t period = 1021;
  std::vector<std::byte> input(bytes);
  if (!is_float(type)) return input;
  std::minstd_rand random;
  const std::size_t first_bytes = std::min(period * size_of(type), input.size());
  for (std::size_t at = 0; at < first_bytes; at += size_of(type)) {
    write_element(type, &input[at], std::uniform_real_distribution(-1.0, 1.0)(random));
  }
  for (std::size_t at = first_bytes; at < input.size(); at += first_bytes) {
    std::copy_n(input.data(), std::min(first_bytes, input.size() - at), &input[at]);
  }
  return input;
}

}  // namespace

TestBench::TestBench(plan::Image image, std::span<const Place> inputs,
                     std::shared_ptr<const gpu::Context> context)
    : context_(std::move(context)),
      image_(std::move(image)),
      plan_(*plan::GetPlan(image_.description.data())),
      kernels_(plan_, image_.code.view()),
      stream_(gpu::create_stream()),
      values_(plan::ShapeProgram(plan_).optimum_values()),
      status_(allocate(sizeof(std::uint32_t))) {
  std::byte* weights = allocate(static_cast<std::int64_t>(plan_.weight_bytes()));
  for (const plan::Image::Weight& weight : image_.weights)
    upload(weights + weight.offset, weight.bytes.view());
  std::byte* scratch = allocate(values_[plan_.scratch_bytes()]);
  for (const plan::Buffer* buffer : *plan_.buffers()) {
    std::byte* base = buffer->storage() == plan::Storage::weight    ? weights
                      : buffer->storage() == plan::Storage::scratch ? scratch
                                                                    : allocate(values_[buffer->bytes()]);
    buffers_.push_back(base + values_[buffer->offset()]);
  }
  for (const Place& input : inputs) {
    if (plan_.buffers()->Get(input.buffer)->storage() == plan::Storage::weight) continue;
    upload(buffers_[input.buffer], make_input(input.type, bytes_of(input.buffer)));
  }
  frame_ = {{}, values_, buffers_, scratch};
}

std::byte* TestBench::allocate(std::int64_t bytes) {
  return allocations_.emplace_back(gpu::allocate_device(context_, std::max<std::int64_t>(bytes, 1))).get();
}

// The driver has taken a copy of pageable memory by the time that the call returns.
void TestBench::upload(std::byte* to, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  check(driver().cuMemcpyAsync(device_pointer(to), device_pointer(bytes.data()), bytes.size(), stream_.get()),
        "copying to the GPU");
}

std::int64_t TestBench::bytes_of(BufferId buffer) const {
  return values_[plan_.buffers()->Get(buffer)->bytes()];
}

std::vector<const plan::Launch*> TestBench::launches_of(std::span<const Pick> picks) const {
  const plan::Stretch& stretch = *plan_.stretches()->Get(plan_.stretches()->size() - 1);
  std::vector<const plan::Launch*> launches;
  for (const Pick pick : picks) {
    const plan::Launch* launch =
        stretch.steps()->Get(pick.step)->work_as_CudaStep()->launches()->Get(pick.launch);
    if (!runtime::is_empty(*launch, frame_)) launches.push_back(launch);
  }
  return launches;
}

void TestBench::run(std::span<const Pick> picks) {
  runtime::BoundLaunch bound;
  for (const plan::Launch* launch : launches_of(picks)) {
    bound.bind(*launch, sources());
    bound.enqueue(stream_.get(), false);
  }
}

double TestBench::time(std::span<const Pick> picks, int runs) {
  return runtime::LaunchGraph(launches_of(picks), {}, sources()).time(stream_.get(), runs);
}

std::vector<double> TestBench::sample(Pick pick, Place place) {
  const std::int64_t size = std::min(bytes_of(place.buffer), sampled_bytes);
  const std::array ends{buffers_[place.buffer], buffers_[place.buffer] + bytes_of(place.buffer) - size};
  // All bits set is a NaN, which shows what the launch leaves unwritten.
  std::vector<std::byte> bytes(size, std::byte{0xff});
  for (std::byte* end : ends) upload(end, bytes);
  run({&pick, 1});

  std::vector<double> elements;
  for (const std::byte* end : ends) {
    check(driver().cuMemcpyAsync(device_pointer(bytes.data()), device_pointer(end), size, stream_.get()),
          "copying from the GPU");
    check(driver().cuStreamSynchronize(stream_.get()), "trying a kernel");
    for (std::size_t at = 0; at < bytes.size(); at += size_of(place.type))
      elements.push_back(read_element<double>(place.type, &bytes[at]));
  }
  return elements;
}

}  // namespace stoker::codegen::cuda
