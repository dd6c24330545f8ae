#include "cpu/gemm.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "base/integer.h"
#include "cpu/blocking.h"
#include "cpu/epilogue.h"
#include "cpu/gemm_weights.h"
#include "cpu/memory.h"
#include "cpu/strassen.h"

namespace stoker::kernels {
namespace {

// This much of a panel, and as much again that is being fetched, stay in the second cache beside the rows of
// x.
constexpr Index chunk_bytes = 128 << 10;
// Weights up to this size stay in cache, so short blocks of rows can read them again and again.
constexpr Index cached_weight_bytes = 192 << 10;
// Larger ones do too, but fetching them ahead matters more unless this many rows read them.
constexpr Index barely_cached_weight_bytes = 600 << 10;
constexpr Index many_rows = 600;
constexpr Index least_block_rows = 48;
constexpr Index most_block_rows = 264;
// Weights this small do so little for each row that only a taller block pays for its own start.
constexpr Index tiny_weight_bytes = 4 << 10;
constexpr Index thin_block_rows = 192;
// Narrower panels read a block's rows so often that half as many are better kept in cache.
constexpr Index wide_panel_columns = 64;
constexpr Index cached_row_bytes = 512 << 10;
// Weights are fetched ahead, so this many bytes of them cost no more than an element from another core's
// cache.
constexpr Index weight_bytes_for_each_element = 10;
// An epilogue waits for this many results, to pay for its own start.
constexpr Index epilogue_elements = 6144;

/// A part of the depth: some whole segments, or a piece of one.
struct Chunk {
  Index segment, segments, start, depth;
};

std::vector<Chunk> cut_into_chunks(Index segments, Index depth, Index chunk_depth) {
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

class BlockedProduct {
 public:
  BlockedProduct(const Contraction& contraction, Gemm gemm)
      : gemm_(std::move(gemm)),
        weights_(contraction, gemm_),
        depth_(gemm_.segments * gemm_.depth),
        columns_(contraction.result.dims.back()),
        narrow_row_bytes_(narrow() ? narrow()->row_bytes(depth_) : 0),
        chunks_(choose_chunks(contraction.result.type)),
        epilogue_(contraction.result, contraction.epilogue, true) {
    const Index batches = weights_.batches();
    const Index rows = contraction.result.elements() / columns_ / batches;
    has_many_rows_ = rows >= many_rows;
    has_cached_weights_ =
        panels().bytes() <= (has_many_rows_ ? barely_cached_weight_bytes : cached_weight_bytes);
    if (rows == 1) product_panels_ = weights_.multiplier().lone_row_panels;
    blocking_ = {batches,
                 rows,
                 panels().size(),
                 block_rows(rows, contraction.threads.count),
                 contraction.threads.count,
                 product_panels_};
    band_rows_ = blocking_.most_rows();
    work_ = contraction.result.elements() * (1 + depth_ / 8) + weights_.bytes() / 4 / product_panels_;
    packs_in_blocks_ = weights_.constant() == nullptr && batches > 1 && weights_.matrices() == batches &&
                       has_cached_weights_ && rows == blocking_.most_rows();
    consider_strassen(rows, contraction.threads.count);
  }

  Index shared_bytes() const { return packs_in_each_run() ? weights_.bytes() : 0; }
  Index thread_bytes() const {
    return own_bytes() +
           blocking_.most_rows() *
               (narrow_row_bytes_ + gemm_.segments * Index{sizeof(std::byte*)} + gemm_.row_bytes);
  }

  void run(const Call& call) const {
    if (packs_in_each_run()) weights_.pack(call.shared_memory, call.operands[1], call.threads);
    blocking_.for_each(call, work_, [&](const Block& block, std::byte* memory) {
      run_block(call, block, memory, strassen_.has_value());
    });
  }

  bool can_run_rows() const { return weights_.constant() != nullptr && weights_.batches() == 1; }

  // Timing decides where these rows begin, and under Strassen's method that would decide their bits.
  void run_rows(const Call& call, Rows rows) const {
    for (Index row = rows.begin; row < rows.end; row += band_rows_) {
      run_block(call,
                {.row = row, .rows = std::min(band_rows_, rows.end - row), .end_panel = panels().size()},
                call.memory_of(0), false);
    }
  }

 private:
  using Block = Blocking::Block;

  const Panels& panels() const { return weights_.panels(); }
  const std::optional<NarrowMultiplier>& narrow() const { return weights_.narrow(); }
  bool packs_in_each_run() const { return weights_.constant() == nullptr && !packs_in_blocks_; }

  // A thread's memory starts with what it packs, or with what Strassen's method needs. Its rows follow.
  Index own_bytes() const {
    if (strassen_) return strassen_->thread_bytes();
    return packs_in_blocks_ ? round_up(panels().bytes(), cache_line) : 0;
  }

  // Extra words apply to the whole depth, and only sums of floats can be carried on.
  std::vector<Chunk> choose_chunks(DataType type) const {
    const Chunk whole =
        narrow() ? Chunk{0, 1, 0, narrow()->words(depth_)} : Chunk{0, gemm_.segments, 0, gemm_.depth};
    if (type == DataType::int32 || (narrow() && narrow()->extra_words > 0)) return {whole};
    return cut_into_chunks(whole.segments, whole.depth,
                           chunk_bytes / (weights_.panel_columns() * size_of(type)));
  }

  Index block_rows(Index rows, int threads) const {
    if (panels().bytes() <= tiny_weight_bytes) return thin_block_rows;
    if (has_cached_weights_) return least_block_rows;
    Index most = narrow() ? cached_row_bytes / narrow_row_bytes_
                          : most_block_rows / (weights_.panel_columns() < wide_panel_columns ? 2 : 1);
    // Threads that keep to their own rows pass less between their caches, but each reads all the weights.
    if (panels().bytes() < rows * (gemm_.depth + columns_) * weight_bytes_for_each_element)
      most = std::min(most, round_up(ceil_div(rows, threads), Multiplier::tile_rows));
    return std::clamp(most, least_block_rows, most_block_rows);
  }

  void consider_strassen(Index rows, int threads) {
    const Index balanced_pairs =
        std::ranges::count_if(std::views::iota(Index{0}, panels().size() / 2),
                              [&](Index pair) { return weights_.is_balanced_pair(2 * pair); });
    if (balanced_pairs == 0) return;
    const Blocking blocking(1, rows, panels().size(), Strassen::block_rows(columns_, threads), threads, 2);
    const Index thread_columns =
        balanced_pairs * 2 * weights_.panel_columns() * std::min<Index>(blocking.blocks(), threads) / threads;
    if (!Strassen::pays(blocking.most_rows(), thread_columns)) return;
    strassen_.emplace(blocking.most_rows(), depth_);
    blocking_ = blocking;
  }

  // The busiest memory of the rows that follow a block, were they dense. `x_end` is that of its last segment.
  Ahead next_rows(const Output& output, const std::byte* x_end, Index row, Index rows) const {
    // A few rows are in cache already, and the next may be another thread's.
    if (!has_many_rows_) return {};
    const std::byte* result = output.tile.row<std::byte>(row + rows);
    const Index bytes = rows * columns_ * Index{sizeof(float)};
    if (const Tile residual = output.finish.residual; residual.data != nullptr)
      return {result, residual.row<std::byte>(row + rows) - result, bytes};
    return gemm_.segments == 1 && depth_ > columns_ ? Ahead::halves(x_end, rows * depth_ * gemm_.step)
                                                    : Ahead::halves(result, bytes);
  }

  // The block's matrix, packed.
  const std::byte* find_weights(const Call& call, const Block& block, std::byte* memory) const {
    if (!packs_in_blocks_)
      return (packs_in_each_run() ? call.shared_memory : weights_.constant()) + weights_.offset(block.batch);
    weights_.pack_panels(memory, call.operands[1], block.batch, block.first_panel, block.end_panel);
    return memory;
  }

  void run_block(const Call& call, const Block& block, std::byte* memory, bool tries_strassen) const {
    const auto& [batch, row, rows, first_panel, end_panel, is_resumed] = block;
    const Tile narrowed{memory + own_bytes(), narrow_row_bytes_};
    auto* starts = narrowed.row<const std::byte*>(rows);
    const Output output = epilogue_.output(call);
    Ahead ahead{};
    if (!is_resumed) {
      gemm_.locate(starts, reinterpret_cast<std::byte*>(starts + rows * gemm_.segments), call.operands[0],
                   row, rows);
      ahead = next_rows(output, starts[rows * gemm_.segments - 1] + gemm_.depth * gemm_.step, row, rows);
      if (tries_strassen) strassen_->begin_block(memory, {starts, starts + rows});
      if (narrow()) {
        narrow()->narrow_rows(narrowed, {starts, rows, gemm_.segments, gemm_.depth});
        for (Index i = 0; i < rows; ++i) starts[i] = narrowed.row<std::byte>(i);
      }
    }

    const std::byte* weights = find_weights(call, block, memory);
    const bool takes_pairs = tries_strassen && Strassen::takes_block(memory);
    Region done{row, rows, panels()[first_panel].column, 0};
    for (Index i = first_panel; i < end_panel;) {
      const bool is_pair = takes_pairs && i % 2 == 0 && weights_.is_balanced_pair(i);
      const bool is_bundle =
          product_panels_ > 1 && i % product_panels_ == 0 && weights_.are_whole(i, product_panels_);
      const Index count = is_pair ? 2 : is_bundle ? product_panels_ : 1;
      const Region region{row, rows, panels()[i].column, count * panels()[i].columns};
      if (is_pair) {
        strassen_->multiply(memory, weights + panels()[i].offset, output, region);
      } else {
        run_panels(output, starts, weights, panels()[i], region,
                   ahead.part(i - first_panel, end_panel - first_panel));
      }
      done.columns += region.columns;
      i += count;
      if (i < end_panel && done.rows * done.columns < epilogue_elements) continue;
      epilogue_.run(call, done);
      done.column += std::exchange(done.columns, 0);
    }
  }

  // `panel` is the first of those that the region covers.
  void run_panels(const Output& output, const std::byte* const* starts, const std::byte* weights,
                  const Panels::Panel& panel, const Region& region, const Ahead& ahead) const {
    Product product{.a_step = gemm_.step,
                    .b = weights + panel.offset,
                    .output = {output.tile},
                    .region = region,
                    .is_output_cold = true,
                    .padding = gemm_.padding,
                    .panel_stride = panels().depth() * panel.row_bytes};
    for (const Chunk& chunk : chunks_) {
      product.a = starts + chunk.segment * region.rows;
      product.a_offset = (panel.group * gemm_.depth + chunk.start) * gemm_.step;
      product.segments = chunk.segments;
      product.depth = chunk.depth;
      if (&chunk == &chunks_.back()) product.output.finish = output.finish;
      const Index b_bytes = chunk.segments * chunk.depth * panel.row_bytes;
      product.ahead = has_cached_weights_ ? ahead : Ahead::after(product.b, b_bytes);
      weights_.multiplier().multiply(product);
      product.b += b_bytes;
      product.output.accumulates = true;
    }
  }

  Gemm gemm_;
  GemmWeights weights_;
  Index depth_, columns_, narrow_row_bytes_;
  std::vector<Chunk> chunks_;
  Epilogue epilogue_;
  /// The panels that one product takes: several for a lone row.
  Index product_panels_ = 1;
  std::optional<Strassen> strassen_;
  Blocking blocking_;
  /// The height of a block within a chain.
  Index band_rows_ = 0;
  Index work_ = 0;
  bool has_many_rows_ = false, has_cached_weights_ = false;
  /// Small matrices that vary, and that each meet one block, are packed by that block, and so stay in cache.
  bool packs_in_blocks_ = false;
};

}  // namespace

Kernel make_gemm(const Contraction& contraction, const Gemm& gemm) {
  const auto product = std::make_shared<const BlockedProduct>(contraction, gemm);
  Kernel kernel{std::bind_front(&BlockedProduct::run, product), product->shared_bytes(),
                product->thread_bytes()};
  if (product->can_run_rows())
    kernel.banded = banded_by_rows(contraction.result, std::bind_front(&BlockedProduct::run_rows, product));
  return kernel;
}

}  // namespace stoker::kernels
