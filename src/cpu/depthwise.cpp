#include "cpu/depthwise.h"

#include <memory>

#include "cpu/epilogue.h"
#include "cpu/memory.h"
#include "cpu/packed_weights.h"
#include "cpu/panels.h"

namespace stoker::kernels {
namespace {

using Strip = DepthwiseLine::Strip;

Multiplier one_vector_wide() {
  Multiplier multiplier = vector_multiplier();
  multiplier.panel_vectors = 1;
  return multiplier;
}

class Depthwise {
 public:
  Depthwise(const Contraction& contraction, std::vector<Sliding> sliding)
      : dims_(contraction.result.dims),
        x_(contraction.x),
        weights_(contraction.weights),
        sliding_(std::move(sliding)),
        last_(x_.rank() - 2),
        group_size_(weights_.dims.back()),
        taps_(weights_.elements() / dims_.back() / group_size_),
        panels_(one_vector_wide(), DataType::fp32, taps_ * group_size_, dims_.back()),
        epilogue_(contraction.result, contraction.epilogue, true) {
    choose_strips();
    if (contraction.packed == nullptr) return;
    constant_weights_ = contraction.packed->get(
        Form::panels, panels_.bytes(), [&](std::byte* to) { pack(to, contraction.constant_weights); });
  }

  Index shared_bytes() const { return constant_weights_ == nullptr ? panels_.bytes() : 0; }
  Index thread_bytes() const { return taps_ * Index{sizeof(Strip)}; }

  void run(const Call& call) const {
    if (constant_weights_ == nullptr) pack(call.shared_memory, call.operands[1]);
    const Index lines = product(std::span(dims_).first(last_));
    const Index channels = dims_.back();
    const Index work = product(dims_) * (1 + taps_ / 4);
    if (lines * dims_[last_] * 4 >= channels) {
      return parallel_for(call.threads, lines, work, [&](Index begin, Index end, int thread) {
        run_lines(call, {begin, end - begin, 0, channels}, thread);
      });
    }
    // The layer before has probably shared out so few pixels by channel too.
    parallel_for(call.threads, panels_.size(), work, [&](Index begin, Index end, int thread) {
      const Index first = panels_[begin].column;
      run_lines(call, {0, lines, first, panels_[end - 1].column + panels_[end - 1].columns - first}, thread);
    });
  }

  void run_rows(const Call& call, Rows rows) const {
    run_lines(call, {rows.begin / dims_[last_], (rows.end - rows.begin) / dims_[last_], 0, dims_.back()}, 0);
  }

 private:
  // The rows of `lines` are whole lines.
  void run_lines(const Call& call, const Region& lines, int thread) const {
    auto* strips = as<Strip>(call.memory_of(thread));
    DepthwiseLine line{
        .x = call.operands[0],
        .step = step_,
        .weights = as<float>(constant_weights_ != nullptr ? constant_weights_ : call.shared_memory),
        .taps = taps_,
        .group_size = group_size_,
        .output = epilogue_.output(call)};
    for (Index position = lines.row; position < lines.row + lines.rows; ++position) {
      line.strips = {strips, add_strips(strips, last_ - 1, position, 0, 0, sliding_.back().size)};
      line.region = {position * dims_[last_], dims_[last_], lines.column, lines.columns};
      routine_(line);
      epilogue_.run(call, line.region);
    }
  }

  // The taps along the last axis are one strip if a routine takes them together, and otherwise one each.
  void choose_strips() {
    const Sliding& along = sliding_.back();
    const Index stride = x_.strides[last_];
    routine_ = along.dilation == 1 ? find_depthwise_routine(along.size, along.stride, group_size_) : nullptr;
    if (routine_ != nullptr) {
      step_ = stride;
      line_strips_.push_back({-along.before * stride, along.before, along.before + x_.dims[last_], 0});
      return;
    }
    routine_ = find_depthwise_routine(1, 1, group_size_);
    step_ = along.stride * stride;
    for (Index tap = 0; tap < along.size; ++tap) {
      const Index start = tap * along.dilation - along.before;
      const Within pixels(start, along.stride, dims_[last_], x_.dims[last_]);
      line_strips_.push_back({start * stride, pixels.begin, pixels.end, tap});
    }
  }

  void pack(std::byte* to, std::byte* weights) const {
    const Matrix source{weights, weights_.element_size(), weights_.strides[0]};
    for (Index panel = 0; panel < panels_.size(); ++panel) panels_.pack(to, panel, source, weights_.type);
  }

  // Adds a strip for each tap that lies within x, and gives their end. `position` is the line's on the axes
  // up to `axis`, on which one tap is `tap_stride` from the next.
  Strip* add_strips(Strip* to, int axis, Index position, Index offset, Index first_tap,
                    Index tap_stride) const {
    if (axis == 0) {
      offset += position * x_.strides[0];
      for (const Strip& strip : line_strips_)
        *to++ = {strip.offset + offset, strip.begin, strip.end, strip.first_tap + first_tap};
      return to;
    }
    const Sliding& sliding = sliding_[axis - 1];
    const Index start = position % dims_[axis] * sliding.stride - sliding.before;
    const Within taps(start, sliding.dilation, sliding.size, x_.dims[axis]);
    for (Index tap = taps.begin; tap < taps.end; ++tap) {
      to = add_strips(to, axis - 1, position / dims_[axis],
                      offset + (start + tap * sliding.dilation) * x_.strides[axis],
                      first_tap + tap * tap_stride, tap_stride * sliding.size);
    }
    return to;
  }

  Indices dims_;
  Layout x_, weights_;
  std::vector<Sliding> sliding_;
  int last_;
  Index group_size_, taps_;
  Panels panels_;
  Epilogue epilogue_;
  DepthwiseRoutine routine_ = nullptr;
  Index step_ = 0;
  /// The strips within one line of x.
  std::vector<Strip> line_strips_;
  const std::byte* constant_weights_ = nullptr;
};

}  // namespace

std::optional<Kernel> make_depthwise(const Contraction& contraction, const std::vector<Sliding>& sliding,
                                     Index groups) {
  const Layout& x = contraction.x;
  const Index lanes = vector_multiplier().lanes;
  const Index group_size = x.dims.back() / groups;
  if (x.type != DataType::fp32 || groups == 1 || x.dims.back() != contraction.result.dims.back() ||
      (group_size > 1 && (group_size >= lanes || lanes % group_size != 0))) {
    return std::nullopt;
  }
  const auto depthwise = std::make_shared<const Depthwise>(contraction, sliding);
  Kernel kernel{std::bind_front(&Depthwise::run, depthwise), depthwise->shared_bytes(),
                depthwise->thread_bytes()};
  if (contraction.packed != nullptr)
    kernel.banded = banded_by_rows(contraction.result, std::bind_front(&Depthwise::run_rows, depthwise));
  return kernel;
}

}  // namespace stoker::kernels
