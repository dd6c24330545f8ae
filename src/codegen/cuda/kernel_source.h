#pragma once

#include <fmt/format.h>

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "codegen/cuda/memory.h"
#include "codegen/plan_builder.h"

namespace stoker::codegen::cuda {

inline constexpr std::string_view kernel_entry = "stoker_step";

struct WideIndices {
  /// The arguments that have the indices' type.
  std::vector<std::size_t> arguments;
  /// What the indices are made of, but for positions within the graph's tensors.
  Dims sizes;
};

/// A kernel's source, and how to launch it.
struct Kernel {
  std::string source;
  /// Its index, and its last two arguments, which name weights to prefetch, are still to be filled in.
  plan::LaunchT launch;
  /// The last of its writes.
  Place result;
  std::vector<BufferId> reads, writes;
  /// The reads that touch only a few rows, such as those of an embedding table.
  std::vector<BufferId> sparse_reads;
  /// Where the bounds of its indices need 64 bits.
  std::optional<WideIndices> wide;
};

/// The same kernel with 32-bit indices.
Kernel narrowed(Kernel kernel);

struct LaunchShape {
  Dim blocks;
  int threads;
  int shared_bytes = 0;
  int cluster = 1;
  /// How many blocks must fit on a multiprocessor, which limits their registers.
  int resident = 1;
};

/// The type's name in device code, and that of the type which holds it in a register.
std::string_view memory_type(DataType type);
std::string_view register_type(DataType type);

/// Writes the source of one kernel: a struct that describes the problem to a template of kernels/, with
/// constants, the kernel's arguments, and functions that load and store. Nothing from a model's text enters
/// it.
class KernelSource {
 public:
  KernelSource(PlanBuilder& plan, std::string_view header) : plan_(plan), header_(header) {}

  template <class T>
  void constant(std::string_view name, const T& value) {
    add_member(fmt::format("  static constexpr auto {} = {};\n", name, value));
  }
  void alias(std::string_view name, std::string_view type) {
    add_member(fmt::format("  using {} = {};\n", name, type));
  }
  /// A function that gives a size.
  void size(std::string_view name, const Dim& value);
  /// A function that gives a tensor map.
  void tensor_map(std::string_view name, plan::TensorMapArgumentT map);
  void add_member(const std::string& text) { members_ += text; }

  // Each gives the name of an argument.
  std::string read(Place place, bool is_sparse = false);
  std::string write(Place place);
  std::string integer(const Dim& value);
  /// What a `Divisor` of scalar.cuh needs beside the value.
  std::string reciprocal(const Dim& value);

  /// A statement that makes the run fail.
  std::string report(const std::string& message);

  /// Notes a value that the kernel's type for indices must hold.
  void cover(const Dim& value);

  Kernel finish(const LaunchShape& shape);

 private:
  struct Pointer {
    Place place;
    bool is_written = false;
  };
  struct Reciprocal {
    Dim of;
  };
  struct Status {};
  using Argument = std::variant<Pointer, Dim, Reciprocal, Status, plan::TensorMapArgumentT>;

  template <class Kind, class Matches>
  std::size_t find_or_add(Kind argument, Matches matches);

  PlanBuilder& plan_;
  std::string header_, members_;
  std::vector<Argument> arguments_;
  Kernel kernel_;
  WideIndices indices_;
  bool needs_wide_indices_ = false;
};

}  // namespace stoker::codegen::cuda
