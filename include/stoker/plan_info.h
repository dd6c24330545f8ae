#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <stoker/types.h>

namespace stoker {

/// The maximum of a dimension that has no stated range.
inline constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();

/// An input or an output of a plan. Its buffer is dense and row-major.
struct Binding {
  std::string name;
  /// Inputs come first, and then outputs, each in the model's order.
  int index = 0;
  bool is_input = true;
  DataType type = DataType::fp32;
  /// `dynamic` stands for each that varies.
  Shape dims;
  /// `dims` without the first, where that is the batch.
  Shape sample_dims;
  ShapeRange range;
  /// At the maximum where the sample's dimensions vary, or `dynamic` where they have none.
  std::int64_t elements_per_sample = 0;
  std::int64_t bytes_per_sample = 0;
  /// Whether only the run can tell this output's shape.
  bool is_sized_by_data = false;
  /// For such an output whose run needs no wait: the axis whose size is counted on the device. The run writes
  /// as many rows as `Context::output_shapes` gives, of which only that many have meaning.
  std::optional<int> counted_axis;

  /// Whether a run must wait for the device before it can deliver this output.
  bool waits_for_size() const { return is_sized_by_data && !counted_axis; }

  bool operator==(const Binding&) const = default;
};

/// The first dimension of the first input in which it varies, or else of the first input that has one.
struct BatchRange {
  std::int64_t min = 1;
  std::int64_t opt = 1;
  std::int64_t max = 1;

  bool operator==(const BatchRange&) const = default;
};

/// One piece of work for the device.
struct StepInfo {
  /// The kind of kernel, such as "conv".
  std::string kind;
  /// The model's nodes that it computes.
  std::vector<std::string> nodes;
  /// At the optimum shapes: arithmetic operations, and bytes read or written.
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;

  bool operator==(const StepInfo&) const = default;
};

/// What a plan says of itself.
struct PlanInfo {
  /// "cpu", or an architecture such as "sm_90".
  std::string target;
  Precision precision = Precision::fp32;
  std::vector<Binding> bindings;
  std::size_t input_count = 0;
  BatchRange batch;
  std::size_t weight_bytes = 0;
  /// What each context needs. Where that depends on shapes with no stated range: at the optimum shapes.
  std::size_t scratch_bytes = 0;
  /// Whether every range is stated and no run waits on data. A context's scratch is then fixed, and
  /// `infer_async` never waits, allocates no device memory, and can be captured in a CUDA graph.
  bool is_async = false;
  /// Whether a context carries values from each run to the next.
  bool has_state = false;
  /// The NVIDIA libraries that it needs besides the driver.
  std::vector<std::string> libraries;
  std::map<std::string, std::string> metadata;
  std::vector<StepInfo> steps;

  std::span<const Binding> inputs() const { return std::span(bindings).first(input_count); }
  std::span<const Binding> outputs() const { return std::span(bindings).subspan(input_count); }

  bool operator==(const PlanInfo&) const = default;
};

}  // namespace stoker
