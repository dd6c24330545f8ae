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
#include "cpu/simd/vector-inl.h"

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
    total += hn::GetLane(hn::SumOfLanes(floats, even + odd));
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

// Scales, biases and masks one vector of columns, and gives the greatest score of each.
HWY_INLINE Vector complete_scores(const SoftmaxStep& step, Index column) {
  Vector greatest = splat(-infinity);
  for (Index key = 0; key < step.keys; ++key) {
    float* at = step.scores + key * step.width + column;
    Vector score = load(at) * splat(step.scale);
    if (step.bias.data != nullptr) {
      const float* biases = step.bias.row<float>(key);
      const Vector bias = step.is_bias_uniform ? splat(*biases) : load(biases + column);
      score = biased(score, bias);
    }
    if (const Index hidden = key - step.horizon - column; hidden > 0) {
      score = hn::IfThenElse(hn::FirstN(floats, std::min(hidden, lanes)), splat(-infinity), score);
    }
    store(score, at);
    greatest = hn::Max(greatest, score);
  }
  return greatest;
}

HWY_FLATTEN void advance_softmax(const SoftmaxStep& shared) {
  // A copy cannot be changed by the stores below, so it stays in registers.
  const SoftmaxStep step = shared;
  for (Index column = 0; column < step.width; column += lanes) {
    const Vector before = load(step.greatest + column);
    const Vector greatest = hn::Max(before, complete_scores(step, column));
    const Vector shift = hn::IfThenZeroElse(greatest == splat(-infinity), greatest);
    Vector total = splat(0);
    for (Index key = 0; key < step.keys; ++key) {
      float* at = step.scores + key * step.width + column;
      const Vector weight = exp_of_negative(load(at) - shift);
      store(weight, at);
      total += weight;
    }
    const Vector decay = exp_of_negative(before - shift);
    for (Index row = 0; row < step.depth; ++row) {
      float* at = step.output + row * step.width + column;
      store(load(at) * decay, at);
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
    work.scores[key] = hn::GetLane(hn::SumOfLanes(floats, sum));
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
  const LoneQuery work = shared;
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
  return {softmax<false>, softmax<true>,   normalize,   find_greatest,
          add_weighted,   advance_softmax, end_softmax, attend_alone};
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(row_routines);

RowRoutines row_routines() { return HWY_DYNAMIC_DISPATCH(row_routines)(); }

}  // namespace stoker::kernels
#endif
