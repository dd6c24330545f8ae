#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu/copy.h"
#include "cpu/layout.h"
#include "cpu/operations.h"
#include "cpu/picker.h"
#include "scalar/program.h"

namespace stoker::kernels {

/// Runs a scalar program over tensors, in blocks that fit the first cache, with one pass for each
/// operation.
class Interpreter {
 public:
  /// `layouts` are the program's inputs and then its result, all of equal dimensions and of rank 1 or more.
  Interpreter(const scalar::Program& program, std::vector<Layout> layouts,
              std::span<const Lookup> lookups = {});

  /// The result may be one of the inputs, if it has that input's layout. Gives false if an index is out
  /// of range.
  bool run(std::byte* result, std::span<std::byte* const> inputs, const Region& region) const;

 private:
  /// Where a value of the program is kept.
  struct Value {
    Index element_size = 0;
    /// Its block of the stack, or -1 if it needs none.
    int slot = -1;
    std::uint64_t literal = 0;
    /// Its place among the lookups, or -1.
    int lookup = -1;
  };

  struct State;

  bool picks_same_columns(const Lookup& lookup) const;
  Blend find_blend(Term term) const;
  int assign_slots();
  void place_literals(State& state, const Region& region) const;
  void run_plane(State& state, Index rows, Index columns) const;
  void fetch(State& state, int input, const Matrix& to, const Region& block) const;
  void load_inputs(State& state, const Region& block) const;
  void blend(State& state, const Operation& operation, Tile to, const Region& block) const;
  void run_block(State& state, const Region& block) const;

  std::vector<Layout> layouts_;
  std::vector<Lookup> lookups_;
  std::vector<Value> values_;
  std::vector<Operation> operations_;
  int input_count_, first_instruction_;
  Index slot_bytes_, block_elements_, block_columns_;
};

}  // namespace stoker::kernels
