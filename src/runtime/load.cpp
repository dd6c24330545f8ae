// The ways to make an engine: from a plan file, and from the compiler's image.

#include <stoker/device.h>
#include <stoker/engine.h>

#include <array>

#include "plan/describe.h"
#include "plan/validate.h"
#include "runtime/engine_state.h"
#include "runtime/from_image.h"
#include "runtime/messages.h"
#include "runtime/upload.h"

namespace stoker {
namespace {

using runtime::EngineState;

plan::FileParser start_parsing(Reader& reader) {
  std::optional<std::uint64_t> available = reader.size();
  if (available) *available -= std::min(*available, reader.position());
  return {[&reader](std::span<std::byte> to) { return reader.read(to); }, available};
}

/// Gives each chunk's checksum.
std::vector<std::uint64_t> read_weights(Reader& reader, const runtime::DeviceHandle& device,
                                        std::span<std::byte> weights) {
  std::vector<std::uint64_t> checksums(plan::chunk_count(weights.size()));
  const bool is_concurrent = reader.access() == Reader::Access::concurrent;
  const std::uint64_t start = reader.position();
  runtime::upload(device, weights, is_concurrent, [&](std::uint64_t offset, std::span<std::byte> chunk) {
    const std::size_t count =
        is_concurrent ? runtime::read_fully(reader, start + offset, chunk) : reader.read(chunk);
    if (count != chunk.size()) plan::fail_cut_short();
    checksums[offset / plan::chunk_bytes] = plan::chunk_checksum(offset, chunk);
  });
  if (is_concurrent) reader.seek(std::ssize(weights), Reader::Origin::current);
  return checksums;
}

Device device_for(const plan::Plan& plan) {
  if (plan.architecture() == 0) return cpu();
  // With no GPU, asking for the first one gives the error that says why.
  return gpu_count() > 0 ? default_device() : cuda(0);
}

/// Opens a file, and names it in the errors of `work`.
template <class Work>
auto with_file(const std::filesystem::path& path, Work&& work) {
  FileReader reader(path);
  return with_context([&] { return path.string(); }, [&] { return work(reader); });
}

}  // namespace

Engine Engine::load(Reader& reader, const LoadOptions& options) {
  if (options.threads < 0) fail(ErrorCode::invalid_argument, "threads is {}, below 0", options.threads);
  return runtime::reporting_memory([&] {
    plan::FileParser parser = start_parsing(reader);
    const auto state =
        std::make_shared<EngineState>(plan::Image{parser.read_description(), parser.read_code()});
    if (state->info().weight_bytes != parser.weight_bytes()) {
      fail(ErrorCode::invalid_plan, "the plan is malformed: it gives two sizes for its weights");
    }
    const std::span<std::byte> weights =
        state->place(options.device ? *options.device : device_for(state->plan()));
    parser.check_weights(read_weights(reader, state->device(), weights));
    state->start(options.threads);
    return Engine(state);
  });
}

Engine Engine::load(const std::filesystem::path& path, const LoadOptions& options) {
  return with_file(path, [&](Reader& reader) { return load(reader, options); });
}

Engine Engine::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  MemoryReader reader(bytes);
  return load(reader, options);
}

PlanInfo Engine::inspect(Reader& reader) {
  return runtime::reporting_memory([&] {
    plan::FileParser parser = start_parsing(reader);
    const Bytes description = parser.read_description();
    const plan::Plan& plan = plan::validate(description.view(), parser.code_bytes());
    return plan::describe(plan, plan::ShapeProgram(plan));
  });
}

PlanInfo Engine::inspect(const std::filesystem::path& path) {
  return with_file(path, [](Reader& reader) { return inspect(reader); });
}

PlanInfo Engine::inspect(std::span<const std::byte> bytes) {
  MemoryReader reader(bytes);
  return inspect(reader);
}

bool Engine::is_plan(const std::filesystem::path& path) {
  return with_file(path, [](Reader& reader) {
    std::array<std::byte, sizeof(plan::Prelude)> start{};
    return plan::has_magic(std::span(start).first(reader.read(start)));
  });
}

Engine runtime::engine_from_image(plan::Image image, std::optional<Device> device, WeightStore* store) {
  const auto state = std::make_shared<EngineState>(std::move(image));
  if (device) {
    const std::span<std::byte> weights = state->place(*device, store);
    upload(state->device(), weights, true, std::bind_front(&EngineState::gather_weights, state.get()));
    state->start(0);
  }
  return Engine(state);
}

}  // namespace stoker
