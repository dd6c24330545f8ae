// Combines updates into a tensor in place.
//
// Where the order cannot change the result, each thread makes one atomic update. Otherwise each element has
// one owner, which makes its updates in order: a thread for each line or, where lines are few, one of several
// warps.

#pragma once

#include "combine.cuh"
#include "sync.cuh"

/// The least or greatest of floats. Of two zeros the negative one is less, so that the order never shows.
template <class Op, class T>
DEVICE void swap_in_extreme(T* target, InRegister<T> value) {
  using Bits = Choose<sizeof(T) == 8, uint64, Access<sizeof(T)>>;
  using Words = Choose<sizeof(T) == 8, uint64, uint32>;
  const auto number = [](Words words) { return __builtin_bit_cast(Packed<T, 1>, words)[0]; };
  const auto offered = Bits(__builtin_bit_cast(Words, pack<T>(Vec<InRegister<T>, 1>{value})));
  Bits* shared = reinterpret_cast<Bits*>(target);
  for (Bits seen = *shared; number(seen) == number(seen);) {
    const Bits tie = is_same<Op, Max> ? seen & offered : seen | offered;
    const bool stays = Op::apply(number(seen), number(offered)) == number(seen);
    const Bits wanted = number(seen) == number(offered) ? tie : stays ? seen : offered;
    if (wanted == seen) return;
    const Bits found = atomicCAS(shared, seen, wanted);
    seen = found == seen ? wanted : found;
  }
}

template <class Op, class T>
DEVICE void combine_atomically(T* target, InRegister<T> value) {
  if constexpr (is_float<InRegister<T>>) {
    swap_in_extreme<Op>(target, value);
  } else if constexpr (is_same<Op, Min>) {
    atomicMin(target, value);
  } else if constexpr (is_same<Op, Max>) {
    atomicMax(target, value);
  } else {
    atomicAdd(reinterpret_cast<op::Wrapping<T>*>(target), op::Wrapping<T>(value));
  }
}

template <class P, class T>
DEVICE void update_own(const P& p, T* target, Index line, Index i) {
  store_one(target, P::Op::apply(load<1>(target)[0], p.update(line, i)[0]));
}

/// By Fibonacci hashing, so that any run of neighbours is shared out evenly.
template <class T>
DEVICE uint32 owner_of(const T* target, uint32 owners) {
  return __umulhi(uint32(reinterpret_cast<uint64>(target) / sizeof(T)) * 0x9e3779b9u, owners);
}

/// The warp reads all the line's indices, whose loads overlap, and waits only for its own updates.
template <class P>
DEVICE void update_share(const P& p, Index line, uint32 owner) {
  constexpr int batch = 8;
  for (Index start = lane_index(); start - lane_index() < p.length(); start += 32 * batch) {
    decltype(p.target(0, 0)) targets[batch];
    UNROLLED(i, batch) targets[i] = start + 32 * i < p.length() ? p.target(line, start + 32 * i) : nullptr;
    UNROLLED(i, batch) {
      const bool is_own = targets[i] && owner_of(targets[i], p.owners()) == owner;
      for (uint32 lanes = __ballot_sync(~0u, is_own); lanes != 0; lanes &= lanes - 1) {
        if (lane_index() == __ffs(lanes) - 1) update_own(p, targets[i], line, start + 32 * i);
        __syncwarp();
      }
    }
  }
}

template <class P>
DEVICE void run(const P& p) {
  const Index item = Index(blockIdx.x) * P::threads + threadIdx.x;
  await_predecessor();
  if constexpr (P::is_atomic) {
    const Index line = item / p.length();
    if (line >= p.lines()) return;
    if (auto* target = p.target(line, item % p.length())) {
      combine_atomically<typename P::Op>(target, p.update(line, item % p.length())[0]);
    }
  } else if constexpr (P::shares_lines) {
    const Index warp = item / 32;
    if (warp / p.owners() < p.lines()) update_share(p, warp / p.owners(), warp % p.owners());
  } else {
    for (Index i = 0; item < p.lines() && i < p.length(); ++i) {
      if (auto* target = p.target(item, i)) update_own(p, target, item, i);
    }
  }
}
