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

/// Passes the sums of one tile to the epilogue, in units of one vector for each lane of a warp.
///
/// `Layout` gives the `warps` that hold the tile, their `Sums`, and the `row` and `vector` of each unit.
/// Made before the products start, it fetches the epilogue's first operands while they run.
template <class P, class Layout>
class TileWriter {
  using Sums = typename Layout::Sums;
  static constexpr int units_per_warp = Sums::rows * Sums::vectors;
  static constexpr int units = units_per_warp * Layout::warps;
  // A split tile's units are dealt out to the blocks of the cluster, and by each block to its warps.
  static constexpr int slots = ceil_div(units, P::split);
  static constexpr int own_units = ceil_div(slots, Layout::warps);
  static constexpr int fetched = own_units < P::fetch_ahead ? own_units : P::fetch_ahead;

 public:
  /// Where the blocks of a cluster send each other their sums.
  struct Mailbox {
    float4 sums[P::split > 1 ? slots : 1][P::split][2][P::split > 1 ? 32 : 1];
    Barrier barrier;

    DEVICE void initialize() {
      barrier.initialize(1);
      barrier.arrive_expecting(ceil_div(units - int(blockIdx.x % P::split), P::split) * sizeof sums[0]);
    }
  };

  DEVICE TileWriter(const P& p, Tile tile, int warp) : p_(p), tile_(tile), warp_(warp) {
    UNROLLED(i, fetched) operands_[i] = fetch(i);
  }

  DEVICE void finish(Sums& sums, Mailbox& mailbox) {
    if constexpr (P::split > 1) exchange(sums, mailbox);
    UNROLLED(i, own_units) {
      const typename P::Operands operands = operands_[i % fetched];
      if (i + fetched < own_units) operands_[i % fetched] = fetch(i + fetched);
      const Place place = place_of(i);
      if (!place.exists || place.row >= p_.rows() || 8 * place.vector >= p_.columns()) continue;
      if constexpr (P::split > 1) {
        p_.finish(tile_.batch, place.row, place.vector, operands, received(mailbox, slot_of(i)));
      } else {
        p_.finish(tile_.batch, place.row, place.vector, operands,
                  sums.vector(i % Sums::rows, i / Sums::rows));
      }
    }
  }

 private:
  struct Place {
    Index row, vector;
    bool exists;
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
    return {tile_.row + Layout::row(warp, unit % Sums::rows),
            tile_.column / 8 + Layout::vector(warp, unit / Sums::rows), unit < units_per_warp};
  }

  DEVICE typename P::Operands fetch(int own_unit) const {
    const Place place = place_of(own_unit);
    return p_.fetch(tile_.batch, min(place.row, p_.rows() - 1), min(place.vector, (p_.columns() - 1) / 8));
  }

  DEVICE void exchange(Sums& sums, Mailbox& mailbox) const {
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
