#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "cpu/element.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"

namespace stoker::kernels {
namespace {

/// An element of any type as an integer of the same order.
using Key = std::uint64_t;

constexpr Key nan_key = ~Key{0};

template <class Number>
Key key_of(Number value) {
  constexpr Key top = Key{1} << 63;
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isnan(value)) return nan_key;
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

/// Reads positions `begin` to `end` of a line. The keys are XORed with `flip`.
using ReadEntries = void (*)(Entry* entries, const std::byte* line, Index stride, Index begin, Index end,
                             Key flip);

ReadEntries entry_reader(DataType type) {
  return with_element(type, []<class T>(T) -> ReadEntries {
    return [](Entry* entries, const std::byte* line, Index stride, Index begin, Index end, Key flip) {
      for (Index i = begin; i < end; ++i)
        entries[i - begin] = {key_of(number(*as<T>(line + i * stride))) ^ flip, i};
    };
  });
}

// Calls `use(to, from, thread)` with the start of each line along the middle axis.
template <class Use>
void for_each_line(const Call& call, const Layout& result, const Layout& x, const Use& use) {
  const Index inner = x.dims[2];
  parallel_for(call.threads, x.dims[0] * inner, 8 * x.elements(), [&](Index begin, Index end, int thread) {
    for (Index line = begin; line < end; ++line) {
      const auto offset = [&](const Layout& layout) {
        return line / inner * layout.strides[0] + line % inner * layout.strides[2];
      };
      use(call.result + offset(result), call.operands[0] + offset(x), thread);
    }
  });
}

}  // namespace

Kernel make_arg_reduce(const Layout& result, const Layout& x, bool descending) {
  const bool must_move_nan = is_float(x.type) && !descending;
  return {[=, read = entry_reader(x.type)](const Call& call) {
    for_each_line(call, result, x, [&](std::byte* to, const std::byte* from, int) {
      std::array<Entry, 256> entries;  // NOLINT(*-member-init)
      Entry best{~Key{0}, 0};
      for (Index begin = 0; begin < x.dims[1]; begin += std::ssize(entries)) {
        const Index count = std::min(std::ssize(entries), x.dims[1] - begin);
        read(entries.data(), from, x.strides[1], begin, begin + count, descending ? ~Key{0} : 0);
        for (Entry entry : std::span(entries).first(count)) {
          if (must_move_nan && entry.key == nan_key) entry.key = 0;
          if (entry.key < best.key) best = entry;
        }
      }
      *as<Index>(to) = best.position;
    });
  }};
}

Kernel make_sort(const Layout& result, const Layout& x, bool descending) {
  const Index length = x.dims[1];
  const auto run = [=, read = entry_reader(x.type)](const Call& call) {
    for_each_line(call, result, x, [&](std::byte* to, const std::byte* from, int thread) {
      auto* entries = as<Entry>(call.memory_of(thread));
      read(entries, from, x.strides[1], 0, length, descending ? ~Key{0} : 0);
      std::sort(entries, entries + length);
      for (Index i = 0; i < length; ++i) *as<Index>(to + i * result.strides[1]) = entries[i].position;
    });
  };
  return {.run = run, .thread_bytes = length * Index{sizeof(Entry)}};
}

}  // namespace stoker::kernels
