#include "cpu/panels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/integer.h"
#include "cpu/loops.h"

namespace stoker::kernels {

Panels::Panels(const Multiplier& multiplier, DataType type, Index depth, Index columns, Index groups)
    : type_(type), depth_(depth) {
  const Index group_columns = columns / groups;
  const Index vectors = ceil_div(group_columns, multiplier.lanes);
  const Index count = ceil_div(vectors, multiplier.panel_vectors);
  for (Index group = 0; group < groups; ++group) {
    // Even widths avoid a last panel that is too narrow to keep the processor busy.
    for (Index i = 0; i < count; ++i) {
      const Index begin = vectors * i / count * multiplier.lanes;
      const Index end = vectors * (i + 1) / count * multiplier.lanes;
      const Index row_bytes = (end - begin) * static_cast<Index>(size_of(type));
      panels_.push_back(
          {group, group * group_columns + begin, std::min(end, group_columns) - begin, row_bytes, bytes_});
      bytes_ += depth * row_bytes;
    }
  }
}

void Panels::pack(std::byte* to, Index index, Matrix source, DataType source_type) const {
  const Panel& panel = panels_[index];
  const auto size = static_cast<Index>(size_of(type_));
  const Tile packed{to + panel.offset, panel.row_bytes};
  source = source.from(0, panel.column);
  if (panel.columns * size < panel.row_bytes) std::memset(packed.data, 0, depth_ * panel.row_bytes);
  if (source_type == type_)
    return copy({packed.data, packed.stride, size}, source, depth_, panel.columns, size);

  const Loop widen = find_loop(scalar::Opcode::cast, source_type, type_);
  std::array<std::uint16_t, 4096> halves;  // NOLINT(*-member-init)
  const Tile narrow{reinterpret_cast<std::byte*>(halves.data()), 2 * panel.columns};
  const Index block_rows = std::ssize(halves) / panel.columns;
  for (Index row = 0; row < depth_; row += block_rows) {
    const Index rows = std::min(block_rows, depth_ - row);
    copy({narrow.data, narrow.stride, 2}, source.from(row, 0), rows, panel.columns, 2);
    widen(packed.from(row), &narrow, rows, panel.columns);
  }
}

void Panels::unpack(Matrix source, std::byte* from) const {
  const auto size = static_cast<Index>(size_of(type_));
  for (const Panel& panel : panels_) {
    copy(source.from(0, panel.column), {from + panel.offset, panel.row_bytes, size}, depth_, panel.columns,
         size);
  }
}

}  // namespace stoker::kernels
