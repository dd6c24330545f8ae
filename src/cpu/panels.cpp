#include "cpu/panels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/integer.h"
#include "cpu/loops.h"

namespace stoker::kernels {
namespace {

void copy_widened(Tile to, DataType type, Matrix source, DataType source_type, Index rows, Index columns) {
  const auto size = static_cast<Index>(size_of(source_type));
  if (source_type == type) return copy({to.data, to.stride, size}, source, rows, columns, size);

  const Loop widen = find_loop(scalar::Opcode::cast, source_type, type);
  std::array<std::uint16_t, 4096> halves;  // NOLINT(*-member-init)
  const Tile narrow{reinterpret_cast<std::byte*>(halves.data()), size * columns};
  const Index block_rows = std::ssize(halves) / columns;
  for (Index row = 0; row < rows; row += block_rows) {
    const Index count = std::min(block_rows, rows - row);
    copy({narrow.data, narrow.stride, size}, source.from(row, 0), count, columns, size);
    widen(to.from(row), &narrow, count, columns);
  }
}

}  // namespace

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
  const Tile packed{to + panel.offset, panel.row_bytes};
  if (panel.columns * size_of(type_) < panel.row_bytes) std::memset(packed.data, 0, depth_ * panel.row_bytes);
  copy_widened(packed, type_, source.from(0, panel.column), source_type, depth_, panel.columns);
}

void Panels::pack_narrowed(std::byte* to, Index index, Matrix source, DataType source_type, Index depth,
                           const NarrowMultiplier& multiplier, std::byte* memory) const {
  const Panel& panel = panels_[index];
  const Tile wide{memory, panel.row_bytes};
  copy_widened(wide, type_, source.from(0, panel.column), source_type, depth, panel.columns);
  multiplier.narrow_columns({to + panel.offset, panel.row_bytes}, wide, depth, panel.columns);
}

void Panels::unpack(Matrix source, std::byte* from) const {
  const auto size = static_cast<Index>(size_of(type_));
  for (const Panel& panel : panels_) {
    copy(source.from(0, panel.column), {from + panel.offset, panel.row_bytes, size}, depth_, panel.columns,
         size);
  }
}

}  // namespace stoker::kernels
