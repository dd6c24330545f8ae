#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "cpu/blend.h"
#include "cpu/loops.h"
#include "scalar/program.h"

namespace stoker::kernels {

/// Two inputs that a blend multiplies.
struct Term {
  std::uint8_t table, weights;
};

/// One pass over a block. It gives the value of an instruction, and may stand for some before it too.
struct Operation {
  std::uint8_t result;
  /// Those beyond the loop's arity repeat the first.
  std::array<std::uint8_t, 3> operands;
  /// Null if the operation is the ramp, or a blend.
  Loop loop = nullptr;
  Ramp ramp;
  /// A blend reads the inputs of its terms where they lie, and has no operands.
  Blend blend = nullptr;
  std::vector<Term> terms;

  std::span<const std::uint8_t> reads() const { return std::span(operands).first(blend != nullptr ? 0 : 3); }

  void operator()(Tile to, const Tile* from, Index rows, Index columns) const {
    loop != nullptr ? loop(to, from, rows, columns) : ramp.apply(to, *from, rows, columns);
  }
};

/// The blend that could take this term, or null.
using FindBlend = std::function<Blend(Term)>;

/// In order, and only those that the program's result depends on.
std::vector<Operation> choose_operations(const scalar::Program& program, const FindBlend& find_blend);

}  // namespace stoker::kernels
