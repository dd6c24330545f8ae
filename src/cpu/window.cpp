#include <algorithm>

#include "cpu/combiner.h"
#include "cpu/copy.h"
#include "cpu/kernels.h"

namespace stoker::kernels {
namespace {

// Where the result's pixels start this close together in x, it is faster to compute those between them too,
// in whole vectors.
constexpr Index close_elements = 15;

/// Works on one line of the result at a time: all the positions on the last sliding axis. The lines of x that
/// it covers are combined first, so a square window costs two rows of taps.
class Window {
 public:
  Window(const Layout& result, Layout x, std::vector<Sliding> sliding, scalar::Opcode combine)
      : combiner_(combine, x.type),
        dims_(result.dims),
        result_stride_(result.row_stride().value_or(0)),
        x_(std::move(x)),
        sliding_(std::move(sliding)),
        last_(static_cast<int>(sliding_.size()) - 1),
        pixel_bytes_(dims_.back() * x_.element_size()) {
    if (x_.type == DataType::fp32 && dims_.back() <= close_elements / sliding_.back().stride)
      std::swap(spacing_, sliding_.back().stride);
    const auto spans_lines = [](const Sliding& axis) { return axis.size > 1; };
    if (x_.elements() > 0 && std::ranges::any_of(std::span(sliding_).first(last_), spans_lines))
      combined_pixels_ = x_.dims[last_];
    pixels_ = (dims_[last_] - 1) * spacing_ + 1;
  }

  Index thread_bytes() const { return (combined_pixels_ + (spacing_ > 1 ? pixels_ : 0)) * pixel_bytes_; }

  void operator()(const Call& call) const {
    const Index lines = product(std::span(dims_).first(last_));
    parallel_for(call.threads, lines, 4 * product(dims_), [&](Index begin, Index end, int thread) {
      const Tile memory{call.memory_of(thread), pixel_bytes_};
      for (Index line = begin; line < end; ++line) {
        const Tile to{call.result + line * dims_[last_] * result_stride_, result_stride_};
        const Tile computed = spacing_ > 1 ? memory.from(combined_pixels_) : to;
        slide(computed, add_lines({}, memory, call.operands[0], last_ - 1, line));
        if (spacing_ == 1) continue;
        const Index size = x_.element_size();
        copy({to.data, to.stride, size}, {computed.data, spacing_ * pixel_bytes_, size}, dims_[last_],
             dims_.back(), size);
      }
    });
  }

 private:
  void combine(Tile to, Tile a, Tile b, Index pixels) const {
    const bool is_dense = to.stride == pixel_bytes_ && a.stride == pixel_bytes_ && b.stride == pixel_bytes_;
    combiner_.combine(to, a, b, is_dense ? 1 : pixels, is_dense ? pixels * dims_.back() : dims_.back());
  }

  // Gives the combination of `so_far`, whose data is null before the first line, with some lines of x.
  // `position` is that of the result's line on the axes up to `axis`.
  Tile add_lines(Tile so_far, Tile memory, std::byte* x, int axis, Index position) const {
    if (axis < 0) {
      const Tile line{x, x_.strides[last_]};
      if (so_far.data == nullptr) return line;
      combine(memory, so_far, line, x_.dims[last_]);
      return memory;
    }
    const Sliding& sliding = sliding_[axis];
    const Index start = position % dims_[axis] * sliding.stride - sliding.before;
    const Within taps(start, sliding.dilation, sliding.size, x_.dims[axis]);
    for (Index tap = taps.begin; tap < taps.end; ++tap) {
      so_far = add_lines(so_far, memory, x + (start + tap * sliding.dilation) * x_.strides[axis], axis - 1,
                         position / dims_[axis]);
    }
    return so_far;
  }

  void slide(Tile to, Tile line) const {
    if (to.stride == pixel_bytes_) {
      combiner_.clear(to.data, pixels_ * dims_.back());
    } else {
      for (Index i = 0; i < pixels_; ++i) combiner_.clear(to.row<std::byte>(i), dims_.back());
    }
    const Sliding& sliding = sliding_[last_];
    for (Index tap = 0; tap < sliding.size && line.data != nullptr; ++tap) {
      const Index start = tap * sliding.dilation - sliding.before;
      const auto [begin, end] = Within(start, sliding.stride, pixels_, x_.dims[last_]);
      if (begin >= end) continue;
      const Tile from{line.row<std::byte>(start + begin * sliding.stride), sliding.stride * line.stride};
      combine(to.from(begin), to.from(begin), from, end - begin);
    }
  }

  Combiner combiner_;
  Indices dims_;
  Index result_stride_;
  Layout x_;
  std::vector<Sliding> sliding_;
  int last_;
  Index pixel_bytes_, combined_pixels_ = 0;
  /// The pixels that are computed for a line, and how far apart the result's are among them.
  Index pixels_ = 0, spacing_ = 1;
};

}  // namespace

Kernel make_window(const Layout& result, const Layout& x, const std::vector<Sliding>& sliding,
                   scalar::Opcode combine) {
  const Window window(result, x, sliding, combine);
  return {.run = window, .thread_bytes = window.thread_bytes()};
}

}  // namespace stoker::kernels
