#include "support/plans.h"

#include <algorithm>
#include <random>

#include "cuda/context.h"
#include "runtime/from_image.h"
#include "support/run.h"

namespace stoker::test {

plan::PlanT copying_plan(Device device, std::int64_t bytes) {
  plan::PlanT description;
  description.architecture = device.is_cuda() ? gpu::Context(device.index).architecture() : 0;
  description.expressions = {{0, 0, 0, 0}, {bytes, 0, 0, 0}};
  description.buffers = {{0, 1, plan::Storage::weight}, {0, 1, plan::Storage::binding}};
  description.weight_bytes = bytes;

  plan::BindingT& output = *description.outputs.emplace_back(std::make_unique<plan::BindingT>());
  output.name = "y";
  output.type = static_cast<std::uint8_t>(DataType::uint8);
  output.dims = {1};
  output.min_dims = output.max_dims = {bytes};
  output.buffer = 1;

  plan::CopyT copy;
  copy.target = 1;
  description.actions.emplace_back(std::make_unique<plan::ActionT>())->command.Set(std::move(copy));
  return description;
}

plan::Image image_of(const plan::PlanT& description, std::vector<plan::Image::Weight> weights, Bytes code) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(plan::Plan::Pack(builder, &description));
  return {Bytes::copy_of(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()))),
          std::move(code), std::move(weights)};
}

Engine copying_engine(Device device, std::span<const std::byte> weights) {
  return runtime::engine_from_image(
      image_of(copying_plan(device, std::ssize(weights)), {{0, Bytes(nullptr, weights)}}), device);
}

std::vector<std::byte> copied_weights(const Engine& engine) {
  const Tensor output = run(engine, {}).at(0);
  const auto* start = static_cast<const std::byte*>(output.data());
  return {start, start + output.bytes()};
}

std::vector<std::byte> random_bytes(std::size_t count, std::uint32_t seed) {
  std::vector<std::uint64_t> words(count / sizeof(std::uint64_t) + 1);
  std::ranges::generate(words, std::mt19937_64(seed));
  const auto bytes = std::as_bytes(std::span(words)).first(count);
  return {bytes.begin(), bytes.end()};
}

}  // namespace stoker::test
