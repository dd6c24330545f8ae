#pragma once

#include <stoker/tensor.h>

#include <functional>
#include <span>
#include <string>

#include "common.h"

namespace stoker::python {

/// What an engine does for one call. It runs without the GIL.
using Runner = std::function<NamedTensors(const NamedTensors& inputs)>;

/// `run({"x": x})`, which gives a dict.
nb::dict call_by_name(nb::handle inputs, std::span<const std::string> names, const Runner& run);

/// `engine(x, mask=mask)`, which gives one output alone, and several as a tuple.
nb::object call_by_position(const nb::args& inputs, const nb::kwargs& named,
                            std::span<const std::string> names, const Runner& run);

}  // namespace stoker::python
