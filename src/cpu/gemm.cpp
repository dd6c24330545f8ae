#include "cpu/gemm.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "base/integer.h"
#include "cpu/blocking.h"
#include "cpu/epilogue.h"
#include "cpu/memory.h"
#include "cpu/packed_weights.h"
#include "cpu/panels.h"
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

// Narrowing x takes about as long as this many products with each element, and with each row.
constexpr Index least_narrow_columns = 16;
constexpr Index least_narrow_weights = 512;

std::optional<NarrowMultiplier> choose_narrowing(const Contraction& contraction, const Gemm& gemm) {
  const Index columns = contraction.result.dims.back();
  const Index depth = gemm.segments * gemm.depth;
  if (contraction.result.type != DataType::fp32 || contraction.packed == nullptr || gemm.groups > 1 ||
      gemm.step != sizeof(float) || columns < least_narrow_columns || depth * columns < least_narrow_weights)
    return std::nullopt;
  const auto bytes =
      contraction.has_byte_factors ? byte_multiplier(contraction.has_reduced_weights) : std::nullopt;
  return bytes || !contraction.allow_bf16 ? bytes : bf16_multiplier();
}

// A few columns would leave most lanes idle. Long rows pay for adding up the lanes instead.
bool suits_single_columns(const Contraction& contraction, const Gemm& gemm) {
  const Index lanes = vector_multiplier().lanes;
  const Index columns = contraction.result.dims.back() / gemm.groups;
  return contraction.result.type == DataType::fp32 && gemm.step == sizeof(float) && 2 * columns <= lanes &&
         (gemm.depth % lanes == 0 || gemm.depth >= 4 * lanes) &&
         gemm.segments * gemm.depth >= 4 * lanes * columns;
}

class BlockedProduct {
 public:
  BlockedProduct(const Contraction& contraction, Gemm gemm)
      : gemm_(std::move(gemm)),
        narrow_(choose_narrowing(contraction, gemm_)),
        form_(narrow_                                    ? Form::narrow_panels
              : suits_single_columns(contraction, gemm_) ? Form::columns
                                                         : Form::panels),
        multiplier_(narrow_                  ? *narrow_
                    : form_ == Form::columns ? column_multiplier()
                                             : find_multiplier(contraction.result.type)),
        depth_(gemm_.segments * gemm_.depth),
        narrow_row_bytes_(narrow_ ? narrow_->row_bytes(depth_) : 0),
        columns_(contraction.result.dims.back()),
        panels_(multiplier_, contraction.result.type,
                narrow_ ? narrow_->words(depth_) + narrow_->extra_words : depth_, columns_, gemm_.groups),
        chunks_(choose_chunks(contraction.result.type)),
        epilogue_(contraction.result, contraction.epilogue, true) {
    place_matrices();
    const Index batches = packed_batches_.elements();
    const Index rows = contraction.result.elements() / columns_ / batches;
    has_many_rows_ = rows >= many_rows;
    has_cached_weights_ =
        panels_.bytes() <= (has_many_rows_ ? barely_cached_weight_bytes : cached_weight_bytes);
    if (rows == 1) bundle_ = multiplier_.lone_row_panels;
    blocking_ = {batches, rows, ceil_div(panels_.size(), bundle_),
                 block_rows(rows, contraction.threads.count), contraction.threads.count};
    work_ = contraction.result.elements() * (1 + depth_ / 8) + packed_bytes() / 4 / bundle_;
    packs_in_blocks_ = contraction.packed == nullptr && batches > 1 &&
                       source_batches_.elements() == batches && has_cached_weights_ &&
                       rows == blocking_.most_rows();
    if (contraction.packed == nullptr) return;
    const auto pack_constants = [&](std::byte* to) {
      pack(to, contraction.constant_weights, contraction.threads);
    };
    has_spreads_ = form_ == Form::panels && contraction.result.type == DataType::fp32 && batches == 1 &&
                   gemm_.groups == 1 && Strassen::suits(depth_, columns_);
    constant_weights_ =
        contraction.packed->get(form_, packed_bytes() + has_spreads_ * panels_.size() * sizeof(Spread),
                                pack_constants, unpacker(contraction));
    if (has_spreads_) consider_strassen(rows, contraction.threads.count);
  }

  Index shared_bytes() const {
    return constant_weights_ == nullptr && !packs_in_blocks_ ? packed_bytes() : 0;
  }
  Index thread_bytes() const {
    return own_weight_bytes() + strassen_bytes() +
           blocking_.most_rows() *
               (narrow_row_bytes_ + gemm_.segments * Index{sizeof(std::byte*)} + gemm_.row_bytes);
  }

  void run(const Call& call) const {
    if (shared_bytes() > 0) pack(call.shared_memory, call.operands[1], call.threads);
    blocking_.for_each(call, work_, [&](Blocking::Block block, std::byte* memory) {
      block.first_panel *= bundle_;
      block.end_panel = std::min(block.end_panel * bundle_, panels_.size());
      run_block(call, block, memory, strassen_.has_value());
    });
  }

  bool can_run_rows() const { return constant_weights_ != nullptr && packed_batches_.elements() == 1; }

  // Timing decides where these rows begin, and under Strassen's method that would decide their bits.
  void run_rows(const Call& call, Rows rows) const {
    for (Index row = rows.begin; row < rows.end; row += blocking_.most_rows()) {
      run_block(call, {0, row, std::min(blocking_.most_rows(), rows.end - row), 0, panels_.size()},
                call.memory_of(0), false);
    }
  }

 private:
  Index panel_columns() const { return multiplier_.panel_vectors * multiplier_.lanes; }
  Index packed_bytes() const { return source_batches_.elements() * panels_.bytes(); }
  Index own_weight_bytes() const { return packs_in_blocks_ ? round_up(panels_.bytes(), cache_line) : 0; }
  Index strassen_bytes() const { return strassen_ ? strassen_->thread_bytes() : 0; }

  // Extra words apply to the whole depth, and only sums of floats can be carried on.
  std::vector<Chunk> choose_chunks(DataType type) const {
    const Chunk whole =
        narrow_ ? Chunk{0, 1, 0, narrow_->words(depth_)} : Chunk{0, gemm_.segments, 0, gemm_.depth};
    if (type == DataType::int32 || (narrow_ && narrow_->extra_words > 0)) return {whole};
    return cut_into_chunks(whole.segments, whole.depth, chunk_bytes / (panel_columns() * size_of(type)));
  }

  Index block_rows(Index rows, int threads) const {
    if (panels_.bytes() <= tiny_weight_bytes) return thin_block_rows;
    if (has_cached_weights_) return least_block_rows;
    Index most = narrow_ ? cached_row_bytes / narrow_row_bytes_
                         : most_block_rows / (panel_columns() < wide_panel_columns ? 2 : 1);
    // Threads that keep to their own rows pass less between their caches, but each reads all the weights.
    if (panels_.bytes() < rows * (gemm_.depth + columns_) * weight_bytes_for_each_element)
      most = std::min(most, round_up(ceil_div(rows, threads), Multiplier::tile_rows));
    return std::clamp(most, least_block_rows, most_block_rows);
  }

  bool is_balanced_pair(Index first) const {
    const Spread* spreads = as<Spread>(constant_weights_ + packed_bytes()) + first;
    return are_whole(first, 2) && Strassen::are_balanced(spreads[0], spreads[1]);
  }

  void consider_strassen(Index rows, int threads) {
    if (gemm_.segments > 1 || gemm_.step != sizeof(float)) return;
    const Index pairs = ceil_div(panels_.size(), 2);
    const Blocking blocking(1, rows, pairs, Strassen::most_rows, threads);
    const Index balanced_pairs = std::ranges::count_if(
        std::views::iota(Index{0}, pairs), [&](Index pair) { return is_balanced_pair(2 * pair); });
    const Index thread_columns =
        balanced_pairs * 2 * panel_columns() * std::min<Index>(blocking.blocks(), threads) / threads;
    if (!Strassen::pays(blocking.most_rows(), thread_columns)) return;
    strassen_.emplace(blocking.most_rows(), depth_);
    blocking_ = blocking;
    bundle_ = 2;
  }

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

  Matrix source_matrix(std::byte* weights, Index batch) const {
    const Indices& strides = gemm_.weights.strides;
    const int rank = source_batches_.rank();
    return {weights + offset_of(source_batches_, rank, batch), strides[rank], strides.back()};
  }

  PackedWeights::Convert unpacker(const Contraction& contraction) const {
    if (narrow_ || source_batches_.elements() > 1 || gemm_.weights.type != contraction.result.type) return {};
    return std::bind_front(&Panels::unpack, panels_, source_matrix(contraction.constant_weights, 0));
  }

  void pack(std::byte* to, std::byte* weights, Threads threads) const {
    const Index wide_bytes = depth_ * panel_columns() * Index{sizeof(float)};
    const AlignedBytes memory = narrow_ ? allocate_aligned(threads.count * wide_bytes, cache_line) : nullptr;
    const auto pack_panel = [&](Index batch, Index panel, int thread) {
      const Matrix source = source_matrix(weights, batch);
      std::byte* matrix = to + batch * panels_.bytes();
      if (narrow_) {
        return panels_.pack_narrowed(matrix, panel, source, gemm_.weights.type, depth_, *narrow_,
                                     memory.get() + thread * wide_bytes);
      }
      panels_.pack(matrix, panel, source, gemm_.weights.type);
      if (has_spreads_ && are_whole(panel, 1))
        as<Spread>(to + packed_bytes())[panel] = Strassen::measure(matrix + panels_[panel].offset, depth_);
    };
    parallel_for(threads, source_batches_.elements() * panels_.size(), packed_bytes() / 4,
                 [&](Index begin, Index end, int thread) {
                   for (Index item = begin; item < end; ++item)
                     pack_panel(item / panels_.size(), item % panels_.size(), thread);
                 });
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
  const std::byte* find_weights(const Call& call, const Blocking::Block& block, std::byte* memory) const {
    if (packs_in_blocks_) {
      for (Index panel = block.first_panel; panel < block.end_panel; ++panel)
        panels_.pack(memory, panel, source_matrix(call.operands[1], block.batch), gemm_.weights.type);
      return memory;
    }
    return (constant_weights_ != nullptr ? constant_weights_ : call.shared_memory) +
           offset_of(packed_batches_, packed_batches_.rank(), block.batch);
  }

  void run_block(const Call& call, const Blocking::Block& block, std::byte* memory,
                 bool tries_strassen) const {
    const auto& [batch, row, rows, first_panel, end_panel, is_resumed] = block;
    const Tile narrowed{memory + own_weight_bytes() + strassen_bytes(), narrow_row_bytes_};
    auto* starts = narrowed.row<const std::byte*>(rows);
    const Output output = epilogue_.output(call);
    Ahead ahead{};
    if (!is_resumed) {
      gemm_.locate(starts, reinterpret_cast<std::byte*>(starts + rows * gemm_.segments), call.operands[0],
                   row, rows);
      ahead = next_rows(output, starts[rows * gemm_.segments - 1] + gemm_.depth * gemm_.step, row, rows);
      if (tries_strassen) strassen_->begin_block(memory, {starts, starts + rows});
      if (narrow_) {
        narrow_->narrow_rows(narrowed, {starts, rows, gemm_.segments, gemm_.depth});
        for (Index i = 0; i < rows; ++i) starts[i] = narrowed.row<std::byte>(i);
      }
    }

    const std::byte* weights = find_weights(call, block, memory);
    const bool takes_pairs = tries_strassen && Strassen::takes_block(memory);
    Region done{row, rows, panels_[first_panel].column, 0};
    for (Index i = first_panel; i < end_panel;) {
      const bool is_pair = takes_pairs && i % 2 == 0 && is_balanced_pair(i);
      const Index count = is_pair || (!strassen_ && i % bundle_ == 0 && are_whole(i, bundle_)) ? bundle_ : 1;
      const Region region{row, rows, panels_[i].column, count * panels_[i].columns};
      if (is_pair) {
        strassen_->multiply(memory, weights + panels_[i].offset, output, region);
      } else {
        run_panels(output, starts, weights, panels_[i], region,
                   ahead.part(i - first_panel, end_panel - first_panel));
      }
      done.columns += region.columns;
      i += count;
      if (i < end_panel && done.rows * done.columns < epilogue_elements) continue;
      epilogue_.run(call, done);
      done.column += std::exchange(done.columns, 0);
    }
  }

  bool are_whole(Index first, Index count) const {
    if (first + count > panels_.size()) return false;
    const Panels::Panel &panel = panels_[first], &last = panels_[first + count - 1];
    return panel.group == last.group && last.column + last.columns - panel.column == count * panel_columns();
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
                    .panel_stride = panels_.depth() * panel.row_bytes};
    for (const Chunk& chunk : chunks_) {
      product.a = starts + chunk.segment * region.rows;
      product.a_offset = (panel.group * gemm_.depth + chunk.start) * gemm_.step;
      product.segments = chunk.segments;
      product.depth = chunk.depth;
      if (&chunk == &chunks_.back()) product.output.finish = output.finish;
      const Index b_bytes = chunk.segments * chunk.depth * panel.row_bytes;
      product.ahead = has_cached_weights_ ? ahead : Ahead::after(product.b, b_bytes);
      multiplier_.multiply(product);
      product.b += b_bytes;
      product.output.accumulates = true;
    }
  }

  Gemm gemm_;
  std::optional<NarrowMultiplier> narrow_;
  Form form_;
  Multiplier multiplier_;
  Index depth_, narrow_row_bytes_, columns_;
  Panels panels_;
  std::vector<Chunk> chunks_;
  Epilogue epilogue_;
  /// The distinct matrices of the weights; and for each batch of the result, where its matrix is packed.
  Layout source_batches_, packed_batches_;
  /// The panels that are shared out together: those that a lone row meets at once, or a pair for `strassen_`.
  Index bundle_ = 1;
  std::optional<Strassen> strassen_;
  Blocking blocking_;
  Index work_ = 0;
  bool has_many_rows_ = false, has_cached_weights_ = false;
  /// Small matrices that vary, and that each meet one block, are packed by that block, and so stay in cache.
  bool packs_in_blocks_ = false;
  const std::byte* constant_weights_ = nullptr;
  /// Whether a `Spread` for each panel follows them. Only the weights' shape decides, so all who share them
  /// agree.
  bool has_spreads_ = false;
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
