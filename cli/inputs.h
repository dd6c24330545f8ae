#pragma once

#include <stoker/engine.h>
#include <stoker/tensor.h>

#include <span>

#include "commands.h"

namespace stoker::cli {

std::vector<std::string> names_of(std::span<const Binding> bindings);

/// Reads the files of `--input`, for a model with these inputs.
NamedTensors read_inputs(const Arguments& arguments, std::span<const std::string> names);

struct Opened {
  Engine engine;
  /// Those of `--input`, each read once, since it may be a pipe.
  NamedTensors files;
};

/// Loads a plan, or builds a model to suit the files.
Opened open_with_files(const Arguments& arguments);

/// The files, and made-up inputs for the rest, on the host and in the engine's order.
NamedTensors choose_inputs(const Arguments& arguments, const Engine& engine, const NamedTensors& files);

/// Runs once in a new context, and gives the outputs on the host.
NamedTensors run_once(const Arguments& arguments, const Engine& engine, const NamedTensors& inputs);

}  // namespace stoker::cli
