#pragma once

// What the C++ benchmarks share: a caller with buffers for a plan, and a clock.

#include <stoker/stoker.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace bench {

using stoker::Binding;
using stoker::DataType;
using stoker::Engine;
using stoker::Shape;
using stoker::Tensor;
using Clock = std::chrono::steady_clock;

template <class Work>
double seconds_of(Work&& work) {
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return values.at(static_cast<std::size_t>(fraction * static_cast<double>(values.size() - 1)));
}

/// Starts CUDA, as a host program would have done long before, and gives the plan's device.
inline stoker::Device start_device(const std::string& plan) {
  const stoker::Device device = Engine::inspect(plan).target == "cpu" ? stoker::cpu() : stoker::cuda();
  Tensor::from_vector<int>({0}, {1}).to(device);
  return device;
}

/// Small random floats, or integers that are all 1 and so are valid as ids and as masks.
inline Tensor sample_input(DataType type, const Shape& shape) {
  Tensor tensor(type, shape);
  std::mt19937 random;
  const bool is_float = type >= DataType::fp16 && type <= DataType::fp64;
  const std::size_t size = size_of(type);
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    const std::uint64_t bits = is_float ? (0x3C00 | (random() & 0x81FF)) << (8 * size - 16) : 1;
    std::memcpy(static_cast<char*>(tensor.data()) + i * size, &bits, size);
  }
  return tensor;
}

inline std::vector<Shape> input_shapes(const stoker::PlanInfo& info, Shape stoker::ShapeRange::* which) {
  std::vector<Shape> shapes;
  for (const Binding& input : info.inputs()) shapes.push_back(input.range.*which);
  return shapes;
}

/// One caller's stream and buffers, with room for the optimum or the maximum shapes.
class Caller {
 public:
  Caller(const stoker::PlanInfo& info, stoker::Device device, Shape stoker::ShapeRange::* room)
      : stream_(device) {
    for (const Binding& binding : info.bindings) {
      const Tensor& tensor =
          tensors_.emplace_back(sample_input(binding.type, binding.range.*room).to(device));
      (binding.is_input ? inputs_ : outputs_).push_back(tensor.data());
    }
  }

  void infer(stoker::Context& context, const std::vector<Shape>& shapes) const {
    context.infer(inputs_, outputs_, stream_, shapes);
  }

  /// Queues a run of these buffers on the stream of `other`, which may be this caller.
  void infer_async(stoker::Context& context, const std::vector<Shape>& shapes, const Caller& other) const {
    context.infer_async(inputs_, outputs_, other.stream_, shapes);
  }

  void wait() const { stream_.synchronize(); }

  std::string output_bytes() const {
    std::string bytes;
    for (const Tensor& output : std::span(tensors_).subspan(inputs_.size())) {
      bytes.append(static_cast<const char*>(output.to(stoker::cpu(), stream_).data()), output.bytes());
    }
    return bytes;
  }

 private:
  stoker::OwnedStream stream_;
  std::vector<Tensor> tensors_;
  std::vector<void*> inputs_, outputs_;
};

/// Each dynamic dimension is the same fraction of the way through its range, so those that share one agree.
inline std::vector<Shape> shapes_at(const stoker::PlanInfo& info, double batch_fraction,
                                    double other_fraction) {
  std::vector<Shape> shapes = input_shapes(info, &stoker::ShapeRange::min);
  for (const Binding& input : info.inputs()) {
    for (std::size_t axis = 0; axis < input.dims.size(); ++axis) {
      const auto sizes = static_cast<double>(input.range.max[axis] - input.range.min[axis] + 1);
      shapes[input.index][axis] +=
          static_cast<std::int64_t>(sizes * (axis == 0 ? batch_fraction : other_fraction));
    }
  }
  return shapes;
}

}  // namespace bench
