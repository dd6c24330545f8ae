// Combines updates into a tensor in place.
//
// Where the order cannot change the result, each thread makes one atomic update. Otherwise it makes all those
// of one line, in order.

#pragma once

#include "combine.cuh"
#include "sync.cuh"

template <class Op, class T>
DEVICE void combine_atomically(T* target, T value) {
  if constexpr (is_same<Op, Min>) atomicMin(target, value);
  if constexpr (is_same<Op, Max>) atomicMax(target, value);
  if constexpr (is_same<Op, Sum>)
    atomicAdd(reinterpret_cast<op::Wrapping<T>*>(target), op::Wrapping<T>(value));
}

template <class P>
DEVICE void run(const P& p) {
  using Op = typename P::Op;
  const Index item = Index(blockIdx.x) * P::threads + threadIdx.x;
  await_predecessor();
  if constexpr (P::is_atomic) {
    const Index line = item / p.length();
    if (line >= p.lines()) return;
    if (auto* target = p.target(line, item % p.length())) {
      combine_atomically<Op>(target, p.update(line, item % p.length())[0]);
    }
  } else {
    for (Index i = 0; item < p.lines() && i < p.length(); ++i) {
      if (auto* target = p.target(item, i))
        store_one(target, Op::apply(load<1>(target)[0], p.update(item, i)[0]));
    }
  }
}
