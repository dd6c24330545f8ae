#include "cpu/winograd.h"

#include <algorithm>
#include <array>

#include "cpu/blocking.h"
#include "cpu/epilogue.h"
#include "cpu/memory.h"
#include "cpu/packed_weights.h"
#include "cpu/panels.h"
#include "cpu/winograd_filters.h"

namespace stoker::kernels {
namespace {

constexpr Index size = sizeof(float);
constexpr Index least_channels = 16;
// With a stride, wider layers gain too little for the memory that their transformed filters take.
constexpr Index most_strided_filters = 256 * 512;
// The squares of one block, at the most and at the least. Between them, as many as have room for their
// transforms in the second cache.
constexpr Index most_squares = 54;
constexpr Index least_squares = 18;
constexpr Index cached_bytes = 640 << 10;
// Images of this size are unlikely to be in any cache.
constexpr Index streamed_bytes = 6 << 20;

/// A convolution of images, or of volumes as stacks of images. The channels of all the slices that a filter
/// covers then count as those of one image.
struct Stacks {
  Stacks(const Contraction& contraction, const std::vector<Sliding>& sliding)
      : x(contraction.x), result(contraction.result.dims), stride(sliding.back().stride) {
    if (sliding.size() == 3) {
      through = sliding.front();
      slices = result[1];
      result[0] *= slices;
      result.erase(result.begin() + 1);
    } else {
      x.dims.insert(x.dims.begin() + 1, 1);
      x.strides.insert(x.strides.begin() + 1, 0);
    }
  }

  Index channels() const { return through.size * x.dims.back(); }

  /// [stacks, slices, height, width, channels].
  Layout x;
  /// [images, height, width, channels], with this many images from each stack.
  Indices result;
  /// Down and across an image.
  Index stride;
  Index slices = 1;
  Sliding through{1, 1, 1, 0};
};

class Winograd {
 public:
  Winograd(const Contraction& contraction, const std::vector<Sliding>& sliding, Index m)
      : m_(m),
        stacks_(contraction, sliding),
        meetings_(list_meetings(m, stacks_.stride)),
        top_(sliding.end()[-2].before),
        left_(sliding.back().before),
        down_(ceil_div(stacks_.result[1], m)),
        across_(ceil_div(stacks_.result[2], m)),
        transforms_(winograd_transforms(m, stacks_.stride)),
        panels_(multiplier_, DataType::fp32, (m + 2) * (m + 2) * stacks_.channels(), stacks_.result[3]),
        epilogue_(contraction.result, contraction.epilogue, true),
        streams_(panels_.bytes() <= cached_bytes &&
                 (product(stacks_.result) + stacks_.x.elements()) * size > streamed_bytes),
        input_bytes_(stacks_.through.size * round_up(stacks_.x.dims[4], multiplier_.lanes) * size),
        product_bytes_(multiplier_.lanes * multiplier_.panel_vectors * size),
        blocking_(1, stacks_.result[0] * down_ * across_, panels_.size(), block_squares(),
                  contraction.threads.count),
        weights_(contraction.packed->get(FilterForm{m, stacks_.stride}, panels_.bytes(),
                                         [&](std::byte* to) { pack(to, contraction); })) {}

  Index thread_bytes() const {
    return positions() * (plane_bytes(input_bytes_) + plane_bytes(product_bytes_));
  }

  void operator()(const Call& call) const {
    blocking_.for_each(call, product(stacks_.result) * stacks_.channels(),
                       [&](const Blocking::Block& block, std::byte* memory) {
                         const Tile inputs{memory, plane_bytes(input_bytes_)};
                         const Tile products{inputs.row<std::byte>(positions()), plane_bytes(product_bytes_)};
                         if (!block.is_resumed) transform_inputs(inputs, call.operands[0], block);
                         for (Index panel = block.first_panel; panel < block.end_panel; ++panel) {
                           multiply(products, inputs, panels_[panel], block.rows,
                                    next_lines(call, block, panel));
                           transform_outputs(call, products, block, panels_[panel]);
                         }
                       });
  }

 private:
  struct FilterForm {
    Index m, stride;
    bool operator==(const FilterForm&) const = default;
  };

  /// The first pixel of a square of the result.
  struct Corner {
    Index image, y, x;
  };

  Index positions() const { return std::ssize(meetings_); }

  Corner corner_of(Index square) const {
    return {square / across_ / down_, square / across_ % down_ * m_, square % across_ * m_};
  }

  // Large weights do not stay in cache, so tall blocks matter more than cached transforms.
  Index block_squares() const {
    const Index fitting = cached_bytes / (positions() * (input_bytes_ + product_bytes_));
    return panels_.bytes() > 4 * cached_bytes ? most_squares
                                              : std::clamp(fitting, least_squares, most_squares);
  }

  // The extra line keeps the planes out of each other's cache sets.
  Index plane_bytes(Index square_bytes) const {
    return round_up(blocking_.most_rows() * square_bytes, 2 * cache_line) + Index{cache_line};
  }

  void pack(std::byte* to, const Contraction& contraction) const {
    const Layout& weights = contraction.weights;
    const Panels plain(multiplier_, DataType::fp32, filter_taps * stacks_.channels(), stacks_.result[3]);
    const AlignedBytes packed = allocate_aligned(plain.bytes(), cache_line);
    parallel_for(contraction.threads, plain.size(), panels_.bytes(), [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) {
        plain.pack(packed.get(), i,
                   {contraction.constant_weights, weights.element_size(), weights.strides[0]}, weights.type);
        const Index count = stacks_.x.dims[4] * plain[i].row_bytes / size;
        for (Index slice = 0; slice < stacks_.through.size; ++slice) {
          transform_filters(as<float>(to + panels_[i].offset) + slice * count, stacks_.through.size * count,
                            as<float>(packed.get() + plain[i].offset) + slice * filter_taps * count, count,
                            m_, stacks_.stride);
        }
      }
    });
  }

  // A slice's last vector may run over into the next one's channels, which then cover it.
  void transform_inputs(Tile inputs, std::byte* data, const Blocking::Block& block) const {
    const auto& [type, dims, strides] = stacks_.x;
    const Sliding& through = stacks_.through;
    for (Index i = 0; i < block.rows; ++i) {
      const auto [image, y, x] = corner_of(block.row + i);
      for (Index tap = 0; tap < through.size; ++tap) {
        const Index slice = image % stacks_.slices * through.stride + tap * through.dilation - through.before;
        const Matrix pixels{data + image / stacks_.slices * strides[0] + slice * strides[1], strides[2],
                            strides[3]};
        const Index top = y * stacks_.stride - top_, left = x * stacks_.stride - left_;
        transforms_.input({inputs.data + i * input_bytes_ + tap * dims[4] * size, inputs.stride},
                          pixels.from(top, left),
                          {-top, slice >= 0 && slice < dims[1] ? dims[2] : 0, -left, dims[3]}, dims[4]);
      }
    }
  }

  // One panel's share of the lines of x and of the result that start in the next block.
  std::array<Ahead, 2> next_lines(const Call& call, const Blocking::Block& block, Index panel) const {
    if (!streams_) return {};
    const Corner first = corner_of(round_up(block.row + block.rows, across_));
    const Corner end = corner_of(round_up(block.row + 2 * block.rows, across_));
    const auto lines = [&](const std::byte* data, Index height, Index line_bytes, Index stride = 1) {
      const Index begin = first.image * height + first.y * stride;
      const Index count = end.image * height + end.y * stride - begin;
      return Ahead::halves(data + begin * line_bytes, count * line_bytes)
          .part(panel - block.first_panel, block.end_panel - block.first_panel);
    };
    // The squares above have already read the first line of x.
    return {lines(call.operands[0] + stacks_.x.strides[2], stacks_.x.dims[2], stacks_.x.strides[2],
                  stacks_.stride),
            lines(call.result, stacks_.result[1], stacks_.result[2] * epilogue_.output(call).tile.stride)};
  }

  void multiply(Tile products, Tile inputs, const Panels::Panel& panel, Index squares,
                const std::array<Ahead, 2>& ahead) const {
    std::array<const std::byte*, most_squares> starts;  // NOLINT(*-member-init)
    for (Index i = 0; i < squares; ++i) starts[i] = inputs.data + i * input_bytes_;
    const Index b_bytes = stacks_.channels() * panel.row_bytes;
    for (Index i = 0; i < positions(); ++i) {
      const auto [plane, position] = meetings_[i];
      const std::byte* b = weights_ + panel.offset + plane * b_bytes;
      multiplier_.multiply({.a = starts.data(),
                            .a_offset = position * inputs.stride,
                            .a_step = size,
                            .segments = 1,
                            .depth = stacks_.channels(),
                            .b = b,
                            .output = {{products.row<std::byte>(position), product_bytes_}},
                            .region = {0, squares, 0, panel.row_bytes / size},
                            .ahead = streams_ ? ahead[i % 2].part(i / 2, ceil_div(positions(), 2))
                                              : Ahead::after(b, b_bytes)});
    }
  }

  // Goes by runs of squares that lie side by side.
  void transform_outputs(const Call& call, Tile products, const Blocking::Block& block,
                         const Panels::Panel& panel) const {
    const Output output = epilogue_.output(call);
    const Index width = stacks_.result[2];
    for (Index done = 0; done < block.rows;) {
      const auto [image, y, x] = corner_of(block.row + done);
      const Index row = (image * stacks_.result[1] + y) * width + x;
      const Index lines = std::min(m_, stacks_.result[1] - y);
      const Index pixels = std::min((block.rows - done) * m_, width - x);
      const auto prefetch = [&](Index first) {
        for (Index line = 0; line < lines; ++line) {
          for (Index pixel = first; pixel < std::min(first + m_, pixels); ++pixel)
            prefetch_for_writing(output.tile.row<float>(row + line * width + pixel) + panel.column,
                                 panel.columns);
        }
      };
      prefetch(0);
      for (Index pixel = 0; pixel < pixels; pixel += m_, ++done) {
        prefetch(pixel + m_);
        transforms_.output(output, {products.data + done * product_bytes_, products.stride},
                           {row + pixel, pixels - pixel, panel.column, panel.columns}, lines, width);
      }
      for (Index line = 0; line < lines; ++line)
        epilogue_.run(call, {row + line * width, pixels, panel.column, panel.columns});
    }
  }

  Multiplier multiplier_ = vector_multiplier();
  Index m_;
  Stacks stacks_;
  std::vector<Meeting> meetings_;
  /// The padding.
  Index top_, left_;
  /// The squares of one image.
  Index down_, across_;
  WinogradTransforms transforms_;
  Panels panels_;
  Epilogue epilogue_;
  /// Whether x and the result are fetched ahead, rather than the weights.
  bool streams_;
  /// What one square takes at one position, before and after the product.
  Index input_bytes_, product_bytes_;
  Blocking blocking_;
  const std::byte* weights_;
};

// In multiplications. An m of 1 stands for the direct method.
double cost_of(const Stacks& stacks, Index m, const Contraction& contraction) {
  // What it costs to fetch a weight: memory keeps up better with few and narrow multipliers.
  const double fetch = vector_multiplier().lanes * contraction.threads.count <= 16 ? 14 : 28;
  // And to transform one channel at one position.
  constexpr double transform = 20;
  // With a stride there are so many positions that they outgrow the second cache.
  const double slowness = stacks.stride == 1 ? 1 : 1.2;
  const Indices& dims = stacks.result;
  const auto squares = static_cast<double>(dims[0] * ceil_div(dims[1], m) * ceil_div(dims[2], m));
  const auto inputs = static_cast<double>(stacks.channels());
  const auto outputs = static_cast<double>(dims[3]);
  const auto positions =
      static_cast<double>(winograd_span(m, stacks.stride) * winograd_span(m, stacks.stride));
  const auto planes = static_cast<double>((m + 2) * (m + 2));
  const double products = std::max(positions * squares, planes * fetch) * inputs * outputs;
  if (m > 1) return slowness * (products + positions * squares * transform * (inputs + outputs));
  // Transforms would magnify bf16's rounding, so only the direct method gains from it.
  return contraction.allow_bf16 && bf16_multiplier() ? products / 2 : products;
}

}  // namespace

Index choose_winograd_side(const Contraction& contraction, const std::vector<Sliding>& sliding,
                           Index groups) {
  const auto is_plain = [&](const Sliding& axis) {
    return axis.size == 3 && axis.stride <= 2 && axis.stride == sliding.back().stride && axis.dilation == 1;
  };
  if (contraction.x.type != DataType::fp32 || contraction.packed == nullptr || contraction.has_byte_factors ||
      groups != 1 || sliding.size() < 2 || sliding.size() > 3 ||
      !std::ranges::all_of(std::span(sliding).last(2), is_plain) ||
      contraction.x.dims.back() < least_channels) {
    return 1;
  }
  const Stacks stacks(contraction, sliding);
  if (stacks.stride > 1 && stacks.channels() * stacks.result.back() > most_strided_filters) return 1;
  return std::ranges::min({1, 2, 4}, {}, [&](Index side) { return cost_of(stacks, side, contraction); });
}

Kernel make_winograd(const Contraction& contraction, const std::vector<Sliding>& sliding, Index m) {
  const Winograd winograd(contraction, sliding, m);
  return Kernel{.run = winograd, .thread_bytes = winograd.thread_bytes()};
}

}  // namespace stoker::kernels
