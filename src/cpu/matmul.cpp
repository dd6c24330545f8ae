#include "cpu/gemm.h"
#include "cpu/kernels.h"
#include "cpu/onednn.h"

namespace stoker::kernels {

Kernel make_matmul(const Contraction& contraction) {
  if (has_bf16_matrix_unit()) {
    if (std::optional<Kernel> kernel = make_bf16_matmul(contraction)) return *kernel;
  }

  const Layout& x = contraction.x;
  Layout weights = contraction.weights;
  for (int axis = 0; axis < weights.rank() - 2; ++axis) {
    if (weights.dims[axis] == 1) weights.strides[axis] = 0;
    weights.dims[axis] = x.dims[axis];
  }
  Layout x_rows = x.axes(0, x.rank() - 1);
  join_axes({&x_rows, 1}, 1);
  const auto locate = [x_rows](const std::byte** starts, std::byte*, std::byte* data, Index row, Index rows) {
    for (Index i = 0; i < rows; ++i) starts[i] = data + offset_of(x_rows, x_rows.rank(), row + i);
  };
  return make_gemm(contraction,
                   {.locate = locate, .depth = x.dims.back(), .step = x.strides.back(), .weights = weights});
}

}  // namespace stoker::kernels
