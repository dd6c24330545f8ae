#pragma once

// What the writers of kernels that work along one axis share.

#include "codegen/cuda/evaluator.h"

namespace stoker::codegen::cuda {

/// The struct of combine.cuh for a reduction.
std::string_view combiner_of(ir::Reduction reduction);

/// The shape with 1 along the axis.
Dims without_axis(const Dims& shape, int axis);

/// Gives a function the parameters (line, vector), and gives the position that they name.
Position position_in_line(DeviceFunction& function, const Dims& shape, int axis);

/// Defines a function that gives vectors of an operand's lines.
void define_line_input(const Site& site, KernelSource& source, std::string_view name, ir::Edge x, int axis,
                       int lanes);
void define_line_epilogue(const Site& site, KernelSource& source, int axis, int lanes);

}  // namespace stoker::codegen::cuda
