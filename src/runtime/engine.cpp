#include <stoker/engine.h>

#include <algorithm>

#include "runtime/context_state.h"
#include "runtime/engine_state.h"
#include "runtime/messages.h"

namespace stoker {

const runtime::EngineState& Engine::state() const { return *runtime::require_state(state_, "engine"); }

void Engine::save(const std::filesystem::path& path) const {
  for (const std::filesystem::path& source : state().sources()) {
    if (std::error_code missing; std::filesystem::equivalent(source, path, missing))
      fail(ErrorCode::invalid_argument, "{} is a file of the model itself; give the plan another name",
           path.string());
  }
  runtime::reporting_memory([&] { write_file(path, [&](const ByteSink& sink) { state().write(sink); }); });
}

std::vector<std::byte> Engine::serialize() const {
  return runtime::reporting_memory([&] {
    std::vector<std::byte> bytes;
    bytes.reserve(state().file_bytes());
    state().write([&](std::span<const std::byte> piece) { bytes.append_range(piece); });
    return bytes;
  });
}

void Engine::serialize(std::span<std::byte> to) const {
  if (to.size() != serialized_bytes())
    fail(ErrorCode::invalid_argument, "the plan has {} bytes, and its buffer has {}", serialized_bytes(),
         to.size());
  runtime::reporting_memory([&] {
    std::byte* next = to.data();
    state().write(
        [&](std::span<const std::byte> piece) { next = std::copy_n(piece.data(), piece.size(), next); });
  });
}

std::size_t Engine::serialized_bytes() const { return state().file_bytes(); }

Context Engine::create_context(const ContextOptions& options) const {
  const auto scope = state().device().enter();
  return runtime::reporting_memory(
      [&] { return Context(std::make_shared<runtime::ContextState>(state_, options)); });
}

bool Engine::can_run() const { return state().can_run(); }

Device Engine::device() const { return state().device().device(); }

const PlanInfo& Engine::info() const { return state().info(); }

std::optional<Binding> Engine::binding(std::int64_t index) const {
  if (index < 0 || index >= std::ssize(bindings())) return std::nullopt;
  return bindings()[index];
}

std::optional<Binding> Engine::binding(std::string_view name) const {
  return binding(binding_index(name).value_or(-1));
}

std::optional<int> Engine::binding_index(std::string_view name) const { return state().find_binding(name); }

}  // namespace stoker
