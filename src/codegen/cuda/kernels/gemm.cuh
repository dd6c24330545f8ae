// Matrix products and convolutions for any GPU and type. All warps copy, and all warps multiply.
//
// The problem says where each 16 bytes of either operand are, so a convolution is a product like any other.

#pragma once

#include "gemm_tile.cuh"

template <class P>
struct WarpGrid {
  static constexpr int warps = P::threads / 32;
  static constexpr int across = P::tile_columns / P::warp_columns;
  using Sums =
      Fragments<typename P::Lanes, InRegister<typename P::Element>, P::warp_rows / 16, P::warp_columns>;

  DEVICE static int first_row(int warp) { return warp / across * P::warp_rows; }
  DEVICE static int first_column(int warp) { return warp % across * P::warp_columns; }
  DEVICE static int row(int warp, int row) { return first_row(warp) + Sums::row_at(row); }
  DEVICE static int vector(int warp, int vector) { return first_column(warp) / 8 + Sums::vector_at(vector); }
};

/// Rows of eight chunks, swizzled so that one chunk of eight neighbouring rows covers all the banks.
template <int rows>
struct Panel {
  static constexpr int chunks = 8;
  char bytes[rows][chunks][16];

  DEVICE char* at(int row, int chunk) { return bytes[row][chunk ^ (row & 7)]; }

  template <int threads, class Source>
  DEVICE void copy(Source source) {
    UNROLLED(i, rows * chunks / threads) {
      const int row = i * (threads / chunks) + threadIdx.x / chunks;
      copy_chunk(at(row, threadIdx.x % chunks), source(row, threadIdx.x % chunks));
    }
  }
};

template <class P>
DEVICE void run(const P& p) {
  using Grid = WarpGrid<P>;
  using Writer = TileWriter<P, Grid>;
  constexpr int chunks = Panel<1>::chunks;
  struct Shared {
    Panel<P::tile_rows> a[P::stages];
    Panel<P::tile_columns> b[P::stages];
    typename Writer::Mailbox mailbox;
  };
  static_assert(sizeof(Shared) <= P::shared_bytes);
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory());

  const Tile tile = locate_tile(p, blockIdx.x / P::split);
  const DepthShare<P> share(ceil_div(p.chunks(), chunks));
  if constexpr (P::split > 1) {
    if (threadIdx.x == 0) shared.mailbox.barrier.initialize(1);
    publish_barriers<P::split>();
  }

  const auto copy_a = [&](int step) {
    if (step >= share.count) return;
    shared.a[step % P::stages].template copy<P::threads>([&](int row, int chunk) {
      chunk += (share.first + step) * chunks;
      return p.a_chunk(tile.batch, tile.row + row, tile.column, chunk)
          .only_if(tile.row + row < p.rows() && chunk < p.chunks());
    });
  };
  const auto copy_b = [&](int step) {
    if (step >= share.count) return;
    shared.b[step % P::stages].template copy<P::threads>([&](int position, int chunk) {
      chunk += (share.first + step) * chunks;
      const Index column = tile.column + interleaved(position);
      return p.b_chunk(tile.batch, column, chunk).only_if(column < p.columns() && chunk < p.chunks());
    });
  };

  if constexpr (P::has_weights) UNROLLED(step, P::stages - 1) copy_b(step);
  await_predecessor();
  UNROLLED(step, P::stages - 1) {
    copy_a(step);
    if constexpr (!P::has_weights) copy_b(step);
    end_copy_group();
  }

  const int warp = warp_index();
  Writer writer(p, tile, warp);
  typename Grid::Sums sums{};
  for (int step = 0; step < share.count; ++step) {
    await_copies<P::stages - 2>();
    copy_a(step + P::stages - 1);
    copy_b(step + P::stages - 1);
    end_copy_group();
    const int stage = step % P::stages;
    P::Math::template multiply<chunks>(
        sums, [&](int row, int chunk) { return shared.a[stage].at(Grid::first_row(warp) + row, chunk); },
        [&](int column, int chunk) { return shared.b[stage].at(Grid::first_column(warp) + column, chunk); });
  }
  writer.finish(sums, shared.mailbox);
}
