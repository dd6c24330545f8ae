// Elementwise work, movement and gathers: one vector for each thread.

#pragma once

#include "scalar.cuh"
#include "sync.cuh"

template <class P>
DEVICE void run(const P& p) {
  const Index item = Index(blockIdx.x) * P::threads + threadIdx.x;
  await_predecessor();
  if (item < p.items()) p.apply(item);
}
