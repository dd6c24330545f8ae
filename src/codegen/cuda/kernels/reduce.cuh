// Reductions and windows. A team of threads shares the terms of each output.
//
// A vector's lanes are either neighbouring terms, and then a team's threads are neighbours too; or they are
// neighbouring outputs, and then so are the outputs of neighbouring threads.

#pragma once

#include "combine.cuh"
#include "sync.cuh"

template <class P>
DEVICE void run(const P& p) {
  using T = typename P::Sum;
  using Op = typename P::Op;
  constexpr int teams = P::threads / P::team;
  const int member = P::team == 1 ? 0 : P::lanes_are_terms ? threadIdx.x % P::team : threadIdx.x / teams;
  const Index wanted =
      Index(blockIdx.x) * teams + (P::lanes_are_terms ? threadIdx.x / P::team : threadIdx.x % teams);
  const Index output = min(wanted, p.outputs() - 1);

  Vec<T, P::lanes> total;
  UNROLLED(lane, P::lanes) total[lane] = Op::template identity<T>();
  await_predecessor();
  const auto operands = p.fetch(output);

  // Terms beyond the last repeat it and are dropped, so that no branch keeps a batch's loads apart.
  for (Index first = member; first < p.terms(); first += P::team * P::batch) {
    Vec<T, P::lanes> terms[P::batch];
    UNROLLED(i, P::batch) terms[i] = p.term(output, min(first + i * P::team, p.terms() - 1));
    UNROLLED(i, P::batch) {
      if (first + i * P::team >= p.terms()) break;
      UNROLLED(lane, P::lanes) total[lane] = Op::apply(total[lane], terms[i][lane]);
    }
  }

  const bool finishes = member == 0 && wanted == output;
  if constexpr (P::lanes_are_terms) {
    UNROLLED(lane, P::lanes - 1) total[0] = Op::apply(total[0], total[lane + 1]);
    const Vec<T, 1> result{combine_neighbours<Op, P::team, P::threads, 0>(total[0])};
    if (finishes) p.finish(output, operands, result);
  } else {
    if constexpr (P::team > 1) combine_strided<Op, teams, P::threads>(total);
    if (finishes) p.finish(output, operands, total);
  }
}
