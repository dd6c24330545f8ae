#include <algorithm>
#include <array>
#include <cmath>

#include "base/data_type.h"
#include "base/integer.h"

#include "codegen/cuda/gemm.h"
#include "codegen/cuda/legalize.h"

namespace stoker::codegen::cuda {
namespace {

constexpr int row_bytes = 128;

struct Tiling {
  int rows, columns, warp_rows, warp_columns;
  int split = 1, stages = 2;

  int warps() const { return rows / warp_rows * (columns / warp_columns); }
  int shared_bytes(const Gemm& gemm) const {
    return stages * (rows + columns) * row_bytes + gemm.epilogue_bytes(rows, columns, split, warps());
  }
};

constexpr auto tilings = std::to_array<Tiling>({
    {16, 32, 16, 32},
    {32, 32, 16, 32},
    {32, 64, 16, 32},
    {32, 64, 32, 32},
    {32, 128, 32, 32},
    {64, 32, 16, 32},
    {64, 64, 16, 32},
    {64, 64, 32, 32},
    {128, 32, 32, 32},
    {64, 128, 32, 32},
    {128, 64, 32, 32},
    {64, 64, 64, 32},
    {128, 64, 64, 32},
    {64, 128, 64, 32},
    {128, 128, 64, 32},
    {128, 128, 64, 64},
});

Kernel write_gemm(const Gemm& gemm, const Tiling& tiling) {
  KernelSource source(gemm.site.plan, "gemm.cuh");
  gemm.describe(source, tiling.rows, tiling.columns, tiling.split,
                tiling.warp_rows * tiling.warp_columns / 256 / tiling.split, 24);
  source.alias("Math", gemm.uses_tensor_cores ? "TensorMath<Element>" : "PlainMath<Element>");
  source.constant("warp_rows", tiling.warp_rows);
  source.constant("warp_columns", tiling.warp_columns);
  source.constant("stages", tiling.stages);
  source.constant("has_weights", gemm.site.fusion.view(&gemm.node, 1).base->is<ir::Constant>());
  gemm.define_chunks(source, Reading::plain);
  return source.finish({gemm.tiles(tiling.rows, tiling.columns) * tiling.split, 32 * tiling.warps(),
                        tiling.shared_bytes(gemm), tiling.split});
}

double estimate(const Gemm& gemm, const Tiling& tiling, double steps) {
  const double blocks = gemm.site.typical(gemm.tiles(tiling.rows, tiling.columns)) * tiling.split;
  const double turns = std::ceil(blocks / gemm.site.hardware.multiprocessors);
  const double depth = 1.0 * row_bytes / size_of(gemm.type);
  // Each of a multiprocessor's four schedulers, per step of one warp. Small tiles wait more for shared
  // memory.
  const double rate = gemm.uses_tensor_cores ? 1200.0 / size_of(gemm.type) : 50;
  const double warp_step = tiling.warp_rows * tiling.warp_columns * depth / rate *
                           (1 + 8.0 / tiling.warp_rows + 4.0 / tiling.warp_columns);
  const double computing = warp_step * (std::ceil(turns * tiling.warps() / 4) + 0.3);
  const double loading =
      std::max(turns * (tiling.rows + tiling.columns) * row_bytes / 60, 500.0 / (tiling.stages - 1));
  const double finishing = turns * tiling.rows * tiling.columns / 30;
  return steps * (std::max(computing, loading) + 40) + finishing +
         (tiling.split > 1 ? 200 + turns * tiling.rows * tiling.columns / 6 : 0);
}

}  // namespace

std::vector<Candidate> portable_gemms(const Gemm& gemm) {
  const Hardware& hardware = gemm.site.hardware;
  const std::int64_t all_steps =
      ceil_div(gemm.site.typical(gemm.depth) * static_cast<std::int64_t>(size_of(gemm.type)), row_bytes);
  const bool can_split = hardware.is_hopper && is_float(gemm.type) && gemm.type != DataType::fp64;
  // Plain arithmetic unrolls a multiplication for each element of a chunk, and wide sums take two registers.
  const int most_sums = gemm.uses_tensor_cores        ? 64 * 64
                        : gemm.type == DataType::fp32 ? 64 * 32
                        : size_of(gemm.type) == 1     ? 16 * 32
                                                      : 32 * 32;
  std::vector<Candidate> candidates;
  for (Tiling tiling : tilings) {
    if (!gemm.suits_width(tiling.columns) || tiling.warp_rows * tiling.warp_columns > most_sums) continue;
    for (const int split : {1, 2, 3, 4, 6, 8}) {
      const std::int64_t blocks = gemm.site.typical(gemm.tiles(tiling.rows, tiling.columns)) * split;
      if (split > 1 && (!can_split || split > all_steps || blocks > 4 * hardware.multiprocessors)) break;
      const std::int64_t steps = ceil_div(all_steps, split);
      tiling.split = split;
      tiling.stages = static_cast<int>(std::clamp<std::int64_t>(
          steps + 1, 2, gemm.uses_tensor_cores && blocks <= hardware.multiprocessors ? 6 : 3));
      while (tiling.stages > 2 && tiling.shared_bytes(gemm) > std::min(hardware.shared_bytes, 100 * 1024))
        --tiling.stages;
      if (tiling.shared_bytes(gemm) > hardware.shared_bytes) continue;
      candidates.push_back({fmt::format("tile {}x{} warp {}x{} split {}", tiling.rows, tiling.columns,
                                        tiling.warp_rows, tiling.warp_columns, split),
                            estimate(gemm, tiling, steps), [=] { return write_gemm(gemm, tiling); }});
    }
  }
  return candidates;
}

}  // namespace stoker::codegen::cuda
