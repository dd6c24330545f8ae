#pragma once

#include <stoker/build_options.h>
#include <stoker/engine.h>

#include "commands.h"

namespace stoker::cli {

BuildOptions build_options(const Arguments& arguments);

bool holds_plan(const std::filesystem::path& file);

/// Whether the file is a plan. If so, flags that only a build could honour are an error.
bool names_plan(const Arguments& arguments);

Engine build_engine(const Arguments& arguments);
Engine load_engine(const Arguments& arguments);
/// Whichever of those suits the file.
Engine open_engine(const Arguments& arguments);

}  // namespace stoker::cli
