#include "cpu/gemm.h"

#include <algorithm>

#include "base/integer.h"
#include "cpu/epilogue.h"
#include "cpu/memory.h"
#include "cpu/packed_weights.h"
#include "cpu/panels.h"

namespace stoker::kernels {
namespace {

constexpr Index tile_rows = Multiplier::tile_rows;
// This much of a panel, and as much again that is being fetched, stay in the second cache beside the rows of
// x.
constexpr Index chunk_depth = 512;
// Weights up to this size stay in cache, so short blocks of rows can read them again and again.
constexpr Index cached_weight_bytes = 192 << 10;

/// A part of the depth: some whole segments, or a piece of one.
struct Chunk {
  Index segment, segments, start, depth;
};

std::vector<Chunk> cut_into_chunks(Index segments, Index depth) {
  if (segments * depth <= chunk_depth) return {{0, segments, 0, depth}};
  std::vector<Chunk> chunks;
  const Index pieces = ceil_div(depth, chunk_depth);
  const Index groups = pieces > 1 ? segments : ceil_div(segments, chunk_depth / depth);
  for (Index group = 0; group < groups; ++group) {
    const Index first = segments * group / groups;
    for (Index piece = 0; piece < pieces; ++piece) {
      const Index start = depth * piece / pieces;
      chunks.push_back(
          {first, segments * (group + 1) / groups - first, start, depth * (piece + 1) / pieces - start});
    }
  }
  return chunks;
}

/// Multiplies each block of rows by each panel. A thread takes a run of these pairs, in that order.
class BlockedProduct {
 public:
  BlockedProduct(const Contraction& contraction, Gemm gemm)
      : gemm_(std::move(gemm)),
        multiplier_(find_multiplier(contraction.result.type)),
        element_size_(contraction.result.element_size()),
        columns_(contraction.result.dims.back()),
        is_depthwise_(gemm_.groups > 1 && gemm_.groups == columns_ && gemm_.depth == 1 &&
                      multiplier_.multiply_depthwise != nullptr),
        panels_(multiplier_, contraction.result.type, gemm_.segments * gemm_.depth, columns_,
                is_depthwise_ ? 1 : gemm_.groups),
        chunks_(cut_into_chunks(gemm_.segments, gemm_.depth)),
        epilogue_(contraction.result, contraction.epilogue, true),
        result_stride_(contraction.result.row_stride().value_or(0)) {
    place_matrices();
    batch_rows_ = contraction.result.elements() / columns_ / packed_batches_.elements();
    choose_blocks(contraction.threads);
    if (contraction.packed == nullptr) return;
    constant_weights_ = contraction.packed->get(
        {gemm_.segments * gemm_.depth}, packed_bytes(),
        [&](std::byte* to) { pack(to, contraction.constant_weights, contraction.threads); });
  }

  Index shared_bytes() const { return constant_weights_ == nullptr ? packed_bytes() : 0; }
  Index thread_bytes() const {
    return ceil_div(tiles(), blocks_) * tile_rows *
           (gemm_.segments * Index{sizeof(std::byte*)} + gemm_.row_bytes);
  }

  void operator()(const Call& call) const {
    if (constant_weights_ == nullptr) pack(call.shared_memory, call.operands[1], call.threads);
    const Index batches = packed_batches_.elements();
    const Index work =
        batches * batch_rows_ * columns_ * (1 + gemm_.segments * gemm_.depth / 8) + packed_bytes() / 4;
    parallel_for(call.threads, batches * blocks_ * panels_.size(), work,
                 [&](Index begin, Index end, int thread) {
                   while (begin < end) {
                     const Index panel = begin % panels_.size();
                     const Index count = std::min(panels_.size() - panel, end - begin);
                     run_block(call, call.memory_of(thread), begin / panels_.size(), panel, panel + count);
                     begin += count;
                   }
                 });
  }

 private:
  Index tiles() const { return ceil_div(batch_rows_, tile_rows); }
  Index packed_bytes() const { return source_batches_.elements() * panels_.bytes(); }

  // A matrix that repeats is packed once, and batches that all share one matrix are one batch.
  void place_matrices() {
    source_batches_ = packed_batches_ = gemm_.weights.axes(0, gemm_.weights.rank() - 2);
    Index stride = panels_.bytes();
    for (int axis = source_batches_.rank() - 1; axis >= 0; --axis) {
      const bool repeats = source_batches_.strides[axis] == 0;
      if (repeats) source_batches_.dims[axis] = 1;
      packed_batches_.strides[axis] = repeats ? 0 : stride;
      stride *= source_batches_.dims[axis];
    }
    if (source_batches_.elements() == 1) packed_batches_ = {};
  }

  void choose_blocks(int threads) {
    const Index most_tiles = panels_.bytes() <= cached_weight_bytes ? 8 : 44;
    const auto is_balanced = [&] {
      const Index pairs = packed_batches_.elements() * blocks_ * panels_.size();
      return 16 * pairs >= 15 * round_up(pairs, threads);
    };
    blocks_ = ceil_div(tiles(), most_tiles);
    while (!is_balanced() && tiles() >= 2 * (blocks_ + 1)) ++blocks_;
  }

  void pack(std::byte* to, std::byte* weights, int threads) const {
    const Layout& layout = gemm_.weights;
    const int batch_rank = source_batches_.rank();
    parallel_for(threads, source_batches_.elements() * panels_.size(), packed_bytes() / 4,
                 [&](Index begin, Index end, int) {
                   for (Index item = begin; item < end; ++item) {
                     const Index batch = item / panels_.size();
                     const Matrix source{weights + offset_of(source_batches_, batch_rank, batch),
                                         layout.strides[batch_rank], layout.strides.back()};
                     panels_.pack(to + batch * panels_.bytes(), item % panels_.size(), source, layout.type);
                   }
                 });
  }

  void run_block(const Call& call, std::byte* memory, Index block, Index first_panel, Index end_panel) const {
    const Index batch = block / blocks_;
    const auto bound = [&](Index i) {
      return batch * batch_rows_ + std::min(tiles() * i / blocks_ * tile_rows, batch_rows_);
    };
    const Index row = bound(block % blocks_);
    const Index rows = bound(block % blocks_ + 1) - row;
    auto* starts = as<const std::byte*>(memory);
    gemm_.locate(starts, memory + rows * gemm_.segments * sizeof *starts, call.operands[0], row, rows);

    const std::byte* weights = constant_weights_ != nullptr ? constant_weights_ : call.shared_memory;
    weights += offset_of(packed_batches_, packed_batches_.rank(), batch);
    for (Index i = first_panel; i < end_panel; ++i) run_panel(call, starts, weights, panels_[i], row, rows);
  }

  void run_panel(const Call& call, const std::byte* const* starts, const std::byte* weights,
                 const Panels::Panel& panel, Index row, Index rows) const {
    const Index first_element = is_depthwise_ ? panel.column : panel.group * gemm_.depth;
    Product product{.a_step = gemm_.step,
                    .b = weights + panel.offset,
                    .c = {call.result + row * result_stride_ + panel.column * element_size_, result_stride_},
                    .rows = rows,
                    .columns = panel.columns,
                    .prefetches = panels_.bytes() > cached_weight_bytes};
    for (const Chunk& chunk : chunks_) {
      product.a = starts + chunk.segment * rows;
      product.a_offset = (first_element + chunk.start) * gemm_.step;
      product.segments = chunk.segments;
      product.depth = chunk.depth;
      if (&chunk == &chunks_.back()) product.finish = epilogue_.finish(call, row, panel.column);
      (is_depthwise_ ? multiplier_.multiply_depthwise : multiplier_.multiply)(product);
      product.b += chunk.segments * chunk.depth * panel.row_bytes;
      product.accumulates = true;
    }
    epilogue_.run(call, {row, rows, panel.column, panel.columns});
  }

  Gemm gemm_;
  Multiplier multiplier_;
  Index element_size_, columns_;
  bool is_depthwise_;
  Panels panels_;
  std::vector<Chunk> chunks_;
  Epilogue epilogue_;
  Index result_stride_;
  /// The distinct matrices of the weights; and for each batch of the result, where its matrix is packed.
  Layout source_batches_, packed_batches_;
  /// The rows of a batch, and the blocks that they are cut into.
  Index batch_rows_ = 0, blocks_ = 0;
  const std::byte* constant_weights_ = nullptr;
};

}  // namespace

Kernel make_gemm(const Contraction& contraction, const Gemm& gemm) {
  BlockedProduct product(contraction, gemm);
  Kernel kernel{.shared_bytes = product.shared_bytes(), .thread_bytes = product.thread_bytes()};
  kernel.run = std::move(product);
  return kernel;
}

}  // namespace stoker::kernels
