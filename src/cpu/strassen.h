#pragma once

// Strassen's method in Winograd's variant, one level deep. With x and the weights cut into quarters, seven
// products of sums of quarters give the result, where the direct method takes eight. The left and right
// halves of the weights are two ordinary panels, so they take no more memory.
//
// The sums mix rows of x, and both rows and columns of the weights, so rounding passes from the large ones to
// the small. The method is therefore used only on factors that are balanced: where those are all of about one
// size.

#include <optional>
#include <vector>

#include "cpu/quarters.h"

namespace stoker::kernels {

/// Multiplies blocks of rows of fp32 with pairs of whole panels.
class Strassen {
 public:
  /// Whether the method could pay for weights of this shape on this processor.
  static bool suits(Index depth, Index columns);
  /// How tall a block should be at the most.
  static Index block_rows(Index columns, int threads);
  /// Whether it pays for blocks this tall, where each thread meets that many of the columns.
  static bool pays(Index block_rows, Index thread_columns);

  /// For a whole panel of a depth that suits.
  static Spread measure(const std::byte* panel, Index depth);
  static bool are_balanced(const Spread& left_panel, const Spread& right_panel);

  Strassen(Index block_rows, Index depth);

  Index thread_bytes() const;
  /// Writes a block's left factors to `memory`, if it is balanced and not too short.
  void begin_block(std::byte* memory, std::span<const std::byte* const> rows) const;
  static bool takes_block(const std::byte* memory);
  /// Multiplies that block with the two panels that start at `panels`.
  void multiply(std::byte* memory, const std::byte* panels, const Output& output, const Region& region) const;

 private:
  struct Memory;

  /// A part of the depth, which the method halves.
  struct Chunk {
    Index start, half;
  };

  bool is_balanced(const std::byte* row, float squares, float partner_squares) const;

  QuarterRoutines routines_;
  Index block_rows_, depth_;
  std::vector<Chunk> chunks_;
};

}  // namespace stoker::kernels
