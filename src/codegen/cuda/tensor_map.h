#pragma once

#include <vector>

#include "codegen/cuda/indexing.h"
#include "codegen/cuda/memory.h"
#include "codegen/plan_builder.h"

namespace stoker::codegen::cuda {

/// Describes a view for bulk copies of boxes that are `box_rows` swizzled rows of `row_bytes` each. Floats
/// are rounded to TF32 on the way.
plan::TensorMapArgumentT describe_tensor(PlanBuilder& plan, Place place, const Strided& view,
                                         const Dims& shape, int row_bytes, int box_rows);

}  // namespace stoker::codegen::cuda
