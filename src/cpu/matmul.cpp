#include <algorithm>
#include <array>
#include <utility>

#include "cpu/gemm.h"
#include "cpu/kernels.h"
#include "cpu/onednn.h"

namespace stoker::kernels {
namespace {

Kernel make_blocked_matmul(const Contraction& contraction) {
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

// A right factor that varies is packed in every run, which costs far more than its product with one row. A
// left factor is read in place.
bool is_faster_transposed(const Contraction& contraction) {
  constexpr Index many_columns = 64;
  const Layout &result = contraction.result, &weights = contraction.weights;
  if (contraction.packed != nullptr || weights.type != DataType::fp32) return false;
  for (int axis = 0; axis < result.rank() - 2; ++axis) {
    const bool is_shared = result.dims[axis] > 1 && weights.strides[axis] == 0;
    if (is_shared) return false;
  }
  return result.dims.end()[-2] == 1 && result.dims.back() >= many_columns && result.is_dense();
}

Kernel make_transposed_matmul(Contraction contraction) {
  const auto transpose = [](Layout& layout) {
    std::swap(layout.dims.end()[-2], layout.dims.back());
    std::swap(layout.strides.end()[-2], layout.strides.back());
  };
  std::swap(contraction.x, contraction.weights);
  for (Layout* layout : {&contraction.result, &contraction.x, &contraction.weights}) transpose(*layout);
  if (contraction.epilogue) std::ranges::for_each(contraction.epilogue->inputs, transpose);
  Kernel kernel = make_blocked_matmul(contraction);
  kernel.run = [run = std::move(kernel.run)](Call call) {
    const std::array operands{call.operands[1], call.operands[0]};
    call.operands = operands;
    run(call);
  };
  return kernel;
}

}  // namespace

Kernel make_matmul(const Contraction& contraction) {
  if (has_bf16_matrix_unit()) {
    if (std::optional<Kernel> kernel = make_bf16_matmul(contraction)) return *kernel;
  }
  return is_faster_transposed(contraction) ? make_transposed_matmul(contraction)
                                           : make_blocked_matmul(contraction);
}

}  // namespace stoker::kernels
