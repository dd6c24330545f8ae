#pragma once

#include <stoker/build_options.h>
#include <stoker/engine.h>

#include "commands.h"

namespace stoker::cli {

BuildOptions build_options(const Arguments& arguments);

bool holds_plan(const std::filesystem::path& file);

/// Whether the file is a plan. If so, flags that only a build could honour are an error.
bool names_plan(const Arguments& arguments);

Engine load_engine(const Arguments& arguments);
/// `examples` give the inputs' shapes where there is no `--shape`, and their types where the model has none.
Engine build_engine(const Arguments& arguments, const NamedTensors& examples = {});

}  // namespace stoker::cli
