#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include <stoker/build_options.h>
#include <stoker/engine.h>
#include <stoker/network.h>

namespace stoker {

/// Compiles a model. Its format is recognised by content. External data is found only for a path.
STOKER_API Engine build(const std::filesystem::path& model, const BuildOptions& options = {});
STOKER_API Engine build(std::span<const std::byte> model, const BuildOptions& options = {});
STOKER_API Engine build(const Network& network, const BuildOptions& options = {});

}  // namespace stoker
