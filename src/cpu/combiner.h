#pragma once

#include <array>
#include <cstdint>

#include "cpu/loops.h"
#include "cpu/picker.h"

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
  /// Sets each row of `result` to the combination of those of `x` up to it.
  void cumulate(Tile result, Tile x, Index rows, Index columns) const;
  /// Combines each plain element into the one that it picks, in order. Gives false at an index out of range.
  bool scatter(const Picker& picker, const Picker::Block& block) const;

 private:
  /// For work without rows, where a call of the loop for each element would cost several times its
  /// arithmetic.
  struct Singly {
    void (*cumulate)(Tile result, Tile x, Index rows);
    bool (*scatter)(const Picker& picker, const Picker::Block& block);
  };
  static Singly find_singly(scalar::Opcode opcode, DataType type);

  Loop loop_;
  Singly singly_;
  Index element_size_;
  std::uint64_t identity_;
};

}  // namespace stoker::kernels
