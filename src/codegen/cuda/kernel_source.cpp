#include "codegen/cuda/kernel_source.h"

#include <algorithm>

#include "base/data_type.h"
#include "base/overloaded.h"

namespace stoker::codegen::cuda {
namespace {

// Templates add a tile's size to an index before they test it, so this leaves room.
constexpr std::int64_t max_narrow_index = std::int64_t{1} << 30;

constexpr std::string_view wide_types = "using Index = long long;\nusing Unsigned = unsigned long long;\n";
constexpr std::string_view narrow_types = "using Index = int;\nusing Unsigned = unsigned;\n";

std::string name_of(std::size_t argument) { return fmt::format("a{}", argument); }

void add_once(std::vector<BufferId>& buffers, BufferId buffer) {
  if (!std::ranges::contains(buffers, buffer)) buffers.push_back(buffer);
}

}  // namespace

std::string_view memory_type(DataType type) {
  return is_float(type) || is_integer(type) || type == DataType::boolean ? to_string(type) : "uint8";
}

std::string_view register_type(DataType type) { return memory_type(is_half(type) ? DataType::fp32 : type); }

template <class Kind, class Matches>
std::size_t KernelSource::find_or_add(Kind argument, Matches matches) {
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (const auto* other = std::get_if<Kind>(&arguments_[i]); other && matches(*other)) return i;
  }
  arguments_.emplace_back(std::move(argument));
  return arguments_.size() - 1;
}

void KernelSource::size(std::string_view name, const Dim& value) {
  add_member(fmt::format("  DEVICE Index {}() const {{ return {}; }}\n", name, integer(value)));
}

std::string KernelSource::read(Place place, bool is_sparse) {
  add_once(kernel_.reads, place.buffer);
  if (is_sparse) add_once(kernel_.sparse_reads, place.buffer);
  return name_of(find_or_add(Pointer{place}, [&](const Pointer& other) {
    return other.place.buffer == place.buffer && other.place.type == place.type && !other.is_written;
  }));
}

std::string KernelSource::write(Place place) {
  add_once(kernel_.writes, place.buffer);
  kernel_.result = place;
  return name_of(find_or_add(Pointer{place, true}, [&](const Pointer& other) {
    return other.place.buffer == place.buffer && other.is_written;
  }));
}

std::string KernelSource::integer(const Dim& value) {
  cover(value);
  if (value.is_constant()) return std::to_string(value.value());
  return name_of(find_or_add(value, [&](const Dim& other) { return other == value; }));
}

std::string KernelSource::reciprocal(const Dim& value) {
  return name_of(find_or_add(Reciprocal{value}, [&](const Reciprocal& other) { return other.of == value; }));
}

void KernelSource::tensor_map(std::string_view name, plan::TensorMapArgumentT map) {
  add_once(kernel_.reads, map.address.buffer());
  add_member(fmt::format("  DEVICE const TensorMap& {}() const {{ return {}; }}\n", name,
                         name_of(arguments_.size())));
  arguments_.emplace_back(std::move(map));
}

std::string KernelSource::report(const std::string& message) {
  const std::string status = name_of(find_or_add(Status(), [](Status) { return true; }));
  // The message's index is an argument, so that steps which differ only in it share a kernel.
  arguments_.emplace_back(Dim(plan_.message(message)));
  return fmt::format("report({}, {});", status, name_of(arguments_.size() - 1));
}

void KernelSource::cover(const Dim& value) {
  const shape::Bounds bounds = value.bounds();
  needs_wide_indices_ |= bounds.min < -max_narrow_index || bounds.max > max_narrow_index;
  if (!has_index(value)) return indices_.sizes.push_back(value);
  indices_.sizes.emplace_back(value.constant_term());
  for (const shape::Term& term : value.terms()) indices_.sizes.emplace_back(term.coefficient);
}

Kernel KernelSource::finish(const LaunchShape& shape) {
  cover(shape.blocks * shape.threads);
  plan::LaunchT& launch = kernel_.launch;
  launch.condition = plan_.expression(1);
  launch.grid = plan_.expressions(Dims{shape.blocks, 1, 1});
  launch.threads = shape.threads;
  launch.shared_bytes = shape.shared_bytes;

  std::string fields;
  std::string parameters;
  std::vector<std::string> names;
  for (Argument& argument : arguments_) {
    plan::RecipeUnion& recipe = launch.arguments.emplace_back(std::make_unique<plan::ArgumentT>())->recipe;
    const std::string type =
        std::visit(Overloaded{
                       [&](const Pointer& pointer) {
                         recipe.Set(plan::PointerArgumentT{.address = plan_.address(pointer.place.buffer)});
                         return fmt::format("{}{}*", pointer.is_written ? "" : "const ",
                                            memory_type(pointer.place.type));
                       },
                       [&](const Dim& value) {
                         recipe.Set(plan::IntegerArgumentT{.value = plan_.expression(value), .bytes = 8});
                         indices_.arguments.push_back(names.size());
                         return std::string("Index");
                       },
                       [&](const Reciprocal& reciprocal) {
                         const Dim value = Dim(std::int64_t{1} << 62) / shape::max(reciprocal.of, 1);
                         recipe.Set(plan::IntegerArgumentT{.value = plan_.expression(value), .bytes = 8});
                         return std::string("uint64");
                       },
                       [&](Status) {
                         recipe.Set(plan::StatusArgumentT());
                         return std::string("uint32*");
                       },
                       [&](plan::TensorMapArgumentT& map) {
                         recipe.Set(std::move(map));
                         return std::string("const TensorMap");
                       },
                   },
                   argument);
    const bool is_map = std::holds_alternative<plan::TensorMapArgumentT>(argument);
    const std::string& name = names.emplace_back(name_of(names.size()));
    fields += fmt::format("  {}{} {};\n", type, is_map ? "&" : "", name);
    parameters += fmt::format("{}{} {}, ", is_map ? "__grid_constant__ " : "", type, name);
  }

  kernel_.source = fmt::format(
      R"({types}#include "{header}"

struct Problem {{
{fields}
  static constexpr int threads = {threads}, shared_bytes = {shared_bytes};
{members}}};

extern "C" __global__ void __launch_bounds__({threads}, {resident}) {cluster}
{entry}({parameters}const char* next_weights, int next_bytes) {{
  prefetch_weights(next_weights, next_bytes);
  run(Problem{{{names}}});
}}
)",
      fmt::arg("types", wide_types), fmt::arg("header", header_), fmt::arg("fields", fields),
      fmt::arg("threads", shape.threads), fmt::arg("shared_bytes", shape.shared_bytes),
      fmt::arg("members", members_), fmt::arg("resident", shape.resident),
      fmt::arg("cluster", shape.cluster > 1 ? fmt::format("__cluster_dims__({})", shape.cluster) : ""),
      fmt::arg("entry", kernel_entry), fmt::arg("parameters", parameters),
      fmt::arg("names", fmt::join(names, ", ")));
  kernel_.wide = std::move(indices_);
  return needs_wide_indices_ ? std::move(kernel_) : narrowed(std::move(kernel_));
}

Kernel narrowed(Kernel kernel) {
  if (!kernel.wide) return kernel;
  kernel.source.replace(0, wide_types.size(), narrow_types);
  for (const std::size_t argument : kernel.wide->arguments)
    kernel.launch.arguments[argument]->recipe.AsIntegerArgument()->bytes = 4;
  kernel.wide.reset();
  return kernel;
}

}  // namespace stoker::codegen::cuda
