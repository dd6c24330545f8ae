#include <algorithm>
#include <memory>

#include "cpu/depthwise.h"
#include "cpu/gemm.h"
#include "cpu/kernels.h"
#include "cpu/onednn.h"
#include "cpu/winograd.h"

namespace stoker::kernels {
namespace {

// A segment with fewer elements would cost more to find than to multiply.
constexpr Index least_depth = 16;

/// Finds the taps of output pixels in x, one line of the last spatial axis at a time. A segment is one tap's
/// channels; or, where those are few, the adjacent taps along that axis.
class TapLocator {
 public:
  TapLocator(const Layout& result, Layout x, std::vector<Sliding> sliding, Index groups)
      : dims_(result.dims), x_(std::move(x)), sliding_(std::move(sliding)), last_(x_.rank() - 2) {
    const Sliding& along = sliding_.back();
    pixel_bytes_ = x_.dims.back() * x_.element_size();
    joins_taps_ = groups == 1 && along.size > 1 && x_.dims.back() < least_depth && along.dilation == 1 &&
                  x_.strides[last_] == pixel_bytes_;
    zeros_ = std::make_shared<std::byte[]>(pixel_bytes_ * joined_taps());
    for (Index tap = 0; tap < along.size; ++tap) {
      reached_.emplace_back(tap * along.dilation - along.before, along.stride, dims_[last_], x_.dims[last_]);
    }
  }

  const std::byte* zeros() const { return zeros_.get(); }
  Index joined_taps() const { return joins_taps_ ? sliding_.back().size : 1; }

  void operator()(const std::byte** starts, std::byte* memory, std::byte* x, Index row, Index rows) const {
    const Index width = dims_[last_];
    const Index image_lines = product(std::span(dims_).subspan(1, last_ - 1));
    for (Index done = 0; done < rows;) {
      const Index first = (row + done) % width;
      Line line{starts + done, rows, memory, first, std::min(width, first + rows - done)};
      const Index position = (row + done) / width;
      visit(line, x + position / image_lines * x_.strides[0], 1, position % image_lines, image_lines);
      memory = line.memory;
      done += line.end - line.begin;
    }
  }

 private:
  /// Some pixels of one line of the result, and where the starts of their next segment go.
  struct Line {
    const std::byte** starts;
    Index segment_stride;
    std::byte* memory;
    Index begin, end;
  };

  // `x` is null within the padding. The line is at `position` among the `lines` that the axes from `axis` on
  // span.
  void visit(Line& line, const std::byte* x, int axis, Index position, Index lines) const {
    if (axis == last_) return joins_taps_ ? add_joined_taps(line, x) : add_taps(line, x);
    const Sliding& sliding = sliding_[axis - 1];
    lines /= dims_[axis];
    const Index start = position / lines * sliding.stride - sliding.before;
    position %= lines;
    for (Index tap = 0; tap < sliding.size; ++tap) {
      const Index at = start + tap * sliding.dilation;
      const bool is_within = x != nullptr && at >= 0 && at < x_.dims[axis];
      visit(line, is_within ? x + at * x_.strides[axis] : nullptr, axis + 1, position, lines);
    }
  }

  const std::byte* tap_at(const std::byte* x, Index pixel, Index tap) const {
    const Sliding& along = sliding_.back();
    return x + (pixel * along.stride + tap * along.dilation - along.before) * x_.strides[last_];
  }

  // Adds a segment that starts at `tap`. The pixels outside `begin` to `end` get theirs from
  // `outside(pixel)`.
  template <class Outside>
  void add_segment(Line& line, const std::byte* x, Index tap, Index begin, Index end,
                   const Outside& outside) const {
    begin = x == nullptr ? line.end : std::clamp(begin, line.begin, line.end);
    end = std::clamp(end, begin, line.end);
    const std::byte** to = line.starts;
    for (Index pixel = line.begin; pixel < begin; ++pixel) *to++ = outside(pixel);
    if (begin < end) {
      const std::byte* first = tap_at(x, begin, tap);
      const Index step = sliding_.back().stride * x_.strides[last_];
#pragma omp simd
      for (Index i = 0; i < end - begin; ++i) to[i] = first + i * step;
      to += end - begin;
    }
    for (Index pixel = end; pixel < line.end; ++pixel) *to++ = outside(pixel);
    line.starts += line.segment_stride;
  }

  void add_taps(Line& line, const std::byte* x) const {
    for (Index tap = 0; tap < std::ssize(reached_); ++tap) {
      add_segment(line, x, tap, reached_[tap].begin, reached_[tap].end, [&](Index) { return zeros(); });
    }
  }

  void add_joined_taps(Line& line, const std::byte* x) const {
    add_segment(line, x, 0, reached_.front().begin, reached_.back().end, [&](Index pixel) {
      if (x == nullptr) return zeros();
      const std::byte* start = line.memory;
      for (Index tap = 0; tap < std::ssize(reached_); ++tap, line.memory += pixel_bytes_) {
        const bool is_within = pixel >= reached_[tap].begin && pixel < reached_[tap].end;
        std::copy_n(is_within ? tap_at(x, pixel, tap) : zeros(), pixel_bytes_, line.memory);
      }
      return start;
    });
  }

  Indices dims_;
  Layout x_;
  std::vector<Sliding> sliding_;
  int last_;
  Index pixel_bytes_;
  bool joins_taps_;
  std::shared_ptr<std::byte[]> zeros_;
  /// For each tap on the last axis, the output pixels for which it lies within x.
  std::vector<Within> reached_;
};

Kernel choose_conv(const Contraction& contraction, const std::vector<Sliding>& sliding, Index groups) {
  if (std::optional<Kernel> kernel = make_depthwise(contraction, sliding, groups)) return *kernel;
  if (has_bf16_matrix_unit()) {
    if (std::optional<Kernel> kernel = make_bf16_conv(contraction, sliding, groups)) return *kernel;
  }
  if (const Index side = choose_winograd_side(contraction, sliding, groups); side > 1)
    return make_winograd(contraction, sliding, side);

  const Layout& weights = contraction.weights;
  const Index size = contraction.x.element_size();
  const Index taps = product(std::span(weights.dims).subspan(1, sliding.size()));
  const Index depth = taps * weights.dims.back();
  const TapLocator locator(contraction.result, contraction.x, sliding, groups);
  return make_gemm(
      contraction,
      {.locate = locator,
       .padding = locator.zeros(),
       .row_bytes = locator.joined_taps() > 1 ? depth * size : 0,
       .segments = taps / locator.joined_taps(),
       .depth = weights.dims.back() * locator.joined_taps(),
       .step = size,
       .weights = {weights.type, {depth, weights.dims[0]}, {weights.element_size(), weights.strides[0]}},
       .groups = groups});
}

// The pixels of x that whole lines of an image convolution read. The lines may span several images.
Rows pixels_read(const Indices& result, const Indices& x, const Sliding& down, Rows rows) {
  const auto line_start = [&](Index line, Index offset) {
    const Index y = line % result[1] * down.stride - down.before + offset;
    return (line / result[1] * x[1] + std::clamp<Index>(y, 0, x[1])) * x[2];
  };
  return {line_start(rows.begin / result[2], 0),
          line_start(rows.end / result[2] - 1, (down.size - 1) * down.dilation + 1)};
}

}  // namespace

Kernel make_conv(const Contraction& contraction, const std::vector<Sliding>& sliding, Index groups) {
  Kernel kernel = choose_conv(contraction, sliding, groups);
  if (sliding.size() != 2) kernel.banded.reset();
  if (kernel.banded) {
    kernel.banded->reads =
        std::bind_front(pixels_read, contraction.result.dims, contraction.x.dims, sliding[0]);
    kernel.banded->line_rows = contraction.result.dims[2];
  }
  return kernel;
}

}  // namespace stoker::kernels
