#include <algorithm>

#include "cpu/combiner.h"
#include "cpu/kernels.h"

namespace stoker::kernels {
namespace {

/// Works on one line of the result at a time: all the positions on the last sliding axis.
class Window {
 public:
  Window(const Layout& result, Layout x, std::vector<Sliding> sliding, scalar::Opcode combine)
      : combiner_(combine, x.type),
        dims_(result.dims),
        result_stride_(result.row_stride().value_or(0)),
        x_(std::move(x)),
        sliding_(std::move(sliding)),
        last_(static_cast<int>(sliding_.size()) - 1) {}

  void operator()(const Call& call) const {
    const Index lines = product(std::span(dims_).first(last_));
    parallel_for(call.threads, lines, 4 * product(dims_), [&](Index begin, Index end, int) {
      for (Index line = begin; line < end; ++line) {
        const Tile to{call.result + line * dims_[last_] * result_stride_, result_stride_};
        clear(to);
        add_taps(to, call.operands[0], last_ - 1, line);
      }
    });
  }

 private:
  void clear(Tile line) const {
    if (line.stride == dims_.back() * combiner_.element_size()) {
      return combiner_.clear(line.data, dims_[last_] * dims_.back());
    }
    for (Index i = 0; i < dims_[last_]; ++i) combiner_.clear(line.row<std::byte>(i), dims_.back());
  }

  // `position` is the line's on the axes up to `axis`.
  void add_taps(Tile line, std::byte* x, int axis, Index position) const {
    if (axis < 0) return add_line(line, x);
    const Sliding& sliding = sliding_[axis];
    const Index start = position % dims_[axis] * sliding.stride - sliding.before;
    const Within taps(start, sliding.dilation, sliding.size, x_.dims[axis]);
    for (Index tap = taps.begin; tap < taps.end; ++tap) {
      add_taps(line, x + (start + tap * sliding.dilation) * x_.strides[axis], axis - 1,
               position / dims_[axis]);
    }
  }

  void add_line(Tile line, std::byte* x) const {
    const Sliding& sliding = sliding_[last_];
    const Index stride = x_.strides[last_];
    for (Index tap = 0; tap < sliding.size; ++tap) {
      const Index start = tap * sliding.dilation - sliding.before;
      const Within outputs(start, sliding.stride, dims_[last_], x_.dims[last_]);
      if (outputs.begin >= outputs.end) continue;
      const Tile to = line.from(outputs.begin);
      const Tile from{x + (start + outputs.begin * sliding.stride) * stride, sliding.stride * stride};
      const Index pixels = outputs.end - outputs.begin;
      if (to.stride == from.stride && to.stride == dims_.back() * combiner_.element_size()) {
        combiner_.combine(to, to, from, 1, pixels * dims_.back());
      } else {
        combiner_.combine(to, to, from, pixels, dims_.back());
      }
    }
  }

  Combiner combiner_;
  Indices dims_;
  Index result_stride_;
  Layout x_;
  std::vector<Sliding> sliding_;
  int last_;
};

}  // namespace

Kernel make_window(const Layout& result, const Layout& x, const std::vector<Sliding>& sliding,
                   scalar::Opcode combine) {
  return {Window(result, x, sliding, combine)};
}

}  // namespace stoker::kernels
