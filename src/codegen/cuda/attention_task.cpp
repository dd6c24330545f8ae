#include <algorithm>
#include <bit>
#include <cmath>

#include "base/data_type.h"
#include "base/integer.h"
#include "codegen/cuda/evaluator.h"
#include "codegen/cuda/legalize.h"
#include "codegen/cuda/tasks.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

struct Tiling {
  int query_warps, key_warps, warp_queries, warp_keys;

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

Kernel write_attention(const Site& site, const Tiling& tiling) {
  const Heads heads(site);
  const Attention& op = *heads.node.as<Attention>();
  const bool has_bias = heads.node.operands.size() > 3;
  KernelSource source(site.plan, "attention.cuh");
  source.alias("Element", memory_type(heads.type));
  source.alias("Math", heads.uses_tensor_cores ? "TensorMath<Element>" : "PlainMath<Element>");
  source.constant("depth", heads.depth);
  source.constant("value_depth", heads.value_depth);
  source.constant("scale", fmt::format("float({})", std::min(op.scale, 1e38)));
  source.constant("is_causal", op.causal);
  source.constant("has_bias", has_bias);
  source.constant("query_warps", tiling.query_warps);
  source.constant("key_warps", tiling.key_warps);
  source.constant("warp_queries", tiling.warp_queries);
  source.constant("warp_keys", tiling.warp_keys);
  source.constant("stages", heads.stages(tiling));
  source.size("queries", heads.queries);
  source.size("keys", heads.keys);
  define_row(site, source, heads, 0, "q_row");
  define_row(site, source, heads, 1, "k_row");
  define_row(site, source, heads, 2, "v_row");

  if (has_bias) {
    const Edge operand = heads.node.operands[3];
    DeviceFunction bias(source, 8);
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
  return source.finish({heads.count * ceil_div(heads.queries, Dim(tiling.queries())), 32 * tiling.warps(),
                        heads.shared_bytes(tiling)});
}

double estimate(const Site& site, const Heads& heads, const Tiling& tiling) {
  const double blocks = heads.count.hint() * ceil_div(heads.queries.hint(), tiling.queries());
  const double steps = ceil_div(heads.keys.hint(), tiling.keys());
  const double products = 1.0 * tiling.warp_queries * tiling.warp_keys * (heads.depth + heads.value_depth);
  const double warp_step =
      products / (heads.uses_tensor_cores ? 400 : 30) * (tiling.warp_queries == 16 ? 1.15 : 1) + 60;
  const double block_turns = std::ceil(blocks / site.hardware.multiprocessors);
  const double computing = steps * warp_step * (std::ceil(block_turns * tiling.warps() / 4) + 0.7);
  const double loading =
      block_turns * steps * tiling.keys() * (heads.depth + heads.value_depth) * size_of(heads.type) / 70;
  return computing + loading * 0.6 + steps * 150 + block_turns * tiling.key_warps * tiling.queries();
}

}  // namespace

Task attention_task(const Site& site) {
  const Heads heads(site);
  Task task{"attention",
            {},
            2 * (heads.count * heads.queries * heads.keys).hint() * (heads.depth + heads.value_depth)};
  for (const int query_warps : {1, 2, 3, 4, 5, 8}) {
    for (const int key_warps : {1, 2, 4}) {
      for (const int warp_queries : {16, 32}) {
        for (const int warp_keys : {32, 64}) {
          const Tiling tiling{query_warps, key_warps, warp_queries, warp_keys};
          const bool fits =
              tiling.warps() <= 10 && heads.shared_bytes(tiling) <= site.hardware.shared_bytes &&
              warp_queries * (heads.value_depth + warp_keys) <= (tiling.warps() > 8 ? 16 : 32) * 128 + 1024;
          if (!fits) continue;
          task.candidates.push_back(
              {fmt::format("queries {}x{} keys {}x{}", query_warps, warp_queries, key_warps, warp_keys),
               estimate(site, heads, tiling), [=] { return write_attention(site, tiling); }});
        }
      }
    }
  }
  return task;
}

}  // namespace stoker::codegen::cuda
