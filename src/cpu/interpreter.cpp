#include "cpu/interpreter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/memory.h"

namespace stoker::kernels {
namespace {

using scalar::Program;

constexpr Index stack_bytes = 24576;
constexpr Index greatest_slot_bytes = 4096;
// Rows shorter than this are joined where they are adjacent, since each would end in a part of a vector.
constexpr Index short_columns = 128;
// A block this narrow uses whole cache lines of a tensor that is read down its columns.
constexpr Index transposing_columns = 32;

}  // namespace

struct Interpreter::State {
  alignas(cache_line) std::array<std::byte, stack_bytes> stack;
  /// The inputs and then the result, at the start of the plane in hand.
  std::array<Matrix, Program::max_values + 1> matrices;
  /// The values' tiles. As structs, they would be stored in halves and loaded whole, which stalls a
  /// processor.
  std::array<std::byte*, Program::max_values> starts;
  std::array<Index, Program::max_values> strides;
  /// For an input with one row: where the copy in its slot came from.
  std::array<const std::byte*, Program::max_values> copied_from;

  bool joins_rows, are_indices_within;

  Tile tile(std::size_t value) const { return {starts[value], strides[value]}; }
  Tile place(std::size_t value, Tile tile) {
    return {starts[value] = tile.data, strides[value] = tile.stride};
  }
};

Interpreter::Interpreter(const Program& program, std::vector<Layout> layouts, std::span<const Lookup> lookups)
    : layouts_(std::move(layouts)),
      lookups_(std::from_range, lookups),
      values_(program.size()),
      input_count_(program.first_literal()),
      first_instruction_(program.first_instruction()) {
  join_axes(layouts_, 2, 1);
  Index widest = 1;
  for (int i = 0; i < program.size(); ++i) {
    values_[i].element_size = static_cast<Index>(size_of(program.type_of(i)));
    if (const scalar::Literal* literal = program.literal(i)) values_[i].literal = literal->bits;
    widest = std::max(widest, values_[i].element_size);
  }
  for (int i = 0; const Lookup& lookup : lookups_) values_[lookup.table].lookup = i++;
  operations_ = choose_operations(program, [&](Term term) { return find_blend(term); });
  const Index slots = std::max(assign_slots(), 1);
  slot_bytes_ = std::min<Index>(greatest_slot_bytes, stack_bytes / slots / cache_line * cache_line);
  block_elements_ = slot_bytes_ / widest;
  block_columns_ = block_elements_;
  // Columns are looked up once for each block, so that pays for tall blocks too.
  const auto picks_columns = [&](const Lookup& lookup) { return picks_same_columns(lookup); };
  if (std::ranges::any_of(layouts_, &Layout::is_transposed) ||
      (!operations_.empty() && std::ranges::any_of(lookups_, picks_columns))) {
    const Index rows = layouts_[0].dims[layouts_[0].rank() - 2];
    block_columns_ = std::min(block_elements_, std::max(transposing_columns, block_elements_ / rows));
  }
}

bool Interpreter::picks_same_columns(const Lookup& lookup) const {
  const Layout& indices = layouts_[lookup.indices];
  return indices.dims.end()[-2] > 1 && indices.strides.end()[-2] == 0 &&
         layouts_[lookup.table].strides.back() == 0 &&
         layouts_[lookup.table].element_size() == sizeof(float) && lookup.picker.stride == sizeof(float) &&
         std::in_range<std::int32_t>(lookup.picker.count);
}

Blend Interpreter::find_blend(Term term) const {
  if (values_[term.table].lookup < 0 || term.weights >= input_count_ || values_[term.weights].lookup >= 0)
    return nullptr;
  const Lookup& lookup = lookups_[values_[term.table].lookup];
  const Layout& weights = layouts_[term.weights];
  if (layouts_[term.table].is_packed() && layouts_[lookup.indices].strides.back() == 0 &&
      weights.strides.back() == 0)
    return blends().of_rows;
  return picks_same_columns(lookup) && weights.is_packed() ? blends().of_columns : nullptr;
}

int Interpreter::assign_slots() {
  if (operations_.empty()) return 0;
  std::vector<int> last_use(values_.size(), -1);
  for (const Operation& operation : operations_) {
    for (const int operand : operation.reads()) last_use[operand] = operation.result;
  }
  int slots = 0;
  for (int i = 0; i < first_instruction_; ++i) {
    const bool is_read_in_place = i < input_count_ && layouts_[i].is_packed() && values_[i].lookup < 0;
    if (last_use[i] >= 0 && !is_read_in_place) values_[i].slot = slots++;
  }
  std::vector<int> unused;
  for (const Operation& operation : operations_) {
    if (&operation == &operations_.back() && layouts_.back().is_packed()) break;
    if (unused.empty()) unused.push_back(slots++);
    values_[operation.result].slot = unused.back();
    unused.pop_back();
    for (const int operand : operation.reads()) {
      if (operand < first_instruction_ || last_use[operand] != operation.result) continue;
      unused.push_back(values_[operand].slot);
      last_use[operand] = -1;
    }
  }
  return slots;
}

bool Interpreter::run(std::byte* result, std::span<std::byte* const> inputs, const Region& region) const {
  State state;  // NOLINT(*-member-init): clearing it would cost more than most runs.
  state.joins_rows = region.rows > 1 && region.columns < std::min(short_columns, block_columns_);
  state.are_indices_within = true;
  place_literals(state, region);
  std::fill_n(state.copied_from.begin(), input_count_, nullptr);

  const int row_axis = layouts_[0].rank() - 2;
  const Index plane_rows = layouts_[0].dims[row_axis];
  for (Index row = region.row, end = row + region.rows; row < end;) {
    for (int i = 0; i <= input_count_; ++i) {
      std::byte* data = i < input_count_ ? inputs[i] : result;
      state.matrices[i] = rows_from(layouts_[i], data, row).from(0, region.column);
    }
    const Index rows = std::min(end - row, row_axis == 0 ? plane_rows : plane_rows - row % plane_rows);
    run_plane(state, rows, region.columns);
    row += rows;
  }
  return state.are_indices_within;
}

void Interpreter::place_literals(State& state, const Region& region) const {
  const Index count = state.joins_rows ? std::min(region.rows * region.columns, block_elements_)
                                       : std::min(region.columns, block_columns_);
  for (int i = input_count_; i < first_instruction_; ++i) {
    Value value = values_[i];
    if (value.slot < 0) continue;
    const Tile tile = state.place(i, {state.stack.data() + value.slot * slot_bytes_,
                                      state.joins_rows ? region.columns * value.element_size : 0});
    copy({tile.data, 0, value.element_size}, {reinterpret_cast<std::byte*>(&value.literal), 0, 0}, 1, count,
         value.element_size);
  }
}

void Interpreter::run_plane(State& state, Index rows, Index columns) const {
  const bool is_plain_copy = operations_.empty() && block_columns_ == block_elements_ && columns >= 8;
  const bool is_one_block = is_plain_copy || (operations_.size() == 1 && operations_[0].blend != nullptr &&
                                              values_.back().slot < 0);
  const Index block_columns = is_one_block ? columns : std::min(columns, block_columns_);
  const Index block_rows = is_one_block ? rows : block_elements_ / block_columns;
  for (Index row = 0; row < rows; row += block_rows) {
    for (Index column = 0; column < columns; column += block_columns) {
      run_block(state,
                {row, std::min(block_rows, rows - row), column, std::min(block_columns, columns - column)});
    }
  }
}

void Interpreter::fetch(State& state, int input, const Matrix& to, const Region& block) const {
  const Value& value = values_[input];
  const Matrix from = state.matrices[input].from(block.row, block.column);
  if (value.lookup < 0) return copy(to, from, block.rows, block.columns, value.element_size);
  const Lookup& lookup = lookups_[value.lookup];
  const Matrix indices = state.matrices[lookup.indices].from(block.row, block.column);
  if (block.rows > 1 && to.column_stride == value.element_size && picks_same_columns(lookup)) {
    const Tap tap{.table = from, .indices = indices, .picker = lookup.picker};
    state.are_indices_within &=
        blends().pick_columns({to.data, to.row_stride}, {&tap, 1}, block.rows, block.columns);
    return;
  }
  state.are_indices_within &=
      lookup.picker.gather({to, indices, from, block.rows, block.columns}, value.element_size);
}

void Interpreter::load_inputs(State& state, const Region& block) const {
  for (int i = 0; i < input_count_; ++i) {
    const Value& value = values_[i];
    const Matrix from = state.matrices[i].from(block.row, block.column);
    if (value.slot < 0) {
      state.place(i, {from.data, from.row_stride});
      continue;
    }
    const bool is_one_row = from.row_stride == 0 && value.lookup < 0;
    if (is_one_row && state.copied_from[i] == from.data && from.column_stride == 0) continue;
    const Tile tile{state.stack.data() + value.slot * slot_bytes_,
                    is_one_row ? 0 : block.columns * value.element_size};
    fetch(state, i, {tile.data, tile.stride, value.element_size},
          {block.row, is_one_row ? 1 : block.rows, block.column, block.columns});
    state.place(i, tile);
    state.copied_from[i] = from.data;
  }
}

[[gnu::noinline]] void Interpreter::blend(State& state, const Operation& operation, Tile to,
                                          const Region& block) const {
  const auto matrix = [&](int input) { return state.matrices[input].from(block.row, block.column); };
  std::array<Tap, most_taps> taps;  // NOLINT(*-member-init)
  std::ranges::transform(operation.terms, taps.begin(), [&](Term term) -> Tap {
    const Lookup& lookup = lookups_[values_[term.table].lookup];
    return {matrix(term.table), matrix(lookup.indices), matrix(term.weights), lookup.picker};
  });
  state.are_indices_within &=
      operation.blend(to, std::span(taps).first(operation.terms.size()), block.rows, block.columns);
}

[[gnu::flatten]] void Interpreter::run_block(State& state, const Region& block) const {
  const Matrix result = state.matrices[input_count_].from(block.row, block.column);
  Value last = values_.back();
  if (operations_.empty()) {
    if (input_count_ == first_instruction_) return fetch(state, input_count_ - 1, result, block);
    const Matrix literal{reinterpret_cast<std::byte*>(&last.literal), 0, 0};
    return copy(result, literal, block.rows, block.columns, last.element_size);
  }

  load_inputs(state, block);
  for (const Operation& operation : operations_) {
    const Value& value = values_[operation.result];
    const Tile tile = value.slot < 0 ? Tile{result.data, result.row_stride}
                                     : Tile{state.stack.data() + value.slot * slot_bytes_,
                                            block.columns * value.element_size};
    state.place(operation.result, tile);
    if (operation.blend != nullptr) {
      blend(state, operation, tile, block);
      continue;
    }
    const auto& [a, b, c] = operation.operands;
    const std::array operands{state.tile(a), state.tile(b), state.tile(c)};
    const auto is_dense = [&](int i) { return state.strides[i] == block.columns * values_[i].element_size; };
    if (state.joins_rows && is_dense(operation.result) && std::ranges::all_of(operation.operands, is_dense)) {
      operation(tile, operands.data(), 1, block.rows * block.columns);
    } else {
      operation(tile, operands.data(), block.rows, block.columns);
    }
  }
  if (last.slot >= 0) {
    const Tile tile = state.tile(values_.size() - 1);
    copy(result, {tile.data, tile.stride, last.element_size}, block.rows, block.columns, last.element_size);
  }
}

}  // namespace stoker::kernels
