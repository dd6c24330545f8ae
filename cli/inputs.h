#pragma once

#include <stoker/engine.h>
#include <stoker/tensor.h>

#include <span>

#include "commands.h"

namespace stoker::cli {

std::vector<std::string> names_of(std::span<const Binding> bindings);

/// Reads the files of `--input`, for a model with these inputs.
NamedTensors read_inputs(const Arguments& arguments, std::span<const std::string> names);

/// For a model with no `--shape`, adds one for each file of `--input`.
Arguments with_shapes_of_files(Arguments arguments);

/// The inputs that `--input` gave, and made-up ones for the rest, on the host and in the engine's order.
NamedTensors choose_inputs(const Arguments& arguments, const Engine& engine);

/// Runs once in a new context, and gives the outputs on the host.
NamedTensors run_once(const Arguments& arguments, const Engine& engine, const NamedTensors& inputs);

}  // namespace stoker::cli
