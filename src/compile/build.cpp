#include "compile/build.h"

#include <stoker/build.h>
#include <stoker/device.h>

#include <ranges>

#include "base/log.h"
#include "compile/compile.h"
#include "compile/interface.h"
#include "compile/model.h"
#include "compile/network_state.h"
#include "runtime/device_handle.h"
#include "runtime/from_image.h"
#include "runtime/messages.h"

namespace stoker {
namespace {

using Paths = std::vector<std::filesystem::path>;

auto paths_of(const compile::Model& model) { return model.files() | std::views::transform(&FileStamp::path); }

Engine build_final(const ir::Graph& graph, const BuildOptions& settled, Paths sources,
                   runtime::WeightStore* store = nullptr) {
  if (graph.outputs().empty()) fail(ErrorCode::invalid_model, "the network has no outputs");
  plan::Image image = compile::compile(graph, settled);
  image.sources = std::move(sources);
  return runtime::engine_from_image(std::move(image), settled.gpu.empty() ? settled.device : std::nullopt,
                                    store);
}

Engine build_typed(const ir::Graph& graph, const BuildOptions& settled, Paths sources,
                   runtime::WeightStore* store = nullptr) {
  if (settled.io_types.empty()) return build_final(graph, settled, std::move(sources), store);
  return build_final(*with_interface(graph, compile::Interface(graph), {.io_types = settled.io_types}),
                     settled, std::move(sources), store);
}

Engine build_model(const Bytes& bytes, const std::filesystem::path& file, const BuildOptions& options) {
  return runtime::reporting_memory([&] {
    log(LogLevel::progress, "reading the model");
    const std::unique_ptr<compile::Model> model = compile::open_model(bytes, file);
    const BuildOptions settled = compile::settle(options);
    return build_typed(*model->import({.shapes = options.shapes, .types = options.io_types}), settled,
                       {std::from_range, paths_of(*model)});
  });
}

}  // namespace

BuildOptions compile::settle(BuildOptions options) {
  if (options.threads < 0) fail(ErrorCode::invalid_argument, "threads is {}, below 0", options.threads);
  if (!options.gpu.empty()) {
    if (options.device == cpu())
      fail(ErrorCode::invalid_argument, "the device is the CPU, but the GPU {} is named", options.gpu);
    options.device = options.device.value_or(cuda());
  } else if (options.device) {
    // A missing device is better reported before the work than after it.
    runtime::DeviceHandle{*options.device};
  } else {
    options.device = default_device();
    log(LogLevel::info, "using {}{}", to_string(*options.device),
        options.device->is_cuda() ? "" : ": there is no GPU");
  }
  return options;
}

Engine compile::build_graph(const ir::Graph& graph, const BuildOptions& options,
                            runtime::WeightStore* store) {
  return build_typed(graph, settle(options), {}, store);
}

Engine build(const std::filesystem::path& model, const BuildOptions& options) {
  return build_model(map_file(model), model, options);
}

Engine build(std::span<const std::byte> model, const BuildOptions& options) {
  // An engine with a device copies its weights. One without keeps them where they are, to save them from.
  return build_model(options.gpu.empty() ? Bytes(nullptr, model) : Bytes::copy_of(model), {}, options);
}

Engine build(const Network& network, const BuildOptions& options) {
  return runtime::reporting_memory([&] {
    const compile::NetworkState& state = compile::NetworkState::of(network);
    Paths sources;
    for (const auto& model : state.sources) sources.append_range(paths_of(*model));
    return build_final(*with_interface(*state.graph, state.interface, options), compile::settle(options),
                       std::move(sources));
  });
}

}  // namespace stoker
