#pragma once

#include <vector>

#include "cpu/copy.h"
#include "cpu/layout.h"
#include "cpu/narrow_multiplier.h"

namespace stoker::kernels {

/// How a matrix's columns are cut into the panels that a `Multiplier` reads. They are stored one after
/// another.
class Panels {
 public:
  struct Panel {
    Index group, column, columns;
    /// The bytes of a padded row, and those before the panel.
    Index row_bytes, offset;
  };

  /// No panel crosses from one of the equal groups of columns into the next.
  Panels(const Multiplier& multiplier, DataType type, Index depth, Index columns, Index groups = 1);

  Index size() const { return std::ssize(panels_); }
  const Panel& operator[](Index index) const { return panels_[index]; }
  Index depth() const { return depth_; }
  Index bytes() const { return bytes_; }

  /// Writes one panel of the packed matrix `to`. A source of a half type is widened.
  void pack(std::byte* to, Index index, Matrix source, DataType source_type) const;
  /// The same, for panels that are as deep as the words of `depth` factors. `memory` has room for a panel of
  /// fp32.
  void pack_narrowed(std::byte* to, Index index, Matrix source, DataType source_type, Index depth,
                     const NarrowMultiplier& multiplier, std::byte* memory) const;
  /// Undoes the packing of every panel, for a source of the same type.
  void unpack(Matrix source, std::byte* from) const;

 private:
  DataType type_;
  Index depth_, bytes_ = 0;
  std::vector<Panel> panels_;
};

}  // namespace stoker::kernels
