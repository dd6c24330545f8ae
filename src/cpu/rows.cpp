#include "cpu/rows.h"

#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/kernels.h"

namespace stoker::kernels {

Kernel make_softmax(const Layout& result, const Layout& x, bool gives_logarithm) {
  return {
      [=, softmax = gives_logarithm ? row_routines().log_softmax : row_routines().softmax](const Call& call) {
        const Tile to{call.result, result.strides[0]};
        const Tile from{call.operands[0], x.strides[0]};
        parallel_for(call.threads, x.dims[0], 4 * x.elements(), [&](Index begin, Index end, int) {
          softmax(to.from(begin), from.from(begin), end - begin, x.dims[1]);
        });
      }};
}

Kernel make_normalize(const Layout& result, const Layout& x, float epsilon, bool center,
                      const std::optional<Function>& epilogue) {
  constexpr Index cached_elements = 4096;
  const Index columns = x.dims.back();
  const Index rows = x.elements() / columns;
  const Index block_rows = std::max<Index>(cached_elements / columns, 1);
  const Index result_stride = result.row_stride().value_or(0);
  const Index x_stride = x.row_stride().value_or(0);
  const auto run_rows = [=, normalize = row_routines().normalize,
                         epilogue = Epilogue(result, epilogue, false)](const Call& call, Rows band) {
    const Tile to{call.result, result_stride};
    const Tile from{call.operands[0], x_stride};
    for (Index row = band.begin; row < band.end; row += block_rows) {
      const Index count = std::min(block_rows, band.end - row);
      normalize(to.from(row), from.from(row), count, columns, epsilon, center);
      epilogue.run(call, {row, count, 0, columns});
    }
  };
  const auto run = [=](const Call& call) {
    parallel_for(call.threads, rows, 4 * rows * columns,
                 [&](Index begin, Index end, int) { run_rows(call, {begin, end}); });
  };
  return {.run = run, .banded = banded_by_rows(result, run_rows)};
}

}  // namespace stoker::kernels
