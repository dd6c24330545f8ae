#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <stoker/context.h>
#include <stoker/plan_info.h>
#include <stoker/reader.h>
#include <stoker/types.h>

namespace stoker {

namespace runtime {
class EngineState;
}

struct LoadOptions {
  /// It must be of the kind that the plan was built for. The default GPU is the calling thread's current one.
  std::optional<Device> device;
  /// CPU threads. 0 means what the plan was built with.
  int threads = 0;
};

/// One compiled plan with its weights. It never changes, so threads may share it. Copies share the plan.
class STOKER_API Engine {
 public:
  /// The engine keeps no hold on its source. A reader is read from its position to the plan's end.
  /// A CUDA plan holds code: trust it as you would a library.
  static Engine load(const std::filesystem::path& path, const LoadOptions& options = {});
  static Engine load(std::span<const std::byte> bytes, const LoadOptions& options = {});
  static Engine load(Reader& reader, const LoadOptions& options = {});

  /// Reads only the plan's description, and needs no device.
  static PlanInfo inspect(const std::filesystem::path& path);
  static PlanInfo inspect(std::span<const std::byte> bytes);
  static PlanInfo inspect(Reader& reader);

  /// Whether a file starts as a plan does.
  static bool is_plan(const std::filesystem::path& path);

  explicit Engine(std::shared_ptr<const runtime::EngineState> state) : state_(std::move(state)) {}

  /// After a failure or a kill, a file that was already there is whole.
  void save(const std::filesystem::path& path) const;
  std::vector<std::byte> serialize() const;
  /// The same, into the caller's memory, which must have exactly `serialized_bytes`.
  void serialize(std::span<std::byte> to) const;
  std::size_t serialized_bytes() const;

  Context create_context(const ContextOptions& options = {}) const;

  /// False where it was built for a named `gpu`. It can then be inspected and saved, but has no device.
  bool can_run() const;
  Device device() const;

  const PlanInfo& info() const;
  std::span<const Binding> bindings() const { return info().bindings; }
  std::span<const Binding> inputs() const { return info().inputs(); }
  std::span<const Binding> outputs() const { return info().outputs(); }
  std::optional<Binding> binding(std::int64_t index) const;
  std::optional<Binding> binding(std::string_view name) const;
  std::optional<int> binding_index(std::string_view name) const;
  BatchRange batch() const { return info().batch; }
  std::size_t weight_bytes() const { return info().weight_bytes; }
  std::size_t scratch_bytes() const { return info().scratch_bytes; }
  bool is_async() const { return info().is_async; }
  const std::map<std::string, std::string>& metadata() const { return info().metadata; }

 private:
  const runtime::EngineState& state() const;

  std::shared_ptr<const runtime::EngineState> state_;
};

}  // namespace stoker
