// Running reductions. Each thread of a line's team takes one piece of the line, and goes over it twice.

#pragma once

#include "combine.cuh"
#include "sync.cuh"

template <class P>
DEVICE void run(const P& p) {
  using T = typename P::Sum;
  using Op = typename P::Op;
  const Index line = Index(blockIdx.x) * (P::threads / P::team) + threadIdx.x / P::team;
  const Index piece = ceil_div(p.length(), P::team);
  const Index begin = threadIdx.x % P::team * piece;
  const Index end = line < p.lines() ? min(begin + piece, p.length()) : 0;
  await_predecessor();

  T total = Op::template identity<T>();
  if constexpr (P::team > 1) {
    static_assert(P::team == P::threads);
    __shared__ T pieces[P::threads];
    T own = total;
    for (Index i = begin; i < end; ++i) own = Op::apply(own, p.input(line, i)[0]);
    pieces[threadIdx.x] = own;
    __syncthreads();
    for (int before = 0; before < threadIdx.x; ++before) total = Op::apply(total, pieces[before]);
  }
  for (Index i = begin; i < end; ++i) {
    total = Op::apply(total, p.input(line, i)[0]);
    p.finish(line, i, p.fetch(line, i), {total});
  }
}
