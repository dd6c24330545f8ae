// What the forms of the contraction share: which tile a block takes, and how its sums reach the epilogue.

#pragma once

#include "fragments.cuh"

struct Tile {
  Index batch, row, column;
};

template <class P>
DEVICE Index count_tiles(const P& p) {
  return p.batches() * ceil_div(p.rows(), P::tile_rows) * ceil_div(p.columns(), P::tile_columns);
}

/// Tiles that run together share a part of the larger operand, so that it crosses device memory once.
template <class P>
DEVICE Tile locate_tile(const P& p, Unsigned index) {
  const Unsigned down = ceil_div(p.rows(), P::tile_rows);
  const Unsigned across = ceil_div(p.columns(), P::tile_columns);
  const Unsigned batch = p.batches() == 1 ? 0 : index / (down * across);
  index -= batch * down * across;
  return {Index(batch), Index(P::goes_across ? index / across : index % down) * P::tile_rows,
          Index(P::goes_across ? index % across : index / down) * P::tile_columns};
}

/// The depth is split between the blocks of a cluster.
template <class P>
struct DepthShare {
  int rank, first, count;

  DEVICE explicit DepthShare(int steps) : rank(blockIdx.x % P::split) {
    first = rank * steps / P::split;
    count = (rank + 1) * steps / P::split - first;
  }
};

/// Stores a warp's vectors where rows start off a vector's boundary, as they do in a matrix of odd width.
/// Lane by lane, each store would touch a few bytes of many sectors, so the warp stores one row's 32 elements
/// at a time.
///
/// `room` is the number of elements from `offset` to the end of the row, or 0 where there is no such row.
template <class P, class T>
DEVICE void store_ragged(T* base, Index offset, Index room, const Vec<InRegister<T>, 8>& values) {
  T* staged = reinterpret_cast<T*>(shared_memory() + P::shared_bytes) - (threadIdx.x / 32 + 1) * 32 * 8;
  __syncwarp();
  store(staged + 32 * P::Lanes::r() + 8 * P::Lanes::q(), values);
  __syncwarp();
  UNROLLED(row, 8) {
    const Index start = __shfl_sync(~0u, offset, P::Lanes::lane(row, 0));
    const T element = staged[32 * row + lane_index()];
    if (lane_index() < __shfl_sync(~0u, room, P::Lanes::lane(row, 0))) base[start + lane_index()] = element;
  }
}

/// Passes the sums of one tile to the epilogue, in units of one vector for each lane of a warp.
///
/// `Layout` gives the `warps` that hold the tile, their `Sums`, and the `row` and `vector` of each unit.
/// Made before the products start, it fetches the epilogue's first operands while they run.
template <class P, class Layout>
class TileWriter {
  using Sums = typename Layout::Sums;
  using Vector = Vec<InRegister<typename P::Element>, 8>;
  static constexpr int units_per_warp = Sums::rows * Sums::vectors;
  static constexpr int units = units_per_warp * Layout::warps;
  // A split tile's units are dealt out to the blocks of the cluster, and by each block to its warps.
  static constexpr int slots = ceil_div(units, P::split);
  static constexpr int own_units = ceil_div(slots, Layout::warps);
  static constexpr int affordable = ceil_div(4 * P::spare_registers, sizeof(typename P::Operands));
  static constexpr int fetched = own_units < affordable ? own_units : affordable;

 public:
  /// Where the blocks of a cluster send each other their sums.
  struct Mailbox {
    float4 sums[P::split > 1 ? slots : 1][P::split][2][P::split > 1 ? 32 : 1];
    Barrier barrier;
  };

  DEVICE TileWriter(const P& p, Tile tile, int warp) : p_(p), tile_(tile), warp_(warp) {
    UNROLLED(i, fetched) operands_[i] = fetch(i);
  }

  DEVICE void finish(Sums& sums, Mailbox& mailbox) {
    if constexpr (P::split > 1) exchange(sums, mailbox);
    bool is_finite = true;
    UNROLLED(i, own_units) {
      const typename P::Operands operands = operands_[i % fetched];
      if (i + fetched < own_units) operands_[i % fetched] = fetch(i + fetched);
      const Place place = place_of(i);
      if (P::split > 1 && !place.exists) continue;
      Vector vector;
      if constexpr (P::split > 1) {
        vector = received(mailbox, slot_of(i));
      } else {
        vector = sums.vector(i % Sums::rows, i / Sums::rows);
      }
      // An input that is not finite shows in all the columns of its row, so one of them tells.
      if constexpr (P::skips_zeros) is_finite &= isfinite(vector[0]);
      p_.finish(tile_.batch, place.row, place.vector, operands, vector, place.is_inside);
    }
    if constexpr (P::skips_zeros) {
      if (__any_sync(~0u, !is_finite)) finish_again_without_zeros();
    }
  }

 private:
  /// One beyond the matrix's edge is moved onto the edge, where it is safe to load.
  struct Place {
    Index row, vector;
    bool exists, is_inside;
  };

  DEVICE int slot_of(int own_unit) const { return own_unit * Layout::warps + warp_; }

  DEVICE Place place_of(int own_unit) const {
    int warp = warp_;
    int unit = own_unit;
    if constexpr (P::split > 1) {
      const uint32 dealt = slot_of(own_unit) * P::split + blockIdx.x % P::split;
      warp = dealt % Layout::warps;
      unit = dealt / Layout::warps;
    }
    const Index row = tile_.row + Layout::row(warp, unit % Sums::rows);
    const Index vector = tile_.column / 8 + Layout::vector(warp, unit / Sums::rows);
    const Index last_row = p_.rows() - 1;
    const Index last_vector = (p_.columns() - 1) / 8;
    // Whole tiles need no test, and then a lane's addresses differ by constants.
    constexpr bool is_even = units % (P::split * Layout::warps) == 0;
    constexpr bool all_rows = P::has_whole_rows && is_even, all_vectors = P::has_whole_columns && is_even;
    return {all_rows ? row : min(row, last_row), all_vectors ? vector : min(vector, last_vector),
            unit < units_per_warp, (all_rows || row <= last_row) && (all_vectors || vector <= last_vector)};
  }

  DEVICE typename P::Operands fetch(int own_unit) const {
    const Place place = place_of(own_unit);
    return p_.fetch(tile_.batch, place.row, place.vector);
  }

  /// The zeros that pad the weights have made NaNs of an infinity. That is rare, so plain loops will do.
  DEVICE void finish_again_without_zeros() const {
#pragma unroll 1
    for (int i = 0; i < own_units; ++i) {
      const Place place = place_of(i);
      if (!place.exists) continue;
      Vector sums{};
#pragma unroll 1
      for (int lane = 0; lane < 8; ++lane) {
        // Shifting it in keeps the vector in registers.
        UNROLLED(earlier, 7) sums[earlier] = sums[earlier + 1];
        sums[7] = sum_without_zeros(place.row, min(8 * place.vector + lane, p_.columns() - 1));
      }
      p_.finish(tile_.batch, place.row, place.vector, fetch(i), sums, place.is_inside);
    }
  }

  DEVICE auto sum_without_zeros(Index row, Index column) const {
    using Element = typename P::Element;
    constexpr int elements = 16 / sizeof(Element);
    InRegister<Element> sum = 0;
#pragma unroll 1
    for (Index i = 0; i < p_.chunks() * elements; ++i) {
      const auto element_of = [&](Origin chunk) {
        return load_if<1>(chunk.exists, static_cast<const Element*>(chunk.address) + i % elements)[0];
      };
      const auto weight = element_of(p_.b_chunk(tile_.batch, column, i / elements));
      if (weight != 0) sum += weight * element_of(p_.a_chunk(tile_.batch, row, column, i / elements));
    }
    return sum;
  }

  DEVICE void exchange(Sums& sums, Mailbox& mailbox) const {
    const int own_slots = ceil_div(units - int(blockIdx.x % P::split), P::split);
    if (threadIdx.x == 0) mailbox.barrier.arrive_expecting(own_slots * sizeof mailbox.sums[0]);
    UNROLLED(unit, units_per_warp) {
      const uint32 dealt = unit * Layout::warps + warp_;
      const Vec<float, 8> v = sums.vector(unit % Sums::rows, unit / Sums::rows);
      UNROLLED(half, 2) {
        send_to_block(dealt % P::split,
                      &mailbox.sums[dealt / P::split][blockIdx.x % P::split][half][lane_index()],
                      mailbox.barrier, {v[4 * half], v[4 * half + 1], v[4 * half + 2], v[4 * half + 3]});
      }
    }
    mailbox.barrier.await(0);
  }

  DEVICE static Vec<float, 8> received(const Mailbox& mailbox, int slot) {
    Vec<float, 8> total{};
    UNROLLED(rank, P::split) UNROLLED(half, 2) {
      const float4 part = mailbox.sums[slot][rank][half][lane_index()];
      total[4 * half] += part.x, total[4 * half + 1] += part.y, total[4 * half + 2] += part.z,
          total[4 * half + 3] += part.w;
    }
    return total;
  }

  const P& p_;
  Tile tile_;
  int warp_;
  typename P::Operands operands_[fetched];
};
