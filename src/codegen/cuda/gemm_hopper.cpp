#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/integer.h"
#include "codegen/cuda/gemm.h"
#include "codegen/cuda/legalize.h"
#include "codegen/cuda/tensor_map.h"
#include "ir/builder.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

constexpr int max_sums_per_thread = 128;

struct Tiling {
  int rows;
  /// Warpgroups that share a tile, and teams of those that take turns.
  int groups, teams;
  int columns = 0, row_bytes = 0, split = 1, stages = 0;
  /// Blocks on one multiprocessor. Where there are fewer tiles, the room is for the kernels before and after.
  int resident = 1;
  bool is_persistent = false;
  /// The steps of weights that a block keeps for all its tiles, or 0.
  int kept_steps = 0;

  int sums_per_thread() const { return rows / groups * columns / 128; }
  int stage_bytes() const { return (rows + (kept_steps > 0 ? 0 : columns)) * row_bytes; }
  int shared_bytes(const Gemm& gemm) const {
    return stages * (stage_bytes() + 16) + kept_steps * columns * row_bytes +
           gemm.epilogue_bytes(rows, columns, split, 4 * groups * teams);
  }
  // Two warpgroups with many sums need the producer's registers too, which takes a whole warpgroup to give.
  int threads() const {
    return 128 * groups * teams + (groups * teams == 2 && sums_per_thread() > 64 ? 128 : 32);
  }
  // Those of a thread, less its sums and what the loops need.
  int spare_registers() const {
    const std::int64_t warps_per_scheduler = ceil_div(threads() / 32 * resident, 4);
    const std::int64_t all = threads() % 128 != 0 ? 512 / warps_per_scheduler / 8 * 8
                             : resident == 1      ? 232
                                                  : 0;
    return static_cast<int>(std::min<std::int64_t>(all, 232)) - sums_per_thread() - 40;
  }
};

constexpr auto arrangements =
    std::to_array<Tiling>({{64, 1, 1}, {128, 2, 1}, {128, 1, 1}, {256, 2, 1}, {64, 1, 2}, {128, 1, 2}});

std::int64_t element_bytes(const Gemm& gemm) { return static_cast<std::int64_t>(size_of(gemm.type)); }

// The limits are those of cuTensorMapEncodeIm2col.
bool can_copy_in_bulk(const Gemm& gemm) {
  const auto fits = [](const Sliding& w) {
    return w.stride <= 8 && std::max({w.before, w.after, (w.size - 1) * w.dilation}) <= 127;
  };
  const Edge weights = gemm.node.operands[1];
  const Dims& input = gemm.node.operands[0]->shape;
  return gemm.node.is<Conv>() && weights->is<Constant>() && weights->elements() != 0 &&
         gemm.windows.size() <= 2 && std::ranges::all_of(gemm.windows, fits) &&
         gemm.rows.bounds().min < (1 << 30) &&
         std::ranges::none_of(input, [](const Dim& size) { return size == 0; });
}

std::int64_t count_steps(const Gemm& gemm, int row_bytes) {
  return gemm.depth.value() / gemm.channels.value() *
         ceil_div(gemm.channels.value() * element_bytes(gemm), row_bytes);
}

// Pads each tap to whole runs of channels, and puts the columns in the order that fragments.cuh describes.
Edge arrange_weights(Edge weights, std::int64_t run) {
  weights = pad_axis_to(weights, -1, round_up(weights->shape.back(), Dim(run)));
  const Dim columns = round_up(weights->shape[0], Dim(column_unit));
  const Dim depth = weights->elements() / weights->shape[0];
  return transpose(reshape(pad_axis_to(weights, 0, columns), {columns / column_unit, 4, 4, 2 * depth}),
                   {0, 2, 1, 3});
}

void define_maps(KernelSource& source, const Gemm& gemm, const Tiling& tiling) {
  const Site& site = gemm.site;
  const Strided& view = site.fusion.view(&gemm.node, 0);
  plan::TensorMapArgumentT a = describe_tensor(site.plan, site.memory.place(view.base), view,
                                               gemm.node.operands[0]->shape, tiling.row_bytes, tiling.rows);
  a.box.resize(2);
  if (!gemm.windows.empty()) a.im2col = std::make_unique<plan::Im2colT>();
  for (std::size_t i = 0; i < gemm.windows.size(); ++i) {
    const Sliding& window = gemm.windows[gemm.windows.size() - 1 - i];
    a.im2col->lower_corner.push_back(static_cast<int>(-window.before));
    a.im2col->upper_corner.push_back(static_cast<int>(window.after - (window.size - 1) * window.dilation));
    a.steps[1 + i] = window.stride;
  }
  source.tensor_map("a_map", std::move(a));

  const std::int64_t run = tiling.row_bytes / element_bytes(gemm);
  const Place weights = site.memory.arranged(gemm.node.operands[1], fmt::format("runs of {}", run),
                                             [&](Edge w) { return arrange_weights(w, run); });
  const Dims shape{round_up(gemm.columns, Dim(column_unit)), count_steps(gemm, tiling.row_bytes) * run};
  source.tensor_map("b_map", describe_tensor(site.plan, weights, {{}, 0, {shape[1], 1}}, shape,
                                             tiling.row_bytes, tiling.columns));
}

// A block that keeps its weights must come back to the same columns.
std::int64_t count_resident(const Gemm& gemm, const Tiling& tiling) {
  const std::int64_t across = tiling.kept_steps > 0 ? ceil_div(gemm.columns.value(), tiling.columns) : 1;
  return tiling.resident * gemm.site.hardware.multiprocessors / across * across;
}

Kernel write_gemm(const Gemm& gemm, const Tiling& tiling) {
  KernelSource source(gemm.site.plan, "gemm_hopper.cuh");
  gemm.describe(source, tiling.rows, tiling.columns, tiling.split,
                tiling.sums_per_thread() / 8 / tiling.split,
                std::clamp(tiling.spare_registers() - 16, 8, 64));
  source.constant("steps", count_steps(gemm, tiling.row_bytes));
  source.constant("keeps_weights", tiling.kept_steps > 0);
  source.constant("groups", tiling.groups);
  source.constant("teams", tiling.teams);
  source.constant("stages", tiling.stages);
  source.constant("row_bytes", tiling.row_bytes);
  source.constant("is_persistent", tiling.is_persistent);
  source.constant("channels", gemm.channels.value());
  source.constant("group_columns", gemm.group_columns.value());
  source.constant("has_windows", !gemm.windows.empty());
  for (const auto& [axis, letter] : {std::pair(0, 'y'), {1, 'x'}}) {
    const Sliding window = gemm.windows.empty() ? Sliding() : gemm.windows[axis];
    source.add_member(fmt::format(
        "  static constexpr int taps_{0} = {1}, stride_{0} = {2}, dilation_{0} = {3}, before_{0} = {4};\n",
        letter, window.size, window.stride, window.dilation, window.before));
    if (!gemm.windows.empty()) source.size(axis == 0 ? "height" : "width", gemm.row_shape[1 + axis]);
  }
  // A tensor map cannot be empty. For an input that is all padding, copies start past the last image.
  const Dims& input = gemm.node.operands[0]->shape;
  if (!gemm.windows.empty())
    source.size("first_image", shape::equal(shape::min(input[1], input[2]), 0) * input[0]);
  define_maps(source, gemm, tiling);
  if (gemm.skips_zeros) gemm.define_chunks(source, Reading::sparse);

  const Dim tiles = gemm.tiles(tiling.rows, tiling.columns);
  const Dim blocks =
      tiling.is_persistent ? shape::min(tiles, count_resident(gemm, tiling)) : tiles * tiling.split;
  return source.finish({blocks, tiling.threads(), tiling.shared_bytes(gemm), tiling.split, tiling.resident});
}

// The constants are fitted to the tuner's measurements on an H100.
double estimate(const Gemm& gemm, const Tiling& tiling) {
  // Large clusters leave some multiprocessors out.
  const double multiprocessors =
      count_resident(gemm, tiling) * (tiling.split > 2 ? 0.9 : 1) / tiling.resident;
  const double blocks = gemm.site.typical(gemm.tiles(tiling.rows, tiling.columns)) * tiling.split;
  const double turns = std::max(std::ceil(blocks / multiprocessors), 1.0);
  const double together = std::min<double>(turns, tiling.resident);
  const double steps = ceil_div(count_steps(gemm, tiling.row_bytes), tiling.split);
  // Narrow tiles are bound by reading shared memory.
  const double multiplying =
      tiling.rows * std::max(tiling.columns, 46 + tiling.columns / 2) * tiling.row_bytes / 8000.0;
  const double loading =
      tiling.stage_bytes() / std::min(220.0, 14700 / std::clamp(blocks, 1.0, multiprocessors));
  const double waiting = steps * turns > tiling.stages * together ? 460 / (tiling.stages * together) : 0;
  const double main_loop =
      steps * std::cbrt(std::pow(multiplying, 3) + std::pow(loading, 3) + std::pow(waiting, 3));
  const double epilogue = tiling.sums_per_thread() * (gemm.is_ragged ? 12 : 2.7) *
                          (tiling.spare_registers() < 24 ? 3 : 1) / tiling.split;
  const double exchange = tiling.split > 1 ? 130 + tiling.rows * tiling.columns / 6.8 : 0;
  const double later_turn =
      tiling.teams * together > 1 ? std::max(main_loop, 0.4 * (main_loop + epilogue)) : main_loop + epilogue;
  // Shared memory that this kernel takes is missed by the next, which starts early.
  const double crowding =
      tiling.shared_bytes(gemm) / 560.0 + (tiling.resident == 1 ? 130 : 0) + (tiling.kept_steps > 0 ? 70 : 0);
  return main_loop + epilogue + turns * exchange + (turns - 1) * later_turn + crowding;
}

// Gives the tiling as many stages as fit, and tells whether it is worth a try.
bool complete(const Gemm& gemm, Tiling& tiling) {
  const Hardware& hardware = gemm.site.hardware;
  const Dim tiles = gemm.tiles(tiling.rows, tiling.columns);
  const std::int64_t steps = count_steps(gemm, tiling.row_bytes);
  const int room = tiling.resident * hardware.multiprocessors;
  if (tiling.split > steps ||
      (tiling.split > 1 && (tiling.teams > 1 || gemm.site.typical(tiles) * tiling.split >
                                                    std::min(room, 2 * hardware.multiprocessors))))
    return false;
  if (tiling.teams > 1 && gemm.site.typical(tiles) <= room) return false;
  if (tiling.rows > 64 && tiling.rows >= 2 * gemm.site.typical(gemm.rows)) return false;

  if (tiling.sums_per_thread() > max_sums_per_thread || tiling.spare_registers() < -8) return false;

  tiling.is_persistent = tiling.split == 1 && gemm.site.typical(tiles) > room;
  const bool can_keep =
      tiling.is_persistent && gemm.goes_across() && 10 * count_resident(gemm, tiling) >= 9 * room;
  if (tiling.kept_steps > 0 && !can_keep) return false;
  const std::int64_t own_steps =
      ceil_div(steps, tiling.split) * (tiling.is_persistent ? ceil_div(gemm.site.typical(tiles), room) : 1);
  tiling.stages = static_cast<int>(std::min<std::int64_t>(own_steps, 16));
  while (tiling.stages > 0 && tiling.shared_bytes(gemm) > hardware.shared_bytes_among(tiling.resident))
    --tiling.stages;
  return tiling.stages >= std::min<std::int64_t>(own_steps, 3);
}

void offer_residencies(const Gemm& gemm, Tiling tiling, std::vector<Candidate>& candidates) {
  int last_stages = 0;
  for (tiling.resident = 3; tiling.resident >= 1; --tiling.resident) {
    if (!complete(gemm, tiling)) continue;
    // More room is no use where the stages and the grid stay the same.
    if (std::exchange(last_stages, tiling.stages) == tiling.stages && !tiling.is_persistent) continue;
    candidates.push_back({fmt::format("tile {}x{} groups {} teams {} split {} resident {} stages {} kept {}",
                                      tiling.rows, tiling.columns, tiling.groups, tiling.teams, tiling.split,
                                      tiling.resident, tiling.stages, tiling.kept_steps),
                          estimate(gemm, tiling), [=] { return write_gemm(gemm, tiling); }});
  }
}

}  // namespace

std::vector<Candidate> hopper_gemms(const Gemm& gemm) {
  if (!gemm.site.hardware.is_hopper || !gemm.uses_tensor_cores || !can_copy_in_bulk(gemm)) return {};
  // A run of channels may reach beyond the last, where it reads zeros, but not into the next group.
  const std::int64_t channel_bytes = gemm.channels.value() * element_bytes(gemm);
  int row_bytes = 128;
  while (row_bytes > 32 && (gemm.group_columns != gemm.columns ? channel_bytes % row_bytes != 0
                                                               : channel_bytes <= row_bytes / 2))
    row_bytes /= 2;

  std::vector<Candidate> candidates;
  for (Tiling tiling : arrangements) {
    tiling.row_bytes = row_bytes;
    for (tiling.columns = column_unit; tiling.columns <= 256; tiling.columns += column_unit) {
      if (!gemm.suits_width(tiling.columns)) continue;
      for (const int split : {1, 2, 3, 4, 6, 8}) {
        tiling.split = split;
        for (const std::int64_t kept_steps : {count_steps(gemm, row_bytes), std::int64_t{0}}) {
          tiling.kept_steps = static_cast<int>(std::min<std::int64_t>(kept_steps, 1000));
          offer_residencies(gemm, tiling, candidates);
        }
      }
    }
  }
  return candidates;
}

}  // namespace stoker::codegen::cuda
