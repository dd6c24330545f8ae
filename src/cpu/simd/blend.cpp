#include "cpu/blend.h"

#include <algorithm>

#include "base/integer.h"
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/blend.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

// A count of 0 stands for any, and the others let the taps stay in registers.
template <int known_count>
HWY_FLATTEN bool blend_rows(Tile result, std::span<const Tap> taps, Index rows, Index columns) {
  const Index count = known_count > 0 ? known_count : std::ssize(taps);
  const float* sources[most_taps] = {};
  float weights[most_taps] = {};
  for (Index row = 0; row < rows; ++row) {
    STOKER_UNROLLED for (Index i = 0; i < count; ++i) {
      const Tap& tap = taps[i];
      const Index position = tap.picker.position(tap.indices.at(row, 0));
      if (position < 0) return false;
      sources[i] = as<float>(tap.table.at(row, 0) + position * tap.picker.stride);
      weights[i] = *as<float>(tap.weights.at(row, 0));
    }
    for_each_vector(columns, [&](Index start, Index size) HWY_ATTR {
      Vector sum = load(sources[0] + start, size) * splat(weights[0]);
      STOKER_UNROLLED for (Index i = 1; i < count; ++i) sum =
          hn::MulAdd(load(sources[i] + start, size), splat(weights[i]), sum);
      store(sum, result.row<float>(row) + start, size);
    });
  }
  return true;
}

bool blend_any_rows(Tile result, std::span<const Tap> taps, Index rows, Index columns) {
  const Blend blend = taps.size() == 2 ? blend_rows<2> : taps.size() == 4 ? blend_rows<4> : blend_rows<0>;
  return blend(result, taps, rows, columns);
}

/// What some columns pick from any row of a table. Each vector of them is permuted out of a few adjacent
/// vectors, if they lie that close, since a gather instruction takes several cycles for each element.
class Picks {
 public:
  static constexpr Index most_columns = 256;

  /// Gives false at an index out of range.
  HWY_INLINE bool find(const Tap& tap, Index first, Index columns) {
    columns_ = columns;
    windows_ = 1;
    for (Index column = 0; column < round_up(columns, lanes); ++column) {
      // Spare lanes repeat the last column.
      const Index position = tap.picker.position(tap.indices.at(0, first + std::min(column, columns - 1)));
      if (position < 0) return false;
      positions_[column] = static_cast<std::int32_t>(position);
    }
    for (Index column = 0; column < columns; column += lanes) {
      const Ints positions = hn::Load(ints, positions_ + column);
      starts_[column / lanes] = hn::GetLane(hn::MinOfLanes(ints, positions));
      windows_ = std::max(
          windows_, (hn::GetLane(hn::MaxOfLanes(ints, positions)) - starts_[column / lanes]) / lanes + 1);
    }
    last_start_ = tap.picker.count - windows_ * lanes;
    return true;
  }

  /// Calls `use(picked, start, size)` on each vector.
  template <class Use>
  HWY_INLINE void for_each(const float* row, const Use& use) const {
    constexpr Index most_windows = 6;
    const bool is_close = windows_ <= most_windows && last_start_ >= 0;
    for_each_vector(columns_,
                    [&, windows = windows_, last_start = last_start_](Index column, Index size) HWY_ATTR {
                      const Ints positions = hn::Load(ints, positions_ + column);
                      if (!is_close) return use(hn::GatherIndex(floats, row, positions), column, size);
                      const Index start = std::min(starts_[column / lanes], last_start);
                      const Ints within = positions - hn::Set(ints, start);
                      const auto order = hn::IndicesFromVec(floats, within & hn::Set(ints, lanes - 1));
                      Vector picked = hn::TableLookupLanes(load(row + start), order);
                      for (Index i = lanes; i < windows * lanes; i += lanes) {
                        picked = hn::IfThenElse(hn::RebindMask(floats, within < hn::Set(ints, i)), picked,
                                                hn::TableLookupLanes(load(row + start + i), order));
                      }
                      use(picked, column, size);
                    });
  }

 private:
  alignas(cache_line) std::int32_t positions_[most_columns];
  Index starts_[most_columns / lanes];
  Index columns_, windows_, last_start_;
};

template <bool is_weighted>
HWY_FLATTEN bool blend_columns(Tile result, std::span<const Tap> taps, Index rows, Index columns) {
  Picks picks[most_taps];
  for (Index first = 0; first < columns; first += Picks::most_columns) {
    for (std::size_t i = 0; i < taps.size(); ++i) {
      if (!picks[i].find(taps[i], first, std::min(Picks::most_columns, columns - first))) return false;
    }
    for (Index row = 0; row < rows; ++row) {
      float* to = result.row<float>(row) + first;
      for (std::size_t i = 0; i < taps.size(); ++i) {
        const float* weights = is_weighted ? as<float>(taps[i].weights.at(row, first)) : nullptr;
        picks[i].for_each(as<float>(taps[i].table.at(row, 0)),
                          [&](Vector picked, Index start, Index size) HWY_ATTR {
                            if constexpr (is_weighted)
                              picked = hn::MulAdd(picked, load(weights + start, size),
                                                  i == 0 ? splat(-0.0F) : load(to + start, size));
                            store(picked, to + start, size);
                          });
      }
    }
  }
  return true;
}

}  // namespace

Blends blends() { return {blend_any_rows, blend_columns<true>, blend_columns<false>}; }

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(blends);

Blends blends() { return HWY_DYNAMIC_DISPATCH(blends)(); }

}  // namespace stoker::kernels
#endif
