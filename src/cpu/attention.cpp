// Attention works on transposes: scores' = k q' and output' = v' weights'. So keys and values need no
// packing, the weights come out packed as the second product needs them, and the softmax never sums across a
// vector.

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>
#include <utility>

#include "base/integer.h"
#include "cpu/copy.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/narrow_multiplier.h"
#include "cpu/rows.h"

namespace stoker::kernels {
namespace {

// The scores of this many keys stay in the first cache.
constexpr Index key_block = 132;
// Where vectors are narrow, several panels of queries take turns at each block of keys, so that about this
// many queries share the cost of fetching it.
constexpr Index sharing_queries = 64;
constexpr Index most_panels = 4;
constexpr Index size = sizeof(float);
// A longer head is gathered again for each block of queries, a block of keys at a time.
constexpr Index most_gathered_bytes = 4 << 20;

// Keys and values are rounded again for each block of queries.
bool suits_bf16(std::span<const Layout> operands) {
  constexpr Index least_queries = 16;
  return operands[0].dims[2] >= least_queries && operands[1].is_packed() && operands[2].is_packed();
}

// `head` counts the result's heads, across the batch.
Matrix head_of(std::byte* data, const Layout& layout, Index head, Index heads) {
  const Index group = head % heads / (heads / layout.dims[1]);
  return {data + head / heads * layout.strides[0] + group * layout.strides[1], layout.strides[2],
          layout.strides[3]};
}

class Attention {
 public:
  Attention(const Layout& result, std::span<const Layout> operands, float scale, bool causal, bool allow_bf16)
      : narrow_(allow_bf16 && suits_bf16(operands) ? bf16_multiplier() : std::nullopt),
        multiplier_(narrow_ ? *narrow_ : vector_multiplier()),
        result_(result),
        operands_(operands.begin(), operands.end()),
        scale_(scale),
        causal_(causal),
        queries_(result.dims[2]),
        keys_(causal ? std::min(queries_, operands[1].dims[2]) : operands[1].dims[2]),
        key_depth_(operands[1].dims[3]),
        value_depth_(result.dims[3]),
        panel_width_(multiplier_.lanes * multiplier_.panel_vectors),
        query_block_(panel_width_ * std::clamp<Index>(sharing_queries / panel_width_, 1, most_panels)),
        gathered_keys_(choose_gathered_keys()) {}

  Index thread_bytes() const {
    const Index bias_bytes = key_block * panel_width_ * size;
    const Index narrowed_bytes =
        narrow_ ? key_block * narrow_->row_bytes(std::max(key_depth_, value_depth_)) : 0;
    const Index floats =
        gathered_floats() + (key_depth_ + value_depth_ + 2) * query_block_ + key_block * panel_width_;
    return round_up(floats * size + std::max(bias_bytes, narrowed_bytes), cache_line);
  }

  void operator()(const Call& call) const {
    const Index blocks = ceil_div(queries_, query_block_);
    const Index count = result_.dims[0] * result_.dims[1] * blocks;
    const auto run = [&, held = Gathered{}](Index begin, Index end, int thread) mutable {
      for (Index item = begin; item < end; ++item)
        attend(call, as<float>(call.memory_of(thread)), held, item / blocks, item % blocks * query_block_);
    };
    parallel_for(call.threads, count, result_.elements() * keys_ / 4, run);
  }

 private:
  /// Where the keys and the values in a thread's memory came from.
  using Gathered = std::array<const std::byte*, 2>;

  /// The queries that one product takes.
  struct Queries {
    Index first, count;
    /// Transposed, as a panel.
    float* elements;
    SoftmaxStep step;
    /// No later key has any weight for them.
    Index keys = 0;
  };

  static Matrix panel(float* data, Index width) {
    return {reinterpret_cast<std::byte*>(data), width * size, size};
  }

  // c = a b, or c += a b. Both b and c are panels.
  void multiply(float* c, Matrix a, const float* b, Index rows, Index depth, Index width,
                bool accumulates) const {
    std::array<const std::byte*, key_block> starts;  // NOLINT(*-member-init)
    for (Index first = 0; first < rows; first += key_block) {
      const Index count = std::min(key_block, rows - first);
      for (Index row = 0; row < count; ++row) starts[row] = a.at(first + row, 0);
      multiplier_.multiply({.a = starts.data(),
                            .a_step = a.column_stride,
                            .segments = 1,
                            .depth = depth,
                            .b = reinterpret_cast<const std::byte*>(b),
                            .output = {tile(c, width), accumulates},
                            .region = {first, count, 0, width}});
    }
  }

  static Tile tile(float* data, Index width) { return {reinterpret_cast<std::byte*>(data), width * size}; }

  // In both products, `spare` is memory for narrowed factors.
  void score_keys(const SoftmaxStep& step, Matrix keys, const float* q, float* spare) const {
    if (!narrow_) return multiply(step.scores, keys, q, step.keys, key_depth_, step.width, false);
    std::array<const std::byte*, key_block> starts;  // NOLINT(*-member-init)
    for (Index row = 0; row < step.keys; ++row) starts[row] = keys.at(row, 0);
    const Tile words = tile(spare, narrow_->row_bytes(key_depth_) / size);
    narrow_->narrow_rows(words, {starts.data(), step.keys, 1, key_depth_});
    multiply(step.scores, {words.data, words.stride, size}, q, step.keys, narrow_->words(key_depth_),
             step.width, false);
  }

  void add_values(const SoftmaxStep& step, Matrix values, float* spare) const {
    Index depth = step.keys;
    if (narrow_) {
      const Tile weights = tile(step.scores, step.width);
      const Tile words = tile(spare, round_up(value_depth_, multiplier_.lanes));
      narrow_->narrow_columns(weights, weights, depth, step.width);
      narrow_->narrow_columns(words, {values.data, values.row_stride}, depth, value_depth_);
      values = {words.data, words.stride, size};
      depth = narrow_->words(depth);
    }
    multiply(step.output, values.transposed(), step.scores, value_depth_, depth, step.width, true);
  }

  static void set_bias(SoftmaxStep& step, Matrix bias, Index queries, float* memory) {
    step.is_bias_uniform = bias.row_stride == 0 || queries == 1;
    step.bias = {bias.data, bias.column_stride};
    if (step.is_bias_uniform) return;
    const Matrix transposed = panel(memory, step.width);
    if (queries < step.width) std::fill_n(memory, step.keys * step.width, 0);
    copy(transposed, bias.transposed(), step.keys, queries, size);
    step.bias = {transposed.data, transposed.row_stride};
  }

  // Takes what it needs of `memory`. The panels of a block share `scores`.
  Queries begin_queries(Matrix q, Index first, float* scores, float*& memory) const {
    const Index count = std::min(panel_width_, queries_ - first);
    const Index width = round_up(count, multiplier_.lanes);
    const auto take = [&](Index rows, float fill) {
      std::fill_n(memory, rows * width, fill);
      return std::exchange(memory, memory + rows * width);
    };
    const SoftmaxStep step{.width = width,
                           .scores = scores,
                           .scale = scale_,
                           .horizon = keys_,
                           .greatest = take(1, -std::numeric_limits<float>::infinity()),
                           .total = take(1, 0),
                           .output = take(value_depth_, 0),
                           .depth = value_depth_};
    float* elements = take(key_depth_, 0);
    copy(panel(elements, width), q.from(first, 0).transposed(), key_depth_, count, size);
    if (narrow_) narrow_->narrow_columns(tile(elements, width), tile(elements, width), key_depth_, width);
    return {first, count, elements, step};
  }

  // Masks often hide the last keys: those that pad a sequence, or that come after the query.
  Index count_weighty_keys(const Call& call, Index head, const Queries& queries) const {
    const Index keys = causal_ ? std::min(keys_, queries.first + queries.count) : keys_;
    if (operands_.size() < 4 || operands_[3].strides.back() != size) return keys;
    const Matrix bias = head_of(call.operands[3], operands_[3], head, result_.dims[1]).from(queries.first, 0);
    Index count = 0;
    for (Index row = 0; row < (bias.row_stride == 0 ? 1 : queries.count) && count < keys; ++row)
      count = std::max(count, routines_.count_weighty_keys(as<float>(bias.at(row, 0)), keys));
    return count;
  }

  // The rows of a head often lie far apart, where they share few sets of a cache and are not fetched ahead.
  Index choose_gathered_keys() const {
    const auto is_dense = [](const Layout& x) { return x.axes(2, 4).is_dense(); };
    if (queries_ <= 2 * panel_width_ || (is_dense(operands_[1]) && is_dense(operands_[2]))) return 0;
    return keys_ * (key_depth_ + value_depth_) * size <= most_gathered_bytes ? keys_ : key_block;
  }

  Index gathered_floats() const {
    return round_up(gathered_keys_ * (key_depth_ + value_depth_), cache_line / size);
  }

  // Gives a head's keys and values from `key` on, in `memory` if they are to be gathered.
  std::pair<Matrix, Matrix> find_block(Matrix keys, Matrix values, Index key, float* memory,
                                       Gathered& held) const {
    if (gathered_keys_ == 0) return {keys.from(key, 0), values.from(key, 0)};
    const Index place = key % gathered_keys_;
    const Index first = key - place;
    const Matrix dense_keys = panel(memory, key_depth_);
    const Matrix dense_values = panel(memory + gathered_keys_ * key_depth_, value_depth_);
    if (const Gathered wanted{keys.at(first, 0), values.at(first, 0)};
        std::exchange(held, wanted) != wanted) {
      const Index count = std::min(gathered_keys_, keys_ - first);
      copy(dense_keys, keys.from(first, 0), count, key_depth_, size);
      copy(dense_values, values.from(first, 0), count, value_depth_, size);
    }
    return {dense_keys.from(place, 0), dense_values.from(place, 0)};
  }

  void attend(const Call& call, float* memory, Gathered& held, Index head, Index first_query) const {
    const auto operand = [&](int i) {
      return head_of(call.operands[i], operands_[i], head, result_.dims[1]);
    };
    float* gathered = std::exchange(memory, memory + gathered_floats());
    float* scores = std::exchange(memory, memory + key_block * panel_width_);
    std::array<Queries, most_panels> room;
    const std::span panels(room.data(),
                           ceil_div(std::min(query_block_, queries_ - first_query), panel_width_));
    Index end = 0;
    for (auto [i, queries] : std::views::enumerate(panels)) {
      queries = begin_queries(operand(0), first_query + i * panel_width_, scores, memory);
      queries.keys = count_weighty_keys(call, head, queries);
      end = std::max(end, queries.keys);
    }

    for (Index key = 0; key < end; key += key_block) {
      const auto [keys, values] = find_block(operand(1), operand(2), key, gathered, held);
      for (Queries& queries : panels) {
        SoftmaxStep& step = queries.step;
        step.keys = std::min(key_block, queries.keys - key);
        if (step.keys <= 0) continue;
        if (causal_) step.horizon = queries.first - key;
        score_keys(step, keys, queries.elements, memory);
        if (operands_.size() > 3) set_bias(step, operand(3).from(queries.first, key), queries.count, memory);
        routines_.advance_softmax(step);
        add_values(step, values, memory);
      }
    }
    for (const Queries& queries : panels) {
      routines_.end_softmax(queries.step);
      copy(head_of(call.result, result_, head, result_.dims[1]).from(queries.first, 0),
           panel(queries.step.output, queries.step.width).transposed(), queries.count, value_depth_, size);
    }
  }

  std::optional<NarrowMultiplier> narrow_;
  Multiplier multiplier_;
  RowRoutines routines_ = row_routines();
  Layout result_;
  std::vector<Layout> operands_;
  float scale_;
  bool causal_;
  Index queries_, keys_, key_depth_, value_depth_, panel_width_, query_block_;
  /// How many keys and values are copied together, or zero if they are read where they lie.
  Index gathered_keys_;
};

// So few queries would leave most lanes idle, were each lane a query.
bool suits_lone_queries(const Layout& result, std::span<const Layout> operands) {
  constexpr Index most_queries = 4;
  return result.dims[2] <= most_queries && result.is_packed() &&
         std::ranges::all_of(operands, &Layout::is_packed);
}

Kernel make_lone_queries(const Layout& result, const std::vector<Layout>& operands, float scale,
                         bool causal) {
  const Index queries = result.dims[2];
  const Index keys = operands[1].dims[2];
  const auto attend = [=, routine = row_routines().attend_alone](const Call& call, Index head, Index query,
                                                                 int thread) {
    const auto rows = [&](std::byte* data, const Layout& layout) {
      return Tile{head_of(data, layout, head, result.dims[1]).data, layout.strides[2]};
    };
    const auto operand = [&](int i) { return rows(call.operands[i], operands[i]); };
    routine({.query = operand(0).row<float>(query),
             .keys = operand(1),
             .values = operand(2),
             .count = causal ? std::min(keys, query + 1) : keys,
             .key_depth = operands[0].dims[3],
             .value_depth = result.dims[3],
             .scale = scale,
             .bias = operands.size() > 3 ? operand(3).row<float>(query) : nullptr,
             .scores = as<float>(call.memory_of(thread)),
             .output = rows(call.result, result).row<float>(query)});
  };
  const auto run = [=](const Call& call) {
    parallel_for(call.threads, result.elements() / result.dims[3], result.elements() * keys,
                 [&](Index begin, Index end, int thread) {
                   for (Index item = begin; item < end; ++item)
                     attend(call, item / queries, item % queries, thread);
                 });
  };
  return {.run = run, .thread_bytes = round_up(keys * size, cache_line)};
}

}  // namespace

Kernel make_attention(const Layout& result, std::span<const Layout> operands, float scale, bool causal,
                      bool allow_bf16) {
  if (suits_lone_queries(result, operands))
    return make_lone_queries(result, {operands.begin(), operands.end()}, scale, causal);
  const Attention attention(result, operands, scale, causal, allow_bf16);
  return {.run = attention, .thread_bytes = attention.thread_bytes()};
}

}  // namespace stoker::kernels
