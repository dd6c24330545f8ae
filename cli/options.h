#pragma once

#include <stoker/build_options.h>
#include <stoker/engine.h>
#include <stoker/tensor.h>

#include <span>

#include "commands.h"

namespace stoker::cli {

BuildOptions build_options(const Arguments& arguments);

/// Whether the file is a plan. If so, flags that only a build could honour are an error.
bool names_plan(const Arguments& arguments);

/// Loads a plan, or builds a model.
Engine open_engine(const Arguments& arguments);

/// Reads the files of `--input`, for a model with these inputs.
NamedTensors read_inputs(const Arguments& arguments, std::span<const std::string> names);
NamedTensors read_inputs(const Arguments& arguments, const Engine& engine);

}  // namespace stoker::cli
