#include "codegen/cuda/tensor_map.h"

#include <cuda.h>

namespace stoker::codegen::cuda {

plan::TensorMapArgumentT describe_tensor(PlanBuilder& plan, Place place, const Strided& view,
                                         const Dims& shape, int row_bytes, int box_rows) {
  const auto element_bytes = static_cast<std::int64_t>(size_of(place.type));
  plan::TensorMapArgumentT map;
  map.address = plan.address(place.buffer, view.offset * element_bytes);
  map.element_type =
      place.type == DataType::fp32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  map.swizzle = row_bytes;
  map.steps.assign(shape.size(), 1);
  map.box = map.steps;
  map.box[0] = row_bytes / element_bytes;
  map.box[1] = box_rows;
  Dim span = 1;
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    // An axis of 1 has no stride of its own.
    const Dim stride = view.strides[axis] == 0 ? span : view.strides[axis];
    if (!map.sizes.empty()) map.strides.push_back(plan.expression(stride * element_bytes));
    map.sizes.push_back(plan.expression(shape::max(shape[axis], 1)));
    span = stride * shape[axis];
  }
  return map;
}

}  // namespace stoker::codegen::cuda
