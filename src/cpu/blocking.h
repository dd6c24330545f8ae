#pragma once

#include <algorithm>
#include <utility>

#include "base/integer.h"
#include "cpu/kernel.h"
#include "cpu/multiplier.h"

namespace stoker::kernels {

/// Shares out the products of blocks of rows with panels. A thread takes a run of them, block by block.
class Blocking {
 public:
  /// Some rows of one batch, counted across the batches, and the panels that they are to meet.
  struct Block {
    Index batch, row, rows, first_panel, end_panel;
    /// Whether the thread's last block had these rows too, so that its memory holds what it made of them.
    bool is_resumed = false;
  };

  Blocking() = default;
  /// Blocks are as tall as `most_rows` allows, unless more of them would keep the threads more evenly busy.
  /// Panels are shared out `bundle` at a time.
  Blocking(Index batches, Index rows, Index panels, Index most_rows, int threads, Index bundle = 1)
      : batches_(batches),
        rows_(rows),
        panels_(panels),
        bundle_(bundle),
        tiles_(ceil_div(rows, tile_rows)),
        blocks_(ceil_div(tiles_, most_rows / tile_rows)) {
    while (16 * pairs() < 15 * round_up(pairs(), threads) && tiles_ >= 2 * (blocks_ + 1)) ++blocks_;
  }

  Index blocks() const { return blocks_; }
  Index most_rows() const { return std::min(ceil_div(tiles_, blocks_) * tile_rows, rows_); }

  /// Calls `body(block, memory)`, with the memory of the thread that calls it.
  template <class Body>
  void for_each(const Call& call, Index work, const Body& body) const {
    const auto run = [&, bundles = bundles(), last = Index{-1}](Index begin, Index end, int thread) mutable {
      while (begin < end) {
        const Index index = begin / bundles, first = begin % bundles;
        const Index count = std::min(bundles - first, end - begin);
        const Index batch = index / blocks_, block = index % blocks_;
        body(Block{batch, batch * rows_ + start_of(block), start_of(block + 1) - start_of(block),
                   first * bundle_, std::min((first + count) * bundle_, panels_),
                   std::exchange(last, index) == index},
             call.memory_of(thread));
        begin += count;
      }
    };
    parallel_for(call.threads, pairs(), work, run);
  }

 private:
  static constexpr Index tile_rows = Multiplier::tile_rows;

  Index bundles() const { return ceil_div(panels_, bundle_); }
  Index pairs() const { return batches_ * blocks_ * bundles(); }
  // Between a few blocks, one more tile would matter more than a short one.
  Index start_of(Index block) const {
    return blocks_ <= 4 ? rows_ * block / blocks_ : std::min(tiles_ * block / blocks_ * tile_rows, rows_);
  }

  Index batches_ = 0, rows_ = 0, panels_ = 0, bundle_ = 1, tiles_ = 0, blocks_ = 0;
};

}  // namespace stoker::kernels
