// Attention for sm_90a. Each warpgroup takes 64 queries, and all share a ring of keys and values.
//
// A warpgroup does its products and its softmax in turn. Several are on a multiprocessor, which keeps the
// tensor cores and the other units busy at once, so the registers go to those and not to a producer.

#pragma once

#include "hopper.cuh"
#include "running_softmax.cuh"

/// Rows of a head, in panels that are one swizzled row wide.
template <class P, int rows, int depth>
struct Panels {
  static constexpr int width = P::row_bytes / sizeof(typename P::Element);
  static constexpr int count = ceil_div(depth, width);
  char bytes[count][rows][P::row_bytes];

  DEVICE void copy(const TensorMap& map, Barrier& barrier, int row, int head, int batch) {
    UNROLLED(panel, count) map.copy(bytes[panel], barrier, panel * width, row, head, batch);
  }
  /// Sixteen elements of the depth, from a row on.
  DEVICE uint64 across(int step, int row) const {
    return describe_matrix<P::row_bytes>(&bytes[16 * step / width][row][16 * step % width * 2]);
  }
  /// Sixteen whole rows.
  DEVICE uint64 down(int step) const {
    return describe_matrix<P::row_bytes, sizeof bytes[0]>(bytes[0][16 * step]);
  }
};

/// Trades pairs among the four lanes of a row, so that each has eight neighbouring columns of 32.
DEVICE Vec<float, 8> gather_vector(Vec<float, 8> pairs) {
  UNROLLED(round, 2) {
    const int distance = 1 << round;
    const bool is_upper = lane_index() & distance;
    UNROLLED(i, 8) {
      if (i / 2 & distance) continue;
      float &low = pairs[i], &high = pairs[i + 2 * distance];
      const float received = __shfl_xor_sync(~0u, is_upper ? low : high, distance);
      low = is_upper ? received : low;
      high = is_upper ? high : received;
    }
  }
  return pairs;
}

template <class P>
DEVICE void run(const P& p) {
  using Element = typename P::Element;
  constexpr int queries = P::threads / 2;
  using Values = Panels<P, P::block_keys, P::value_depth>;
  struct Shared {
    Panels<P, queries, P::depth> q;
    Panels<P, P::block_keys, P::depth> k[P::stages];
    Values v[P::stages];
    Barrier filled[P::stages], emptied[P::stages];
  };
  static_assert(sizeof(Shared) <= P::shared_bytes);
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory());

  const QueryBlock<P, queries> block(p, blockIdx.x);
  const int steps = ceil_div(block.key_count, P::block_keys);
  const int batch = uint32(block.head) / uint32(p.heads());
  const int head = block.head - batch * p.heads();
  const int warp = warp_index();
  if (threadIdx.x < P::stages) {
    shared.filled[threadIdx.x].initialize(1);
    shared.emptied[threadIdx.x].initialize(P::threads / 32);
  }
  if (threadIdx.x == 32) p.q_map().prefetch(), p.k_map().prefetch(), p.v_map().prefetch();
  publish_barriers<1>();

  const auto copy_keys = [&](int step) {
    const int stage = step % P::stages;
    const int group = uint32(head) / uint32(p.heads_per_group());
    shared.filled[stage].arrive_expecting(sizeof shared.k[0] + sizeof shared.v[0] +
                                          (step == 0 ? sizeof shared.q : 0));
    shared.k[stage].copy(p.k_map(), shared.filled[stage], step * P::block_keys, group, batch);
    if (step == 0) shared.q.copy(p.q_map(), shared.filled[0], block.first_query, head, batch);
    shared.v[stage].copy(p.v_map(), shared.filled[stage], step * P::block_keys, group, batch);
  };
  await_predecessor();
  if (warp == 0 && is_elected()) {
    for (int step = 0; step < min(steps, P::stages); ++step) copy_keys(step);
  }
  __syncwarp();

  Fragments<TensorLanes, float, 1, P::block_keys> scores;
  Fragments<TensorLanes, float, 1, Values::count * Values::width> output{};
  RunningSoftmax<2, P::has_bias> softmax(P::scale);
  const auto query_of = [&](int row) { return block.first_query + 16 * warp + scores.row_at(row); };
  const auto last_query_of = [&](int row) { return min(query_of(row), p.queries() - 1); };

#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const int stage = step % P::stages;
    const auto pair_of = [&](int tile) { return step * (P::block_keys / 2) + 4 * tile + lane_index() % 4; };
    Vec<float, 2> bias[2][P::block_keys / 8];
    if constexpr (P::has_bias) {
      UNROLLED(row, 2) UNROLLED(tile, P::block_keys / 8) {
        bias[row][tile] =
            p.bias(block.head, last_query_of(row), min(Index(pair_of(tile)), (p.keys() - 1) / 2));
      }
    }
    shared.filled[stage].await(step / P::stages % 2);
    begin_products();
    UNROLLED(part, ceil_div(P::depth, 16)) {
      start_product<Element, P::block_keys>(scores.values[0], shared.q.across(part, warp / 4 * 64),
                                            shared.k[stage].across(part, 0), part > 0);
    }
    commit_products();

    // A stage is refilled some steps late, by when the other warpgroups are done with it too.
    constexpr int lag = P::stages > 2 ? 2 : 1;
    if (const int done = step - lag; warp == 0 && done >= 0 && done + P::stages < steps) {
      shared.emptied[done % P::stages].await(done / P::stages % 2);
      if (is_elected()) copy_keys(done + P::stages);
      __syncwarp();
    }
    await_products<0>();
    pin(scores.values);

    if constexpr (P::has_bias) {
      UNROLLED(row, 2)
      UNROLLED(i, P::block_keys / 4)
      scores.at(row, i) = biased<P>(scores.at(row, i), bias[row][i / 2][i % 2]);
    }
    block.mask(scores, (step + 1) * P::block_keys, query_of,
               [&](int i) { return 2 * pair_of(i / 2) + i % 2; });
    softmax.absorb(scores, output);
    Vec<uint32, 4> weights[P::block_keys / 16];
    UNROLLED(part, P::block_keys / 16) weights[part] = as_left_operand<Element>(scores.values[0], part);

    pin(output.values);
    begin_products();
    UNROLLED(part, P::block_keys / 16)
    start_product<Element, output.columns>(output.values[0], weights[part], shared.v[stage].down(part));
    commit_products();
    await_products<0>();
    pin(output.values);
    if (lane_index() == 0) shared.emptied[stage].arrive();
  }

  UNROLLED(row, 2) {
    const float scale = reciprocal_or_zero(output.template across_row<Sum>(softmax.total[row]));
    UNROLLED(group, ceil_div(P::value_depth, 32)) {
      Vec<float, 8> result = gather_vector(output.vector(row, group));
      UNROLLED(lane, 8) result[lane] *= scale;
      const int vector = min(output.vector_at(group), P::value_depth / 8 - 1);
      const bool is_wanted = query_of(row) < p.queries() && vector == output.vector_at(group);
      p.finish(block.head, last_query_of(row), vector, p.fetch(block.head, last_query_of(row), vector),
               result, is_wanted);
    }
  }
}
