#include "cpu/layout.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>

namespace stoker::kernels {

Index product(std::span<const Index> dims) {
  return std::ranges::fold_left(dims, Index{1}, std::multiplies());
}

Layout Layout::dense(DataType type, const Indices& dims) {
  Layout layout{type, dims, dims};
  std::exclusive_scan(dims.rbegin(), dims.rend(), layout.strides.rbegin(), layout.element_size(),
                      std::multiplies());
  return layout;
}

bool Layout::is_dense() const {
  Layout joined = *this;
  join_axes({&joined, 1}, 1);
  return elements() == 0 || (joined.rank() == 1 && joined.is_packed());
}

Index Layout::elements() const { return product(dims); }

bool Layout::is_packed() const {
  return rank() == 0 || elements() == 0 || dims.back() == 1 || strides.back() == element_size();
}

bool Layout::is_transposed() const {
  const Index down = std::abs(strides[rank() - 2]);
  return down != 0 && down < std::abs(strides.back());
}

std::optional<Index> Layout::row_stride() const {
  if (rank() < 2 || elements() == 0) return 0;
  Layout rows = axes(0, rank() - 1);
  join_axes({&rows, 1}, 1);
  return rows.rank() == 1 ? std::optional(rows.strides[0]) : std::nullopt;
}

Layout Layout::axes(int begin, int end) const {
  return {type, {dims.begin() + begin, dims.begin() + end}, {strides.begin() + begin, strides.begin() + end}};
}

void join_axes(std::span<Layout> layouts, int least_rank, int kept) {
  const auto erase = [&](int axis) {
    for (Layout& layout : layouts) {
      layout.dims.erase(layout.dims.begin() + axis);
      layout.strides.erase(layout.strides.begin() + axis);
    }
  };
  const Layout& first = layouts.front();
  for (int axis = first.rank() - kept - 1; axis >= 0; --axis) {
    if (first.dims[axis] == 1) erase(axis);
  }
  for (int axis = first.rank() - kept - 1; axis > 0; --axis) {
    const auto is_one_run = [&](const Layout& layout) {
      return layout.strides[axis - 1] == layout.strides[axis] * layout.dims[axis];
    };
    if (!std::ranges::all_of(layouts, is_one_run)) continue;
    for (Layout& layout : layouts) layout.dims[axis] *= layout.dims[axis - 1];
    erase(axis - 1);
  }
  for (Layout& layout : layouts) {
    const int missing = std::max(least_rank - layout.rank(), 0);
    layout.dims.insert(layout.dims.begin(), missing, 1);
    layout.strides.insert(layout.strides.begin(), missing, 0);
  }
}

}  // namespace stoker::kernels
