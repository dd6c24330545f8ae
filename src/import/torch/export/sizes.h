#pragma once

// The dynamic sizes of an exported program's inputs.

#include "import/torch/export/schema.h"
#include "import/torch/tracer.h"

namespace stoker::torch {

/// A value for each of a program's inputs that the caller gives: a new input of the graph, or a constant.
Values declare_inputs(Tracer& tracer, const schema::Program& program,
                      const std::map<std::string, ShapeRange>& shapes);

/// Checks such values against the program's types, sizes and ranges. Sizes that the program says are equal
/// become one `Dim`.
Values admit_inputs(Tracer& tracer, const schema::Program& program, Values given);

/// `arguments` holds them by their parameters' names.
void check_guards(Tracer& tracer, const schema::Program& program, const Dict& arguments);

}  // namespace stoker::torch
