#include "codegen/cuda/gemm.h"

#include <algorithm>

#include "base/data_type.h"
#include "base/integer.h"
#include "codegen/cuda/evaluator.h"
#include "codegen/cuda/legalize.h"

namespace stoker::codegen::cuda {
namespace {

// The position of a chunk among the taps and channels of one filter.
Position position_in_depth(DeviceFunction& function, const Gemm& gemm) {
  Dims shape;
  for (const ir::Sliding& window : gemm.windows) shape.emplace_back(window.size);
  const std::int64_t unit = chunk_elements(gemm.type);
  shape.push_back(gemm.channels / unit);
  Position position = unflatten(function.parameter(gemm.depth / unit), shape);
  position.back() = position.back() * unit;
  return position;
}

void define_chunk(DeviceFunction& function, const Gemm& gemm, int operand, const Position& position,
                  const Guard& guard, Reading reading) {
  const Strided& view = gemm.site.fusion.view(&gemm.node, operand);
  const std::string pointer =
      function.source().read(gemm.site.memory.place(view.base), reading == Reading::sparse);
  const std::string address =
      fmt::format("{} + {}", pointer, function.value_of(view.offset_of(position)).text);
  function.define("Origin", operand == 0 ? "a_chunk" : "b_chunk",
                  fmt::format("{{{}, bool({})}}", address, function.all_of(guard).text));
}

}  // namespace

Gemm::Gemm(const Site& site) : site(site), node(site.anchor()), type(node.operands[0]->type) {
  const auto* conv = node.as<ir::Conv>();
  const auto first_row_axis = conv ? node.shape.begin() : node.shape.end() - 2;
  batch_shape.assign(node.shape.begin(), first_row_axis);
  row_shape.assign(first_row_axis, node.shape.end() - 1);
  batches = shape::product(batch_shape);
  rows = shape::product(row_shape);
  columns = node.shape.back();
  group_columns = columns / (conv ? conv->groups : 1);
  depth = channels = node.operands[1]->shape.back();
  if (conv) windows = conv->axes;
  skips_zeros = conv && conv->skips_zeros && is_float(type);
  for (const ir::Sliding& window : windows) depth = depth * window.size;
  const ir::Edge result = site.group.result;
  is_ragged = result->rank() > 0 && result->shape.back() == columns && !shape::is_multiple(columns, 8);
  const bool rounds = site.arithmetic.precision == Precision::tf32 && site.arithmetic.is_lowered(node);
  uses_tensor_cores =
      site.hardware.has_tensor_cores() && (is_half(type) || (type == DataType::fp32 && rounds));
}

bool Gemm::suits_width(int tile_columns) const {
  if (group_columns != columns) return shape::is_multiple(group_columns, tile_columns);
  const std::int64_t needed = round_up(std::max<std::int64_t>(site.typical(columns), 1), column_unit);
  return 4 * round_up(needed, tile_columns) <= 5 * needed;
}

Dim Gemm::tiles(int tile_rows, int tile_columns) const {
  return batches * ceil_div(rows, Dim(tile_rows)) * ceil_div(columns, Dim(tile_columns));
}

void Gemm::describe(KernelSource& source, int tile_rows, int tile_columns, int split, int vectors_per_thread,
                    int spare_registers) const {
  source.alias("Element", memory_type(type));
  source.alias("Lanes", uses_tensor_cores ? "TensorLanes" : "PlainLanes");
  source.constant("tile_rows", tile_rows);
  source.constant("tile_columns", tile_columns);
  source.constant("split", split);
  source.constant("spare_registers", spare_registers);
  source.constant("has_whole_rows", shape::is_multiple(rows, tile_rows));
  source.constant("has_whole_columns", shape::is_multiple(columns, tile_columns));
  source.constant("goes_across", goes_across());
  source.constant("skips_zeros", skips_zeros);
  source.size("batches", batches);
  source.size("rows", rows);
  source.size("columns", columns);

  DeviceFunction epilogue(source, 8);
  Position position = unflatten(epilogue.parameter(batches), batch_shape);
  for (const Dim& coordinate : unflatten(epilogue.parameter(rows), row_shape)) position.push_back(coordinate);
  Guard guard;
  position.push_back(epilogue.lanes_along(columns, guard));
  const Evaluator::Finished finished = Evaluator(site, epilogue).run_epilogue(position, guard);

  const ir::Edge result = site.group.result;
  const Place place = site.memory.place(result);
  const Dim offset = place.offset_of(finished.position, result->shape);
  if (std::ranges::any_of(site.group.epilogue, [](ir::Edge x) { return x->is<ir::Pad>(); })) {
    guard.clear();
    epilogue.confine(finished.position.back(), result->shape.back(), guard);
  }
  if (!is_ragged || !epilogue.store_ragged(place, offset, finished.value, position.back(), columns)) {
    epilogue.store(place, offset, finished.value, guard);
  }
  epilogue.define_epilogue(register_type(node.type), vectors_per_thread <= 4);
}

// A dimension of 1 has a stride of 0, so a batch repeats by itself.
void Gemm::define_chunks(KernelSource& source, Reading weights) const {
  source.size("chunks", depth / chunk_elements(type));
  DeviceFunction a(source, 1);
  Position position = unflatten(a.parameter(batches), batch_shape);
  for (const Dim& coordinate : unflatten(a.parameter(rows), row_shape)) position.push_back(coordinate);
  const Dim group = a.parameter(columns) / group_columns;
  Position inner = position_in_depth(a, *this);
  Guard inside;
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const ir::Sliding& window = windows[i];
    Dim& coordinate = position[1 + i] =
        position[1 + i] * window.stride + inner[i] * window.dilation - window.before;
    if (window.before > 0 || window.after > 0)
      coordinate = a.confine(coordinate, node.operands[0]->shape[1 + i], inside);
  }
  position.push_back(group * channels + inner.back());
  define_chunk(a, *this, 0, position, inside, Reading::plain);

  DeviceFunction b(source, 1);
  position = unflatten(b.parameter(batches), batch_shape);
  position.push_back(b.parameter(columns));
  inner = position_in_depth(b, *this);
  position.append_range(inner);
  define_chunk(b, *this, 1, position, {}, weights);
}

int Gemm::epilogue_bytes(int tile_rows, int tile_columns, int split, int warps) const {
  constexpr int unit_elements = 32 * 8;
  constexpr int rest_of_mailbox = 64;
  const std::int64_t mailed =
      split == 1 ? 0 : round_up(tile_rows * tile_columns / unit_elements, split) * sizeof(float);
  const std::int64_t staged = is_ragged ? warps * size_of(site.fusion.stored_type(site.group.result)) : 0;
  return static_cast<int>((mailed + staged) * unit_elements) + rest_of_mailbox;
}

Task gemm_task(const Site& site) {
  const Gemm gemm(site);
  Task task{gemm.windows.empty() ? "matmul" : "conv", hopper_gemms(gemm),
            2 * site.typical(gemm.node.elements() * gemm.depth)};
  // Hopper's form keeps its weights in an order of its own, so no other competes with it.
  if (!task.candidates.empty()) return task;
  task.candidates = portable_gemms(gemm);
  if (std::optional<Candidate> library = library_gemm(gemm)) task.candidates.push_back(std::move(*library));
  return task;
}

}  // namespace stoker::codegen::cuda
