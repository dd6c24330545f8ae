// A bitonic sort of each line's positions, by one block.

#pragma once

#include "scalar.cuh"
#include "sync.cuh"

template <class T>
DEVICE bool is_below(T a, T b) {
  return a < b || (a == a && b != b);
}

template <class P>
DEVICE void run(const P& p) {
  const Index line = blockIdx.x;
  const Index length = p.length();
  Index* positions = p.workspace() + line * length;
  await_predecessor();
  for (Index i = threadIdx.x; i < length; i += P::threads) positions[i] = i;

  // Every exchange puts the lesser first, so places beyond the end act as the greatest values and never move.
  const auto exchange_all = [&](Index distance, Index partner_mask) {
    __syncthreads();
    for (Index pair = threadIdx.x;; pair += P::threads) {
      const Index low = 2 * pair - (pair & (distance - 1));
      const Index high = low ^ partner_mask;
      if (low >= length) break;
      if (high >= length) continue;
      const Index first = positions[low];
      const Index second = positions[high];
      const auto a = p.input(line, P::is_descending ? second : first)[0];
      const auto b = p.input(line, P::is_descending ? first : second)[0];
      if (is_below(b, a) || (!is_below(a, b) && second < first))
        positions[low] = second, positions[high] = first;
    }
  };
  for (Index half = 1; half < length; half *= 2) {
    exchange_all(half, 2 * half - 1);
    for (Index distance = half / 2; distance > 0; distance /= 2) exchange_all(distance, distance);
  }

  __syncthreads();
  for (Index i = threadIdx.x; i < length; i += P::threads)
    p.finish(line, i, p.fetch(line, i), {positions[i]});
}
