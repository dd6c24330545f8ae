#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "cpu/element.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/rows.h"

namespace stoker::kernels {
namespace {

// Adjacent lines that are searched together.
constexpr Index least_line_group = 16, line_group = 512;

/// An element of any type as an integer of the same order.
using Key = std::uint64_t;

template <class Number>
Key key_of(Number value) {
  constexpr Key top = Key{1} << 63;
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isnan(value)) return ~Key{0};
    // Adding zero makes the two zeros equal.
    const auto bits = std::bit_cast<Key>(static_cast<double>(value) + 0.0);
    return bits < top ? bits | top : ~bits;
  } else {
    return std::is_signed_v<Number> ? static_cast<Key>(value) ^ top : value;
  }
}

struct Entry {
  Key key;
  Index position;

  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};

struct Line {
  const std::byte* start;
  Index length, stride;

  template <class T>
  auto at(Index i) const {
    return number(*as<T>(start + i * stride));
  }
};

// The first NaN, or else the first of the best.
template <class T, class IsAsGood>
Index find_best(Line line) {
  if (line.length == 0) return 0;
  Index position = 0;
  auto best = line.at<T>(0);
  for (Index i = 0; i < line.length; ++i) {
    const auto value = line.at<T>(i);
    if (IsAsGood()(best, value)) [[likely]]
      continue;
    if (std::isnan(value)) return i;
    best = value;
    position = i;
  }
  return position;
}

// The same for lines that lie side by side, which then share vectors.
template <class T, class IsAsGood>
void find_best_of_each(Index* positions, Line first, Index lines) {
  std::array<decltype(first.at<T>(0)), line_group> best;  // NOLINT(*-member-init)
  std::array<std::int32_t, line_group> found{};
  for (Index line = 0; line < lines; ++line) best[line] = number(as<T>(first.start)[line]);
  for (std::int32_t i = 1; i < first.length; ++i) {
    const T* values = as<T>(first.start + i * first.stride);
#pragma omp simd
    for (Index line = 0; line < lines; ++line) {
      const auto value = number(values[line]), held = best[line];
      const bool is_as_good = IsAsGood()(held, value), is_nan = std::isnan(held);
      const bool stays = is_as_good | is_nan;
      best[line] = stays ? held : value;
      found[line] = stays ? found[line] : i;
    }
  }
  std::copy_n(found.begin(), lines, positions);
}

// Room for twice as many as are wanted keeps the time linear.
Index room_for(Index count, Index length) { return std::min(2 * count + 8, length); }

// Puts the best `count` entries first, in order.
template <class T, bool descending>
void put_best_first(Entry* entries, Index count, Line line) {
  const auto entry = [&](Index i) { return Entry{key_of(line.at<T>(i)) ^ (descending ? ~Key{0} : 0), i}; };
  Entry* const full = entries + room_for(count, line.length);
  Entry* end = entries;
  const auto drop_worst = [&] {
    std::nth_element(entries, entries + count - 1, end);
    end = entries + count;
    return line.at<T>(end[-1].position);
  };
  Index i = 0;
  for (; end < full; ++i) *end++ = entry(i);
  if (count == line.length) return std::sort(entries, end);
  for (auto limit = drop_worst(); i < line.length; ++i) {
    if (const auto value = line.at<T>(i); descending ? value <= limit : value >= limit) [[likely]]
      continue;
    if (end == full) limit = drop_worst();
    *end++ = entry(i);
  }
  drop_worst();
  std::sort(entries, end);
}

// Calls `use(to, line, thread)` for each line along the middle axis.
template <class Use>
void for_each_line(const Call& call, const Layout& result, const Layout& x, const Use& use) {
  const Index inner = x.dims[2];
  parallel_for(call.threads, x.dims[0] * inner, 8 * x.elements(), [&](Index begin, Index end, int thread) {
    for (Index line = begin; line < end; ++line) {
      const auto offset = [&](const Layout& layout) {
        return line / inner * layout.strides[0] + line % inner * layout.strides[2];
      };
      use(call.result + offset(result), Line{call.operands[0] + offset(x), x.dims[1], x.strides[1]}, thread);
    }
  });
}

Kernel make_arg_reduce_across(const Layout& result, const Layout& x, bool descending) {
  const auto find = with_element(x.type, [&]<class T>(T) {
    return descending ? &find_best_of_each<T, std::greater_equal<>>
                      : &find_best_of_each<T, std::less_equal<>>;
  });
  return {[=](const Call& call) {
    const Index group = piece_length(x.dims[0] * x.dims[2], call.threads, least_line_group, line_group);
    const Index groups = ceil_div(x.dims[2], group);
    parallel_for(call.threads, x.dims[0] * groups, x.elements(), [&](Index begin, Index end, int) {
      for (Index item = begin; item < end; ++item) {
        const Index outer = item / groups, line = item % groups * group;
        find(as<Index>(call.result + outer * result.strides[0]) + line,
             {call.operands[0] + outer * x.strides[0] + line * x.strides[2], x.dims[1], x.strides[1]},
             std::min(group, x.dims[2] - line));
      }
    });
  }};
}

}  // namespace

Kernel make_arg_reduce(const Layout& result, const Layout& x, bool descending) {
  if (x.dims[2] >= least_line_group && x.is_packed() && result.is_packed() && x.dims[1] > 0 &&
      std::in_range<std::int32_t>(x.dims[1]))
    return make_arg_reduce_across(result, x, descending);
  if (x.type == DataType::fp32 && x.strides[1] == sizeof(float) && x.dims[1] >= least_searched_columns) {
    return {[=, find = row_routines().find_greatest](const Call& call) {
      for_each_line(call, result, x, [&](std::byte* to, Line line, int) {
        *as<Index>(to) = find(as<float>(line.start), line.length, descending ? 1 : -1);
      });
    }};
  }
  const auto find = with_element(x.type, [&]<class T>(T) {
    return descending ? &find_best<T, std::greater_equal<>> : &find_best<T, std::less_equal<>>;
  });
  return {[=](const Call& call) {
    for_each_line(call, result, x, [&](std::byte* to, Line line, int) { *as<Index>(to) = find(line); });
  }};
}

Kernel make_sort(const Layout& result, const Layout& x, bool descending) {
  const Index count = result.dims[1];
  const auto find = with_element(
      x.type, [&]<class T>(T) { return descending ? &put_best_first<T, true> : &put_best_first<T, false>; });
  const auto run = [=](const Call& call) {
    for_each_line(call, result, x, [&](std::byte* to, Line line, int thread) {
      auto* entries = as<Entry>(call.memory_of(thread));
      find(entries, count, line);
      for (Index i = 0; i < count; ++i) *as<Index>(to + i * result.strides[1]) = entries[i].position;
    });
  };
  return {.run = run, .thread_bytes = room_for(count, x.dims[1]) * Index{sizeof(Entry)}};
}

}  // namespace stoker::kernels
