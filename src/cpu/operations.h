#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cpu/loops.h"
#include "scalar/program.h"

namespace stoker::kernels {

/// One pass over a block. It gives the value of an instruction, and may stand for some before it too.
struct Operation {
  std::uint8_t result;
  /// Those beyond the loop's arity repeat the first.
  std::array<std::uint8_t, 3> operands;
  /// Null if the operation is the ramp.
  Loop loop = nullptr;
  Ramp ramp;

  void operator()(Tile to, const Tile* from, Index rows, Index columns) const {
    loop != nullptr ? loop(to, from, rows, columns) : ramp.apply(to, *from, rows, columns);
  }
};

/// In order, and only those that the program's result depends on.
std::vector<Operation> choose_operations(const scalar::Program& program);

}  // namespace stoker::kernels
