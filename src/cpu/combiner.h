#pragma once

#include <array>
#include <cstdint>

#include "cpu/loops.h"

namespace stoker::kernels {

/// An associative opcode on one type, as reductions use it.
class Combiner {
 public:
  Combiner(scalar::Opcode opcode, DataType type);

  Index element_size() const { return element_size_; }

  void combine(Tile result, Tile a, Tile b, Index rows, Index columns) const {
    loop_(result, std::array{a, b}.data(), rows, columns);
  }
  /// Fills a row with the element that changes nothing.
  void clear(std::byte* row, Index columns) const;
  /// Sets `row` to the combination of all the rows of `x`, in order.
  void fold(std::byte* row, Tile x, Index rows, Index columns) const;

 private:
  Loop loop_;
  Index element_size_;
  std::uint64_t identity_;
};

}  // namespace stoker::kernels
