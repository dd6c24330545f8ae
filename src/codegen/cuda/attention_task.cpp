#include <algorithm>
#include <bit>
#include <cmath>

#include "base/data_type.h"
#include "base/integer.h"
#include "codegen/cuda/evaluator.h"
#include "codegen/cuda/legalize.h"
#include "codegen/cuda/tasks.h"
#include "codegen/cuda/tensor_map.h"
#include "scalar/masking.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

struct Tiling {
  int query_warps, key_warps, warp_queries, warp_keys;
  /// The blocks of a cluster, which take turns at the keys.
  int split = 1;

  int queries() const { return query_warps * warp_queries; }
  int keys() const { return key_warps * warp_keys; }
  int warps() const { return query_warps * key_warps; }
};

/// The sizes of an Attention node.
struct Heads {
  explicit Heads(const Site& site)
      : node(site.anchor()),
        type(node.operands[0]->type),
        count(node.shape[0] * node.shape[1]),
        queries(node.shape[2]),
        keys(node.operands[1]->shape[2]),
        depth(node.operands[0]->shape[3].value()),
        value_depth(node.shape[3].value()),
        uses_tensor_cores(is_half(type) && site.hardware.has_tensor_cores()) {}

  Dim blocks(const Tiling& tiling) const {
    return count * ceil_div(queries, Dim(tiling.queries())) * tiling.split;
  }
  int stages(const Tiling& tiling) const { return keys.bounds().max <= tiling.keys() ? 1 : 2; }

  int shared_bytes(const Tiling& tiling) const {
    const auto row_bytes = [&](std::int64_t elements) {
      return round_up(elements, 16) * size_of(type) + chunk_bytes;
    };
    const std::int64_t operands =
        tiling.queries() * row_bytes(depth) +
        stages(tiling) * tiling.keys() * (row_bytes(depth) + row_bytes(value_depth));
    const std::int64_t results =
        (round_up(value_depth, 16) + 6) * tiling.key_warps * tiling.queries() * sizeof(float);
    return static_cast<int>(std::max(operands, results));
  }

  const Node& node;
  DataType type;
  Dim count, queries, keys;
  std::int64_t depth, value_depth;
  bool uses_tensor_cores;
};

// Gives a function the parameters (head of the whole batch, row), and gives the first three coordinates.
Position position_in_head(DeviceFunction& function, const Heads& heads, const Dim& rows) {
  Position position = unflatten(function.parameter(heads.count), {heads.node.shape[0], heads.node.shape[1]});
  position.push_back(function.parameter(rows));
  return position;
}

void define_row(const Site& site, KernelSource& source, const Heads& heads, int operand,
                std::string_view name) {
  const Dims& shape = heads.node.operands[operand]->shape;
  DeviceFunction row(source, 1);
  Position position = position_in_head(row, heads, shape[2]);
  position[1] = position[1] / (heads.node.shape[1] / shape[1]);
  const Strided& view = site.fusion.view(&heads.node, operand);
  row.define("const Element*", name,
             fmt::format("{} + {}", source.read(site.memory.place(view.base)),
                         row.value_of(view.offset_of(position)).text));
}

// What both forms need. A bias is loaded in vectors of `bias_lanes`.
void describe(const Site& site, KernelSource& source, const Heads& heads, int bias_lanes) {
  const Attention& op = *heads.node.as<Attention>();
  const bool has_bias = heads.node.operands.size() > 3;
  source.alias("Element", memory_type(heads.type));
  source.constant("depth", heads.depth);
  source.constant("value_depth", heads.value_depth);
  source.constant("scale", fmt::format("float({})", std::min(op.scale, 1e38)));
  source.constant("is_causal", op.causal);
  source.constant("has_bias", has_bias);
  source.constant("hiding_bias", fmt::format("float({})", scalar::hiding_bias));
  source.size("queries", heads.queries);
  source.size("keys", heads.keys);

  if (has_bias) {
    const Edge operand = heads.node.operands[3];
    DeviceFunction bias(source, bias_lanes);
    Guard guard;
    Position position = position_in_head(bias, heads, heads.queries);
    position.push_back(bias.lanes_along(heads.keys, guard));
    bias.define_vector(
        "float", "bias",
        Evaluator(site, bias).element(operand, repeated_position(position, operand->shape), guard));
  }

  DeviceFunction epilogue(source, 8);
  Guard none;
  Position position = position_in_head(epilogue, heads, heads.queries);
  position.push_back(epilogue.lanes_along(heads.value_depth, none));
  Evaluator(site, epilogue).define_epilogue(position);
}

Kernel write_attention(const Site& site, const Tiling& tiling) {
  const Heads heads(site);
  KernelSource source(site.plan, "attention.cuh");
  describe(site, source, heads, 8);
  source.alias("Math", heads.uses_tensor_cores ? "TensorMath<Element>" : "PlainMath<Element>");
  source.constant("query_warps", tiling.query_warps);
  source.constant("key_warps", tiling.key_warps);
  source.constant("warp_queries", tiling.warp_queries);
  source.constant("warp_keys", tiling.warp_keys);
  source.constant("stages", heads.stages(tiling));
  source.constant("split", tiling.split);
  define_row(site, source, heads, 0, "q_row");
  define_row(site, source, heads, 1, "k_row");
  define_row(site, source, heads, 2, "v_row");
  return source.finish({heads.blocks(tiling), 32 * tiling.warps(), heads.shared_bytes(tiling), tiling.split});
}

double estimate(const Site& site, const Heads& heads, const Tiling& tiling) {
  const double blocks = site.typical(heads.blocks(tiling));
  const double steps = ceil_div(site.typical(heads.keys), tiling.keys() * tiling.split);
  const double products = 1.0 * tiling.warp_queries * tiling.warp_keys * (heads.depth + heads.value_depth);
  const double warp_step =
      products / (heads.uses_tensor_cores ? 400 : 30) * (tiling.warp_queries == 16 ? 1.15 : 1) + 60;
  const double block_turns = std::ceil(blocks / site.hardware.multiprocessors);
  const double computing = steps * warp_step * (std::ceil(block_turns * tiling.warps() / 4) + 0.7);
  const double loading =
      block_turns * steps * tiling.keys() * (heads.depth + heads.value_depth) * size_of(heads.type) / 70;
  const double merging = tiling.key_warps * tiling.queries() + (tiling.split > 1 ? 1500 : 0);
  return computing + loading * 0.6 + steps * 150 + block_turns * merging;
}

// A decoder's few queries would leave most of the GPU idle.
void offer_splits(const Site& site, const Heads& heads, Tiling tiling, Task& task) {
  const auto can_split = [&] {
    return site.hardware.is_hopper && tiling.split <= 8 && heads.stages(tiling) > 1 &&
           site.typical(heads.keys) > tiling.keys() * (tiling.split / 2) &&
           site.typical(heads.blocks(tiling)) <= 2 * site.hardware.multiprocessors;
  };
  for (; tiling.split == 1 || can_split(); tiling.split *= 2) {
    task.candidates.push_back(
        {fmt::format("queries {}x{} keys {}x{} split {}", tiling.query_warps, tiling.warp_queries,
                     tiling.key_warps, tiling.warp_keys, tiling.split),
         estimate(site, heads, tiling), [=] { return write_attention(site, tiling); }});
  }
}

struct HopperTiling {
  /// Warpgroups of a block, and blocks of a multiprocessor.
  int groups, resident;
  int keys;
  int row_bytes = 0, stages = 0;

  int queries() const { return 64 * groups; }
  int shared_bytes(const Heads& heads) const {
    const auto padded = [&](std::int64_t depth) { return round_up(2 * depth, row_bytes); };
    return static_cast<int>(queries() * padded(heads.depth) +
                            stages * (keys * (padded(heads.depth) + padded(heads.value_depth)) + 16));
  }
};

Kernel write_attention(const Site& site, const HopperTiling& tiling) {
  const Heads heads(site);
  KernelSource source(site.plan, "attention_hopper.cuh");
  describe(site, source, heads, 2);
  source.constant("block_keys", tiling.keys);
  source.constant("row_bytes", tiling.row_bytes);
  source.constant("stages", tiling.stages);
  source.size("heads", heads.node.shape[1]);
  source.size("heads_per_group", heads.node.shape[1] / heads.node.operands[1]->shape[1]);
  for (const auto& [operand, name] : {std::pair(0, "q_map"), {1, "k_map"}, {2, "v_map"}}) {
    const Strided& view = site.fusion.view(&heads.node, operand);
    source.tensor_map(name, describe_tensor(site.plan, site.memory.place(view.base), view,
                                            heads.node.operands[operand]->shape, tiling.row_bytes,
                                            operand == 0 ? tiling.queries() : tiling.keys));
  }
  return source.finish({heads.count * ceil_div(heads.queries, Dim(tiling.queries())), 128 * tiling.groups,
                        tiling.shared_bytes(heads), 1, tiling.resident});
}

double estimate(const Site& site, const Heads& heads, const HopperTiling& tiling) {
  const double blocks = site.typical(heads.count) * ceil_div(site.typical(heads.queries), tiling.queries());
  const double turns = std::ceil(blocks / site.hardware.multiprocessors);
  const double steps = ceil_div(site.typical(heads.keys), tiling.keys);
  // One warpgroup's step: what it keeps a unit busy for, and how long it takes alone.
  const double busy = tiling.keys * (1.6 + (heads.depth + heads.value_depth) / 80.0) + 30;
  const double alone = 1.7 * busy + 150;
  const double together = std::min<double>(turns, tiling.resident);
  // Bulk copies are slow for rows that start or end within a sector.
  const double bytes_per_ns = heads.depth % 16 == 0 && heads.value_depth % 16 == 0 ? 80 : 16;
  const double loading = tiling.keys * (heads.depth + heads.value_depth) * 2 / bytes_per_ns;
  const double step = std::max({alone + (together * tiling.groups - 1) * busy / 3,
                                together * tiling.groups * busy, together * loading});
  // The warpgroups of one block tend to want the same unit at the same time.
  return turns / together * (steps * step * (tiling.groups > 1 ? 1.2 : 1) + (together > 1 ? 500 : 900)) + 300;
}

void offer_hopper_forms(const Site& site, const Heads& heads, Task& task) {
  if (!site.hardware.is_hopper || !heads.uses_tensor_cores || heads.keys == 0) return;
  // Copies cost by the row, so wide rows are taken wherever they need no more padding.
  const auto fills_wide_rows = [](std::int64_t depth) { return round_up(depth, 32) % 64 == 0; };
  for (const auto& [groups, resident] : {std::pair(1, 4), {1, 3}, {1, 2}, {2, 2}, {2, 1}, {3, 1}, {4, 1}}) {
    for (const int keys : {64, 96, 128, 160, 224}) {
      HopperTiling tiling{groups, resident, keys,
                          fills_wide_rows(heads.depth) && fills_wide_rows(heads.value_depth) ? 128 : 64};
      const int needed = static_cast<int>(
          std::min<std::int64_t>(ceil_div(std::min<std::int64_t>(heads.keys.bounds().max, 1024), keys), 4));
      for (tiling.stages = needed;
           tiling.shared_bytes(heads) > site.hardware.shared_bytes_among(resident) && tiling.stages > 0;)
        --tiling.stages;
      const std::int64_t registers =
          keys * (heads.node.operands.size() > 3 ? 9 : 6) / 8 + round_up(heads.value_depth, 32) / 2 + 30;
      if (tiling.stages < std::min(needed, 2) || registers > std::min(512 / (groups * resident), 255))
        continue;
      task.candidates.push_back({fmt::format("groups {} resident {} keys {}", groups, resident, keys),
                                 estimate(site, heads, tiling),
                                 [=] { return write_attention(site, tiling); }});
    }
  }
}

}  // namespace

Task attention_task(const Site& site) {
  const Heads heads(site);
  Task task{"attention",
            {},
            2 * site.typical(heads.count * heads.queries * heads.keys) * (heads.depth + heads.value_depth)};
  offer_hopper_forms(site, heads, task);
  for (const int query_warps : {1, 2, 3, 4, 5, 8}) {
    for (const int key_warps : {1, 2, 4}) {
      for (const int warp_queries : {16, 32}) {
        for (const int warp_keys : {32, 64}) {
          const Tiling tiling{query_warps, key_warps, warp_queries, warp_keys};
          const bool fits =
              tiling.warps() <= 10 && heads.shared_bytes(tiling) <= site.hardware.shared_bytes &&
              warp_queries * (heads.value_depth + warp_keys) <= (tiling.warps() > 8 ? 16 : 32) * 128 + 1024;
          if (fits) offer_splits(site, heads, tiling, task);
        }
      }
    }
  }
  return task;
}

}  // namespace stoker::codegen::cuda
