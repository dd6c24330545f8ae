// Reductions across the threads of a block, always in the same order.

#pragma once

#include "scalar.cuh"

struct Sum {
  template <class T>
  DEVICE static T identity() {
    return 0;
  }
  template <class T>
  DEVICE static T apply(T a, T b) {
    return op::add(a, b);
  }
};

struct Product {
  template <class T>
  DEVICE static T identity() {
    return 1;
  }
  template <class T>
  DEVICE static T apply(T a, T b) {
    return op::mul(a, b);
  }
};

struct Min {
  template <class T>
  DEVICE static T identity() {
    return greatest<T>();
  }
  template <class T>
  DEVICE static T apply(T a, T b) {
    return op::min(a, b);
  }
};

struct Max {
  template <class T>
  DEVICE static T identity() {
    return least<T>();
  }
  template <class T>
  DEVICE static T apply(T a, T b) {
    return op::max(a, b);
  }
};

/// Combines the values of `count` lanes that are `stride` apart, and gives all of them the result.
template <class Op, int count, int stride = 1, class T>
DEVICE T combine_lanes(T value) {
  using Shuffled = Choose<(sizeof(T) < 4), int, T>;
#pragma unroll
  for (int distance = stride; distance < stride * count && distance < 32; distance *= 2) {
    value = Op::apply(value, T(__shfl_xor_sync(~0u, Shuffled(value), distance)));
  }
  return value;
}

/// Combines the values of `count` neighbouring threads, and gives all of them the result. Each call in a
/// kernel needs its own `site`.
template <class Op, int count, int threads, int site, class T>
DEVICE T combine_neighbours(T value) {
  value = combine_lanes<Op, count>(value);
  if constexpr (count > 32) {
    constexpr int warps = count / 32;
    __shared__ T partials[threads / 32];
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    __syncthreads();
    value = combine_lanes<Op, warps>(partials[threadIdx.x / count * warps + threadIdx.x % warps]);
  }
  return value;
}

/// Combines the vectors of all threads that are `stride` apart, which is at most 32. Only the first `stride`
/// threads get a result.
template <class Op, int stride, int threads, class T, int N>
DEVICE void combine_strided(Vec<T, N>& values) {
  constexpr int warps = threads / 32;
  __shared__ T partials[warps][N][stride];
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  UNROLLED(i, N) {
    values[i] = combine_lanes<Op, 32 / stride, stride>(values[i]);
    if (lane < stride) partials[warp][i][lane] = values[i];
  }
  __syncthreads();
  if (warp > 0) return;
  UNROLLED(i, N) {
    T total = Op::template identity<T>();
#pragma unroll
    for (int from = lane / stride; from < warps; from += 32 / stride) {
      total = Op::apply(total, partials[from][i][lane % stride]);
    }
    values[i] = combine_lanes<Op, 32 / stride, stride>(total);
  }
}
