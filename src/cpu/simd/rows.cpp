#include "cpu/rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/simd/targets.h"
#include "scalar/masking.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/bunch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

// Sums `term(start, count)` over a row. Short stretches are summed in fp32, and those sums in fp64.
template <class Term>
HWY_INLINE double sum_over(Index size, const Term& term) {
  constexpr Index stretch = 128 * lanes;
  double total = 0;
  for (Index i = 0; i < size;) {
    const Index end = std::min(i + stretch, size);
    Vector even = splat(0);
    Vector odd = splat(0);
    for (; i + 2 * lanes <= end; i += 2 * lanes) {
      even += term(i, lanes);
      odd += term(i + lanes, lanes);
    }
    for (; i < end; i += lanes) even += hn::IfThenElseZero(hn::FirstN(floats, end - i), term(i, end - i));
    total += sum_of_lanes(even + odd);
  }
  return total;
}

HWY_INLINE void scale_row(float* row, Index columns, double factor) {
  for_each_vector(columns, [row, scale = splat(static_cast<float>(factor))](Index i, Index count)
                               HWY_ATTR { store(load(row + i, count) * scale, row + i, count); });
}

template <bool gives_logarithm>
HWY_FLATTEN void softmax(Tile result, Tile x, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const float* from = x.row<float>(row);
    float* to = result.row<float>(row);
    Vector greatest = splat(-infinity);
    for_each_vector(columns, [&](Index i, Index count) HWY_ATTR {
      greatest = hn::Max(greatest,
                         hn::IfThenElse(hn::FirstN(floats, count), load(from + i, count), splat(-infinity)));
    });
    greatest = hn::MaxOfLanes(floats, greatest);
    const double total = sum_over(columns, [&](Index i, Index count) HWY_ATTR {
      const Vector weight = exp_of_negative(load(from + i, count) - greatest);
      if constexpr (!gives_logarithm) store(weight, to + i, count);
      return weight;
    });
    if constexpr (gives_logarithm) {
      for_each_vector(columns,
                      [&, shift = splat(static_cast<float>(std::log(total)))](Index i, Index count)
                          HWY_ATTR { store(load(from + i, count) - greatest - shift, to + i, count); });
    } else {
      scale_row(to, columns, 1 / total);
    }
  }
}

// Each pass goes over a few rows, so that one row's sum is under way while the last one's is being finished.
HWY_FLATTEN void normalize(Tile result, Tile x, Index rows, Index columns, float epsilon, bool center) {
  constexpr Index group = 8;
  const double share = 1 / static_cast<double>(columns);
  for (Index first = 0; first < rows; first += group) {
    const Index count = std::min(group, rows - first);
    std::array<float, group> means{}, scales{};
    const auto deviation = [&](Index row) HWY_ATTR {
      return [from = x.row<float>(first + row), mean = means[row]](Index i, Index size)
                 HWY_ATTR { return load(from + i, size) - splat(mean); };
    };
    for (Index row = 0; row < count && center; ++row)
      means[row] = static_cast<float>(sum_over(columns, deviation(row)) * share);
    for (Index row = 0; row < count; ++row) {
      const double squares = sum_over(
          columns, [at = deviation(row)](Index i, Index size) HWY_ATTR { return at(i, size) * at(i, size); });
      scales[row] = 1 / std::sqrt(static_cast<float>(squares * share) + epsilon);
    }
    for (Index row = 0; row < count; ++row) {
      float* to = result.row<float>(first + row);
      for_each_vector(columns, [to, at = deviation(row), scale = scales[row]](Index i, Index size)
                                   HWY_ATTR { store(at(i, size) * splat(scale), to + i, size); });
    }
  }
}

// The last vector overlaps the one before it.
HWY_FLATTEN Index find_greatest(const float* row, Index columns, float sign) {
  static_assert(lanes <= least_searched_columns);
  const auto start = [&](Index i) { return std::min(i, columns - lanes); };
  const auto at = [&](Index i) HWY_ATTR { return load(row + start(i)) * splat(sign); };
  Vector greatest = at(0);
  auto is_nan = hn::IsNaN(greatest);
  for (Index i = lanes; i < columns; i += lanes) {
    greatest = hn::Max(greatest, at(i));
    is_nan = hn::Or(is_nan, hn::IsNaN(at(i)));
  }
  const bool has_nan = !hn::AllFalse(floats, is_nan);
  greatest = hn::MaxOfLanes(floats, greatest);
  for (Index i = 0; i < columns; i += lanes) {
    const Index lane = hn::FindFirstTrue(floats, has_nan ? hn::IsNaN(at(i)) : at(i) == greatest);
    if (lane >= 0) return start(i) + lane;
  }
  // Only another thread's writes could lead here.
  return 0;
}

// Does as many groups as fit, from `first` on. Each row of a group is one stream from memory.
template <int group>
HWY_INLINE void add_groups(float* sums, const float* weights, Tile x, Index& first, Index rows,
                           Index columns) {
  for (; first + group <= rows; first += group) {
    Vector factors[group];
    STOKER_UNROLLED for (int row = 0; row < group; ++row) factors[row] = splat(weights[first + row]);
    for_each_vector(columns, [&, from = x.from(first)](Index i, Index count) HWY_ATTR {
      Vector sum = splat(0);
      STOKER_UNROLLED for (int row = 0; row < group; ++row) sum =
          hn::MulAdd(factors[row], load(from.row<float>(row) + i, count), sum);
      store(load(sums + i, count) + sum, sums + i, count);
    });
  }
}

HWY_NOINLINE HWY_FLATTEN void add_weighted(float* sums, const float* weights, Tile x, Index rows,
                                           Index columns) {
  Index first = 0;
  add_groups<8>(sums, weights, x, first, rows, columns);
  add_groups<1>(sums, weights, x, first, rows, columns);
}

HWY_INLINE Vector biased(Vector score, Vector bias) {
  return hn::IfThenElse(bias <= splat(scalar::hiding_bias), bias, score + bias);
}

// A key that is not hidden is taken to outscore those that are. Where all are hidden, they share the weight.
Index count_weighty_keys(const float* bias, Index keys) {
  Index end = keys;
  while (end > lanes && hn::AllTrue(floats, load(bias + end - lanes) <= splat(scalar::hiding_bias)))
    end -= lanes;
  while (end > 0 && bias[end - 1] <= scalar::hiding_bias) --end;
  return end > 0 ? end : keys;
}

// Each of the functions below takes one vector of columns.

HWY_INLINE void scale_and_bias(const SoftmaxStep& step, Index column) {
  const auto update = [&](const auto& add_bias) HWY_ATTR {
    for (Index key = 0; key < step.keys; ++key) {
      float* at = step.scores + key * step.width + column;
      store(add_bias(load(at) * splat(step.scale), key), at);
    }
  };
  if (step.bias.data == nullptr) return update([](Vector score, Index) HWY_ATTR { return score; });
  if (step.is_bias_uniform)
    return update([&](Vector score, Index key)
                      HWY_ATTR { return biased(score, splat(*step.bias.row<float>(key))); });
  update([&](Vector score, Index key)
             HWY_ATTR { return biased(score, load(step.bias.row<float>(key) + column)); });
}

HWY_INLINE void hide_later_keys(const SoftmaxStep& step, Index column) {
  for (Index key = std::max<Index>(step.horizon + column + 1, 0); key < step.keys; ++key) {
    float* at = step.scores + key * step.width + column;
    const Index hidden = std::min(key - step.horizon - column, lanes);
    store(hn::IfThenElse(hn::FirstN(floats, hidden), splat(-infinity), load(at)), at);
  }
}

HWY_INLINE Vector greatest_score(const SoftmaxStep& step, Index column) {
  Vector even = splat(-infinity), odd = load(step.scores + (step.keys - 1) * step.width + column);
  for (Index key = 0; key + 1 < step.keys; key += 2) {
    even = hn::Max(even, load(step.scores + key * step.width + column));
    odd = hn::Max(odd, load(step.scores + (key + 1) * step.width + column));
  }
  return hn::Max(even, odd);
}

// Replaces the scores with their weights, and gives the sum of those.
HWY_INLINE Vector weigh_scores(const SoftmaxStep& step, Index column, const auto& weigh) {
  float* at = step.scores + column;
  Vector total = splat(0);
  Index key = 0;
  for (; key + Bunch::count <= step.keys; key += Bunch::count, at += Bunch::count * step.width) {
    const Bunch weights = weigh(load_bunch(at, step.width));
    store_bunch(weights, at, step.width);
    total += (weights.at[0] + weights.at[1]) + (weights.at[2] + weights.at[3]);
  }
  for (; key < step.keys; ++key, at += step.width) {
    const Vector weight = weigh(load(at));
    store(weight, at);
    total += weight;
  }
  return total;
}

HWY_FLATTEN void advance_softmax(const SoftmaxStep& shared) {
  // A copy cannot be changed by the stores below, so it stays in registers.
  const SoftmaxStep step = shared;
  // Such a scale keeps the order of the scores and cannot overflow, so it can wait for the exponent.
  const bool defers_scale = step.bias.data == nullptr && step.scale > 0 && step.scale <= 1;
  const Vector factor = splat(std::numbers::log2e_v<float> * (defers_scale ? step.scale : 1));
  for (Index column = 0; column < step.width; column += lanes) {
    if (!defers_scale) scale_and_bias(step, column);
    hide_later_keys(step, column);
    const Vector before = load(step.greatest + column);
    const Vector greatest = hn::Max(before, greatest_score(step, column));
    const Vector shift = hn::IfThenZeroElse(greatest == splat(-infinity), greatest);
    const auto weigh = [&](auto score) HWY_ATTR { return exp2_normal((score - shift) * factor); };
    const Vector total = weigh_scores(step, column, weigh);
    const Vector decay = weigh(before);
    if (!hn::AllTrue(floats, hn::Or(before == greatest, before == splat(-infinity)))) {
      for (Index row = 0; row < step.depth; ++row) {
        float* at = step.output + row * step.width + column;
        store(load(at) * decay, at);
      }
    }
    store(hn::MulAdd(load(step.total + column), decay, total), step.total + column);
    store(greatest, step.greatest + column);
  }
}

void end_softmax(const SoftmaxStep& step) {
  for (Index column = 0; column < step.width; column += lanes) {
    const Vector total = load(step.total + column);
    const Vector scale = hn::IfThenZeroElse(total == splat(0), splat(1) / total);
    for (Index row = 0; row < step.depth; ++row) {
      float* at = step.output + row * step.width + column;
      store(load(at) * scale, at);
    }
  }
}

// Gives the greatest score. Those that pad the last vector are minus infinity.
HWY_INLINE Vector score_alone(const LoneQuery& work) {
  for (Index key = 0; key < work.count; ++key) {
    Vector sum = splat(0);
    for_each_vector(work.key_depth, [&, from = work.keys.row<float>(key)](Index i, Index count) HWY_ATTR {
      sum = hn::MulAdd(load(work.query + i, count), load(from + i, count), sum);
    });
    work.scores[key] = sum_of_lanes(sum);
  }
  Vector greatest = splat(-infinity);
  for_each_vector(work.count, [&](Index i, Index count) HWY_ATTR {
    Vector score = load(work.scores + i, count) * splat(work.scale);
    if (work.bias != nullptr) score = biased(score, load(work.bias + i, count));
    score = hn::IfThenElse(hn::FirstN(floats, count), score, splat(-infinity));
    store(score, work.scores + i);
    greatest = hn::Max(greatest, score);
  });
  return hn::MaxOfLanes(floats, greatest);
}

HWY_FLATTEN void attend_alone(const LoneQuery& shared) {
  LoneQuery work = shared;
  if (work.bias != nullptr) work.count = count_weighty_keys(work.bias, work.count);
  const Vector greatest = score_alone(work);
  const Vector shift = hn::IfThenZeroElse(greatest == splat(-infinity), greatest);
  const double total = sum_over(work.count, [&](Index i, Index /*count*/) HWY_ATTR {
    const Vector weight = exp_of_negative(load(work.scores + i) - shift);
    store(weight, work.scores + i);
    return weight;
  });
  std::fill_n(work.output, work.value_depth, 0);
  add_weighted(work.output, work.scores, work.values, work.count, work.value_depth);
  scale_row(work.output, work.value_depth, total == 0 ? 0 : 1 / total);
}

}  // namespace

RowRoutines row_routines() {
  return {softmax<false>,     softmax<true>,   normalize,   find_greatest, add_weighted,
          count_weighty_keys, advance_softmax, end_softmax, attend_alone};
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(row_routines);

RowRoutines row_routines() { return HWY_DYNAMIC_DISPATCH(row_routines)(); }

}  // namespace stoker::kernels
#endif
