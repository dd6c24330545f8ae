#pragma once

// A sequence crosses an engine's edge as the inputs "NAME[0]", "NAME[1]" and so on, or as the outputs
// "NAME[data]" and "NAME[shapes]". In Python it is a list of arrays.

#include <stoker/tensor.h>

#include "common.h"

namespace stoker::python {

/// Whether this is a list of arrays, and not of numbers.
bool is_sequence(nb::handle value);

/// The outputs by name, with a list for each sequence.
nb::dict to_results(const NamedTensors& outputs, bool as_numpy);

}  // namespace stoker::python
