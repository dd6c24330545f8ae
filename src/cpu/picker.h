#pragma once

#include <cstdint>

#include "cpu/copy.h"
#include "cpu/memory.h"

namespace stoker::kernels {

/// Pairs each element of a `plain` matrix with one of an `indexed` matrix, moved by its index along a further
/// axis. A negative index counts from the end.
struct Picker {
  /// Three matrices of equal size.
  struct Block {
    Matrix plain, indices, indexed;
    Index rows, columns;
  };

  /// Calls `use(plain, indexed, size)` in order, on the runs within a row that share an index. Gives false at
  /// an index out of range.
  template <class Use>
  bool for_each_run(const Block& block, const Use& use) const {
    return index_type == DataType::int32 ? pair_up<std::int32_t>(*this, block, use)
                                         : pair_up<std::int64_t>(*this, block, use);
  }

  /// Where a stored index points along the further axis. It is negative if that is out of range.
  Index position(const std::byte* index) const {
    return index_type == DataType::int32 ? position_as<std::int32_t>(index)
                                         : position_as<std::int64_t>(index);
  }

  // Each copies one way between the pairs, and gives false at an index out of range.
  bool gather(const Block& block, Index element_size) const;
  bool scatter(const Block& block, Index element_size) const;

  DataType index_type;
  /// Of the further axis.
  Index count, stride;

 private:
  template <class Stored>
  Index position_as(const std::byte* stored) const {
    const Index index = *as<Stored>(stored);
    return index < 0 ? index + count : index < count ? index : -1;
  }

  // What is passed by value cannot be changed by the stores of `use`, so it stays in registers.
  template <class Stored, class Use>
  static bool pair_up(Picker picker, Block block, const Use& use) {
    const auto pick = [&](Index row, Index column, Index size) {
      const Index index = picker.position_as<Stored>(block.indices.at(row, column));
      if (index < 0) return false;
      Matrix indexed = block.indexed.from(row, column);
      indexed.data += index * picker.stride;
      use(block.plain.from(row, column), indexed, size);
      return true;
    };
    for (Index row = 0; row < block.rows; ++row) {
      if (block.indices.column_stride == 0 && block.columns > 1) {
        if (!pick(row, 0, block.columns)) return false;
        continue;
      }
#pragma GCC unroll 4
      for (Index column = 0; column < block.columns; ++column) {
        if (!pick(row, column, 1)) return false;
      }
    }
    return true;
  }
};

/// An input of a program whose elements are picked by those of another.
struct Lookup {
  int table, indices;
  Picker picker;
};

}  // namespace stoker::kernels
