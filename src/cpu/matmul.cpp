#include <algorithm>
#include <array>
#include <utility>

#include "cpu/epilogue.h"
#include "cpu/gemm.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/onednn.h"
#include "cpu/rows.h"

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

// A right factor that varies is packed in every run, which costs far more than its product with a few rows.
bool is_right_factor_barely_used(const Contraction& contraction) {
  constexpr Index few_rows = 4;
  constexpr Index many_columns = 64;
  const Layout &result = contraction.result, &weights = contraction.weights;
  if (contraction.packed != nullptr || weights.type != DataType::fp32) return false;
  for (int axis = 0; axis < result.rank() - 2; ++axis) {
    const bool is_shared = result.dims[axis] > 1 && (weights.dims[axis] == 1 || weights.strides[axis] == 0);
    if (is_shared) return false;
  }
  return result.dims.end()[-2] <= few_rows && result.dims.back() >= many_columns;
}

// Each row of the result is a weighted sum of the right factor's rows, which are read where they lie.
Kernel make_unpacked_matmul(const Contraction& contraction) {
  // This much of the right factor stays in cache for all the rows.
  constexpr Index chunk_depth = 16;
  constexpr Index least_piece = 64, most_piece = 1024;
  const Layout &result = contraction.result, &x = contraction.x, &weights = contraction.weights;
  const Index rows = result.dims.end()[-2], columns = result.dims.back(), depth = x.dims.back();
  const Index batches = result.elements() / rows / columns;
  const Index piece = piece_length(batches * columns, contraction.threads, least_piece, most_piece);
  const Index pieces = ceil_div(columns, piece);

  const auto multiply = [=, add_weighted = row_routines().add_weighted,
                         epilogue = Epilogue(result, contraction.epilogue, false)](const Call& call,
                                                                                   Index item) {
    const Index batch = item / pieces, column = item % pieces * piece;
    const Region region{batch * rows, rows, column, std::min(piece, columns - column)};
    const Matrix to = rows_from(result, call.result, region.row).from(0, column);
    const Matrix left = rows_from(x, call.operands[0], region.row);
    const Matrix right = rows_from(weights, call.operands[1], batch * depth).from(0, column);
    for (Index row = 0; row < rows; ++row) std::fill_n(as<float>(to.at(row, 0)), region.columns, 0);
    for (Index start = 0; start < depth; start += chunk_depth) {
      for (Index row = 0; row < rows; ++row) {
        add_weighted(as<float>(to.at(row, 0)), as<float>(left.at(row, start)),
                     {right.at(start, 0), right.row_stride}, std::min(chunk_depth, depth - start),
                     region.columns);
      }
    }
    epilogue.run(call, region);
  };
  return {[=, work = result.elements() * depth / 2](const Call& call) {
    parallel_for(call.threads, batches * pieces, work, [&](Index begin, Index end, int) {
      for (Index item = begin; item < end; ++item) multiply(call, item);
    });
  }};
}

// A left factor is read in place.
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
  if (is_right_factor_barely_used(contraction)) {
    const Layout &result = contraction.result, &x = contraction.x;
    if (x.is_packed() && contraction.weights.is_packed() && x.dims.back() > 0)
      return make_unpacked_matmul(contraction);
    if (result.dims.end()[-2] == 1 && result.is_dense()) return make_transposed_matmul(contraction);
  }
  return make_blocked_matmul(contraction);
}

}  // namespace stoker::kernels
