#include <algorithm>
#include <cstdlib>

#include "base/integer.h"
#include "cpu/interpreter.h"
#include "cpu/kernels.h"

namespace stoker::kernels {
namespace {

// Shorter rows would leave most of a vector's lanes idle.
constexpr Index least_columns = 8;
// Threads share out the columns, in pieces of this size, where there are too few rows.
constexpr Index column_piece = 256;
// Fewer rows would use only a part of each cache line of a tensor that is read down its columns.
constexpr Index transposed_row_piece = 32;

void move_axis(std::span<Layout> layouts, int from, int to) {
  for (Layout& layout : layouts) {
    for (Indices* values : {&layout.dims, &layout.strides}) {
      const Index moved = (*values)[from];
      values->erase(values->begin() + from);
      values->insert(values->begin() + to, moved);
    }
  }
}

// Makes the rows of a block run along the axis on which a transposed input is packed.
void face_transposed_input(std::span<Layout> layouts) {
  const auto input = std::ranges::find_if(
      layouts, [](const Layout& layout) { return std::abs(layout.strides.back()) > layout.element_size(); });
  if (input == layouts.end()) return;
  const auto packed = std::ranges::find(input->strides, input->element_size());
  if (packed != input->strides.end()) {
    move_axis(layouts, static_cast<int>(packed - input->strides.begin()), input->rank() - 2);
  }
}

void arrange_axes(std::span<Layout> layouts) {
  join_axes(layouts, 2);
  face_transposed_input(layouts);
  const Indices& dims = layouts[0].dims;
  const int last = layouts[0].rank() - 1;
  if (dims[last] >= least_columns) return;
  const auto longest = std::max_element(dims.begin(), dims.end() - 1);
  if (dims[last - 1] >= 4 * least_columns) {
    move_axis(layouts, last - 1, last);
  } else if (*longest >= 4 * least_columns) {
    move_axis(layouts, static_cast<int>(longest - dims.begin()), last);
  }
}

Kernel make_whole_map(const Layout& result, const Function& function, std::vector<Layout> layouts) {
  arrange_axes(layouts);
  const Index columns = layouts[0].dims.back();
  const Index rows = result.elements() / columns;
  const Index work =
      result.elements() *
      std::max<Index>(std::ssize(function.program.instructions) + std::ssize(function.lookups), 1);
  const Index row_piece = std::ranges::any_of(layouts, &Layout::is_transposed) ? transposed_row_piece : 1;
  const Index row_pieces = ceil_div(rows, row_piece);

  return {[=, interpreter =
                  Interpreter(function.program, std::move(layouts), function.lookups)](const Call& call) {
    const auto run = [&](const Region& region) {
      if (!interpreter.run(call.result, call.arguments, region)) call.fail();
    };
    const Index pieces = ceil_div(columns, column_piece);
    if (row_pieces >= std::min<Index>(pieces, 16 * Index{call.threads.count})) {
      return parallel_for(call.threads, row_pieces, work, [&](Index begin, Index end, int) {
        run({begin * row_piece, std::min(end * row_piece, rows) - begin * row_piece, 0, columns});
      });
    }
    parallel_for(call.threads, pieces, work, [&](Index begin, Index end, int) {
      run({0, rows, begin * column_piece, std::min(end * column_piece, columns) - begin * column_piece});
    });
  }};
}

}  // namespace

Kernel make_map(const Layout& result, const Function& function) {
  std::vector<Layout> layouts = function.inputs;
  layouts.push_back(result);
  Kernel kernel = make_whole_map(result, function, layouts);
  if (result.elements() < least_parallel_work || result.dims.back() < 2 * least_columns ||
      !function.lookups.empty())
    return kernel;
  const auto run_rows = [interpreter = Interpreter(function.program, std::move(layouts)),
                         columns = result.dims.back()](const Call& call, Rows rows) {
    interpreter.run(call.result, call.arguments, {rows.begin, rows.end - rows.begin, 0, columns});
  };
  kernel.banded = banded_by_rows(result, run_rows);
  return kernel;
}

}  // namespace stoker::kernels
