// Matrix products and convolutions with constant weights, for sm_90a.
//
// One thread feeds a ring of stages by bulk copies, and warpgroups multiply from it. A block goes on to
// further tiles while there are any. With two teams of warpgroups, one multiplies while the other runs its
// epilogue.
// Where all of a block's tiles have the same columns, and their weights fit, the block keeps them.

#pragma once

#include "gemm_tile.cuh"
#include "hopper.cuh"

template <class P>
struct TeamLayout {
  static constexpr int warps = 4 * P::groups;
  static constexpr int group_rows = P::tile_rows / P::groups;
  using Sums = Fragments<TensorLanes, float, group_rows / 64, P::tile_columns>;

  DEVICE static int row(int warp, int row) {
    return warp / 4 * group_rows + warp % 4 * 16 + Sums::row_at(row, 64);
  }
  DEVICE static int vector(int, int vector) { return Sums::vector_at(vector); }
};

template <class P>
struct Shared {
  char a[P::stages][P::tile_rows][P::row_bytes];
  char b[P::keeps_weights ? P::steps : P::stages][P::tile_columns][P::row_bytes];
  typename TileWriter<P, TeamLayout<P>>::Mailbox mailbox;
  Barrier filled[P::stages], emptied[P::stages];
};

/// Copies the operands of one tile. A step of the depth is one run of channels of one tap.
template <class P>
class TileCopier {
  static constexpr int run = P::row_bytes / sizeof(typename P::Element);
  static constexpr int runs = ceil_div(P::channels, run);

 public:
  DEVICE TileCopier(const P& p, Tile tile, Shared<P>& shared)
      : p_(p), tile_(tile), shared_(shared), first_channel_(tile.column / P::group_columns * P::channels) {
    if constexpr (P::has_windows) {
      const uint32 line = uint32(tile.row) / uint32(p.width());
      x_ = (tile.row - line * p.width()) * P::stride_x - P::before_x;
      image_ = line / uint32(p.height());
      y_ = (line - image_ * p.height()) * P::stride_y - P::before_y;
      image_ += p.first_image();
    }
  }

  /// Opens a stage. A block that keeps its weights needs them for its first tile only.
  DEVICE void copy_weights(uint32 step, int stage, bool is_first_tile) const {
    const bool is_needed = !P::keeps_weights || is_first_tile;
    shared_.filled[stage].arrive_expecting(sizeof shared_.a[0] + (is_needed ? sizeof shared_.b[0] : 0));
    if (is_needed)
      p_.b_map().copy(shared_.b[P::keeps_weights ? step : stage], shared_.filled[stage], step * run,
                      tile_.column);
  }

  DEVICE void copy_input(uint32 step, int stage) const {
    const int channel = first_channel_ + step % runs * run;
    if constexpr (P::has_windows) {
      const uint32 tap = step / runs;
      p_.a_map().copy_tap(shared_.a[stage], shared_.filled[stage], channel, x_, y_, image_,
                          tap % P::taps_x * P::dilation_x, tap / P::taps_x * P::dilation_y);
    } else {
      p_.a_map().copy(shared_.a[stage], shared_.filled[stage], channel, tile_.row);
    }
  }

 private:
  const P& p_;
  Tile tile_;
  Shared<P>& shared_;
  int first_channel_, x_, y_, image_;
};

template <class P>
DEVICE void produce(const P& p, Shared<P>& shared) {
  const DepthShare<P> share(P::steps);
  Index index = blockIdx.x / P::split;
  p.a_map().prefetch();

  // The first weights are on their way while the kernel before this one still runs.
  const TileCopier<P> first(p, locate_tile(p, index), shared);
  int step = min(share.count, P::stages);
  for (int stage = 0; stage < step; ++stage) first.copy_weights(share.first + stage, stage, true);
  await_predecessor();
  for (int stage = 0; stage < step; ++stage) first.copy_input(share.first + stage, stage);

  Turn<P::stages> turn;
  turn.skip(step);
  for (; index < count_tiles(p); index += gridDim.x, step = 0) {
    const TileCopier<P> copier(p, locate_tile(p, index), shared);
    for (; step < share.count; ++step, turn.advance()) {
      shared.emptied[turn.stage].await(turn.parity ^ 1);
      copier.copy_weights(share.first + step, turn.stage, index < gridDim.x);
      copier.copy_input(share.first + step, turn.stage);
    }
    if constexpr (!P::is_persistent) break;
  }
}

template <class P>
DEVICE void consume(const P& p, Shared<P>& shared, int team, int warp) {
  using Layout = TeamLayout<P>;
  const DepthShare<P> share(P::steps);
  const auto release = [&](int stage) {
    if (lane_index() == 0) shared.emptied[stage].arrive();
  };
  Turn<P::stages> turn;
  turn.skip(team * share.count);
  await_predecessor();

  for (Index index = blockIdx.x / P::split + team * gridDim.x; index < count_tiles(p);
       index += P::teams * gridDim.x) {
    TileWriter<P, Layout> writer(p, locate_tile(p, index), warp);
    // A parity only tells neighbouring phases apart, so a team must not wait on the ring before its turn.
    constexpr int both_teams = 2 * 32 * Layout::warps;
    if (P::teams > 1 && index >= gridDim.x)
      asm volatile("bar.sync %0, %1;" ::"r"(1 + team), "n"(both_teams) : "memory");

    typename Layout::Sums sums;
    int last_stage = 0;
#pragma unroll 1
    for (int step = 0; step < share.count; ++step, turn.advance()) {
      const uint64 a = describe_matrix<P::row_bytes>(shared.a[turn.stage][warp / 4 * Layout::group_rows]);
      const uint64 b = describe_matrix<P::row_bytes>(shared.b[P::keeps_weights ? step : turn.stage]);
      shared.filled[turn.stage].await(turn.parity);
      begin_products();
      UNROLLED(part, P::row_bytes / 32) UNROLLED(tile, sums.row_tiles) {
        start_product<typename P::Element, P::tile_columns>(sums.values[tile],
                                                            a + (tile * 64 * P::row_bytes + 32 * part) / 16,
                                                            b + 32 * part / 16, step > 0 || part > 0);
      }
      commit_products();
      if constexpr (P::is_persistent || P::stages * P::split < P::steps) {
        await_products<1>();
        if (step > 0) release(last_stage);
        last_stage = turn.stage;
      }
    }
    if (P::teams > 1 && index + gridDim.x < count_tiles(p)) {
      asm volatile("bar.arrive %0, %1;" ::"r"(2 - team), "n"(both_teams) : "memory");
    }
    await_products<0>();
    pin(sums.values);
    if constexpr (P::is_persistent) release(last_stage);
    writer.finish(sums, shared.mailbox);
    if constexpr (!P::is_persistent) break;
    turn.skip((P::teams - 1) * share.count);
  }
}

template <class P>
DEVICE void run(const P& p) {
  constexpr int team_warps = TeamLayout<P>::warps;
  static_assert(sizeof(Shared<P>) <= P::shared_bytes);
  Shared<P>& shared = *reinterpret_cast<Shared<P>*>(shared_memory());
  if (threadIdx.x < P::stages) {
    shared.filled[threadIdx.x].initialize(1);
    shared.emptied[threadIdx.x].initialize(team_warps);
  }
  if (threadIdx.x == 32) p.b_map().prefetch();
  if (P::split > 1 && threadIdx.x == 64) shared.mailbox.barrier.initialize(1);
  publish_barriers<P::split>();

  // Where the producer has a whole warpgroup, that is only so that it can hand over its registers.
  constexpr bool moves_registers = P::threads % 128 == 0;
  const int warp = warp_index();
  if (warp >= P::teams * team_warps) {
    if constexpr (moves_registers) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == P::teams * team_warps && is_elected()) produce(p, shared);
  } else {
    if constexpr (moves_registers) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    consume(p, shared, warp / team_warps, warp % team_warps);
  }
}
