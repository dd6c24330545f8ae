#pragma once

#include <stoker/build_options.h>

#include "common.h"

namespace stoker::python {

/// The keyword arguments of `build` and `Module`. None stands for the default.
BuildOptions read_options(const nb::kwargs& arguments);

}  // namespace stoker::python
