// Attention that never writes its scores: each warp keeps a running softmax over blocks of keys.
//
// A block's warps divide its queries. Where there are too few of those to fill the GPU, they divide the keys
// too, and so do the blocks of a cluster.

#pragma once

#include "running_softmax.cuh"

/// Rows of a head in shared memory. An odd number of chunks to a row keeps neighbouring rows on different
/// banks.
template <class Element, int rows, int depth>
struct HeadRows {
  static constexpr int used = depth * sizeof(Element) / 16;
  static constexpr int chunks = ceil_div(depth, 16) * sizeof(Element);
  char bytes[rows][chunks + 1][16];

  /// `source(row)` gives the `Origin` of a row.
  template <int threads, class Source>
  DEVICE void copy(Source source) {
    UNROLLED(i, ceil_div(rows * chunks, threads)) {
      const uint32 index = i * threads + threadIdx.x;
      if (rows * chunks % threads != 0 && index >= rows * chunks) break;
      const Origin row = source(index / chunks);
      const uint32 chunk = index % chunks;
      copy_chunk(bytes[index / chunks][chunk],
                 {static_cast<const char*>(row.address) + chunk * 16, row.exists && chunk < used});
    }
  }
};

// ---- output += weights values, where `value(key)` points at a key's row. `output_column` tells where each
// of a lane's elements belongs.

template <class Element, class Output, class Weights, class Value>
DEVICE void add_values(TensorMath<Element> math, Output& output, Weights& weights, Value value) {
  const int lane = lane_index();
  UNROLLED(step, Weights::columns / 16) {
    Vec<uint32, 4> left[Weights::row_tiles];
    UNROLLED(tile, Weights::row_tiles) left[tile] = as_left_operand<Element>(weights.values[tile], step);
    UNROLLED(pair, Output::columns / 16) {
      const Vec<uint32, 4> right =
          load_matrices<true>(value(16 * step + lane % 16) + (2 * pair + lane / 16) * 16);
      UNROLLED(tile, Weights::row_tiles) {
        math.multiply_tile(&output.values[tile][8 * pair], left[tile], right[0], right[1]);
        math.multiply_tile(&output.values[tile][8 * pair + 4], left[tile], right[2], right[3]);
      }
    }
  }
}

template <class Element>
DEVICE int output_column(TensorMath<Element>, int index) {
  return index / 2 * 8 + TensorLanes::q() * 2 + index % 2;
}

template <class Element>
DEVICE int output_column(PlainMath<Element>, int index) {
  return index / 4 * 16 + PlainLanes::q() * 4 + index % 4;
}

template <class Element, class Output, class Weights, class Value>
DEVICE void add_values(PlainMath<Element> math, Output& output, Weights& weights, Value value) {
#pragma unroll 1
  for (int holder = 0; holder < 4; ++holder) {
    UNROLLED(index, Weights::columns / 4) {
      float weight[Weights::rows];
      UNROLLED(row, Weights::rows)
      weight[row] = __shfl_sync(~0u, weights.at(row, index), PlainLanes::lane(PlainLanes::r(), holder));
      const auto* values = reinterpret_cast<const Element*>(value(index / 2 * 8 + holder * 2 + index % 2));
      UNROLLED(group, Output::columns / 16) {
        const auto four = load<4>(values + output_column(math, 4 * group));
        UNROLLED(row, Weights::rows) UNROLLED(i, 4) output.at(row, 4 * group + i) += weight[row] * four[i];
      }
    }
  }
}

/// What the warps that divide the keys have each found for a block's queries.
template <class P, int queries>
struct PartialResults {
  float output[P::key_warps][queries][ceil_div(P::value_depth, 16) * 16 + 4];
  float peak[P::key_warps][queries], total[P::key_warps][queries];

  /// With those of the cluster's other blocks.
  DEVICE Vec<float, 8> merge(int query, int vector, float rate) const {
    float highest = -infinity();
    UNROLLED(rank, P::split) UNROLLED(part, P::key_warps) {
      highest = fmaxf(highest, in_block<P::split>(rank, *this).peak[part][query]);
    }
    Vec<float, 8> result{};
    float sum = 0;
    UNROLLED(rank, P::split) UNROLLED(part, P::key_warps) {
      const PartialResults& found = in_block<P::split>(rank, *this);
      const float peak = found.peak[part][query];
      const float weight = peak == highest ? 1 : fast::exp2((peak - highest) * rate);
      const Packed<float, 8> values = load<8>(&found.output[part][query][8 * vector]);
      sum += weight * found.total[part][query];
      UNROLLED(lane, 8) result[lane] += weight * values[lane];
    }
    const float scale = reciprocal_or_zero(sum);
    UNROLLED(lane, 8) result[lane] *= scale;
    return result;
  }
};

template <class P>
DEVICE void run(const P& p) {
  using Element = typename P::Element;
  using Scores = Fragments<typename P::Math::Lanes, float, P::warp_queries / 16, P::warp_keys>;
  constexpr int queries = P::warp_queries * P::query_warps;
  constexpr int keys = P::warp_keys * P::key_warps;
  union Shared {
    struct {
      HeadRows<Element, queries, P::depth> q;
      HeadRows<Element, keys, P::depth> k[P::stages];
      HeadRows<Element, keys, P::value_depth> v[P::stages];
    };
    PartialResults<P, queries> partial;
  };
  static_assert(sizeof(Shared) <= P::shared_bytes);
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory());

  const QueryBlock<P, queries> block(p, blockIdx.x / P::split);
  const int rank = blockIdx.x % P::split;
  const Index head = block.head, first_query = block.first_query, key_count = block.key_count;
  const int warp = warp_index();
  const int own_query = warp / P::key_warps * P::warp_queries;
  const int own_key = warp % P::key_warps * P::warp_keys;

  const auto copy_keys = [&](Index first, int stage) {
    if (first >= key_count) return;
    const auto key_at = [&](int position) { return first + interleaved(position); };
    shared.k[stage].template copy<P::threads>(
        [&](int i) { return Origin{p.k_row(head, key_at(i)), key_at(i) < key_count}; });
    shared.v[stage].template copy<P::threads>(
        [&](int i) { return Origin{p.v_row(head, key_at(i)), key_at(i) < key_count}; });
    end_copy_group();
  };
  await_predecessor();
  shared.q.template copy<P::threads>(
      [&](int i) { return Origin{p.q_row(head, first_query + i), first_query + i < p.queries()}; });
  copy_keys(rank * keys, 0);

  Fragments<typename P::Math::Lanes, float, Scores::row_tiles, ceil_div(P::value_depth, 16) * 16> output{};
  RunningSoftmax<Scores::rows, P::has_bias> softmax(P::scale);
  const auto query_of = [&](int row) { return first_query + own_query + Scores::row_at(row); };
  for (Index first = rank * keys, stage = 0; first < key_count;
       first += P::split * keys, stage ^= P::stages - 1) {
    const auto vector_of = [&](int vector) { return (first + own_key) / 8 + Scores::vector_at(vector); };
    Vec<float, 8> bias[Scores::rows][Scores::vectors];
    if constexpr (P::has_bias) {
      UNROLLED(row, Scores::rows) UNROLLED(vector, Scores::vectors) {
        bias[row][vector] =
            p.bias(head, min(query_of(row), p.queries() - 1), min(vector_of(vector), (p.keys() - 1) / 8));
      }
    }
    await_copies<0>();
    if constexpr (P::stages > 1) copy_keys(first + P::split * keys, stage ^ 1);

    Scores scores{};
    P::Math::template multiply<decltype(shared.q)::chunks>(
        scores, [&](int row, int chunk) { return shared.q.bytes[own_query + row][chunk]; },
        [&](int key, int chunk) { return shared.k[stage].bytes[own_key + key][chunk]; });
    if constexpr (P::has_bias) {
      UNROLLED(row, Scores::rows) UNROLLED(i, P::warp_keys / 4) {
        scores.at(row, i) = biased<P>(scores.at(row, i), bias[row][i / 8][i % 8]);
      }
    }
    block.mask(scores, first + keys, query_of, [&](int i) { return 8 * vector_of(i / 8) + i % 8; });
    softmax.absorb(scores, output);
    add_values(typename P::Math(), output, scores,
               [&](int key) { return shared.v[stage].bytes[own_key + key][0]; });
  }

  end_copy_group();
  await_copies<0>();
  UNROLLED(row, Scores::rows) {
    const int part = warp % P::key_warps;
    const int query = own_query + Scores::row_at(row);
    const float total = Scores::template across_row<Sum>(softmax.total[row]);
    if (Scores::Lanes::q() == 0)
      shared.partial.peak[part][query] = softmax.peak[row], shared.partial.total[part][query] = total;
    UNROLLED(pair, output.columns / 8) {
      store(&shared.partial.output[part][query][output_column(typename P::Math(), 2 * pair)],
            Vec<float, 2>{output.at(row, 2 * pair), output.at(row, 2 * pair + 1)});
    }
  }
  await_cluster<P::split>();
  constexpr int vectors = P::value_depth / 8;
  for (uint32 i = threadIdx.x * P::split + rank; i < queries * vectors; i += P::threads * P::split) {
    const Index query = first_query + i / vectors;
    if (query >= p.queries()) break;
    p.finish(head, query, i % vectors, p.fetch(head, query, i % vectors),
             shared.partial.merge(i / vectors, i % vectors, softmax.rate));
  }
  // A block's shared memory ends with it.
  if constexpr (P::split > 1) await_cluster<P::split>();
}
