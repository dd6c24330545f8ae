// Non-maximum suppression, by one block for each image and class.
//
// Each thread keeps a list of its boxes that are still in play. In each round it strikes out those that the
// last pick covers, and offers the best of the rest.

#pragma once

#include "combine.cuh"
#include "sync.cuh"

using Box = Vec<float, 4>;

// Rounded step by step, so that a box at the threshold falls the same way as on the CPU.
DEVICE bool covers(const Box& a, const Box& b, float threshold) {
  const auto area = [](const Box& box) { return __fmul_rn(box[2] - box[0], box[3] - box[1]); };
  const auto shared = [&](int axis) {
    return fmaxf(fminf(a[axis + 2], b[axis + 2]) - fmaxf(a[axis], b[axis]), 0);
  };
  const float intersection = __fmul_rn(shared(0), shared(1));
  return intersection > 0 && intersection / (area(a) + area(b) - intersection) > threshold;
}

template <class P>
DEVICE void run(const P& p) {
  const Index line = blockIdx.x;
  Index* const list = p.workspace() + line * p.length();
  await_predecessor();

  Index end = threadIdx.x;
  for (Index i = threadIdx.x; i < p.length(); i += P::threads) {
    if (p.score(line, i)[0] > -infinity()) list[end] = i, end += P::threads;
  }

  const float threshold = p.threshold()[0];
  Index pick = -1;
  Index round = 0;
  for (; round < p.most(); ++round) {
    const Box picked = p.box(line, max(pick, Index(0)), 0);
    const Index old_end = end;
    float best_score = -infinity();
    Index best = p.length();
    end = threadIdx.x;
    for (Index at = threadIdx.x; at < old_end; at += P::threads) {
      const Index i = list[at];
      const float score = p.score(line, i)[0];
      if (i == pick || (pick >= 0 && covers(picked, p.box(line, i, 0), threshold))) continue;
      list[end] = i, end += P::threads;
      if (score > best_score) best_score = score, best = i;
    }
    const float highest = combine_neighbours<Max, P::threads, P::threads, 0>(best_score);
    pick = combine_neighbours<Min, P::threads, P::threads, 1>(best_score == highest ? best : p.length());
    if (pick == p.length()) break;
    if (threadIdx.x == 0) p.finish(line, round, p.fetch(line, round), {pick});
  }
  for (Index rest = round + threadIdx.x; rest < p.most(); rest += P::threads)
    p.finish(line, rest, p.fetch(line, rest), {-1});
}
