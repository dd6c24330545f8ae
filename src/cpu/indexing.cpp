#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/copy.h"
#include "cpu/kernels.h"
#include "cpu/loops.h"
#include "cpu/memory.h"

namespace stoker::kernels {
namespace {

/// Pairs each element of a `plain` tensor with the one that its index picks from an `indexed` tensor.
class Pairing {
 public:
  /// Elements of one row that are evenly spaced in both tensors.
  struct Run {
    Matrix plain, indexed;
    Index size;
  };

  Pairing(const Layout& plain, const Layout& indices, Layout indexed, int axis)
      : axis_size_(indexed.dims[axis]), axis_stride_(indexed.strides[axis]) {
    indexed.dims = plain.dims;
    indexed.strides[axis] = 0;
    layouts_ = {plain, indices, indexed};
    join_axes(layouts_, 1);
  }

  Index elements() const { return layouts_[0].elements(); }

  /// Calls `use` on the runs that make up a range of elements, in order. Gives false at an index out of
  /// range.
  template <class Use>
  bool for_each_run(std::array<std::byte*, 3> starts, Index begin, Index end, const Use& use) const {
    const auto& [plain, indices, indexed] = layouts_;
    const Index columns = plain.dims.back();
    while (begin < end) {
      const Index size = std::min(end - begin, columns - begin % columns);
      const auto row = [&](int i) {
        return Matrix{starts[i] + offset_of(layouts_[i], plain.rank(), begin), 0, layouts_[i].strides.back()};
      };
      const std::array rows{row(0), row(1), row(2)};
      const Index run_size = indices.strides.back() == 0 ? size : 1;
      for (Index i = 0; i < size; i += run_size) {
        const std::byte* stored = rows[1].at(0, i);
        Index index = indices.type == DataType::int32 ? *as<std::int32_t>(stored) : *as<std::int64_t>(stored);
        if (index < 0) index += axis_size_;
        if (index < 0 || index >= axis_size_) return false;
        Run run{rows[0].from(0, i), rows[2].from(0, i), run_size};
        run.indexed.data += index * axis_stride_;
        use(run);
      }
      begin += size;
    }
    return true;
  }

 private:
  std::array<Layout, 3> layouts_;
  Index axis_size_, axis_stride_;
};

inline void copy_run(Matrix to, Matrix from, Index size, Index element_size) {
  if (size == 1 && element_size == 4) {
    std::memcpy(to.data, from.data, 4);
  } else {
    copy(to, from, 1, size, element_size);
  }
}

void combine_run(Loop combine, const Pairing::Run& run, Index element_size) {
  const bool is_packed = run.plain.column_stride == element_size && run.indexed.column_stride == element_size;
  const std::array operands{Tile{run.indexed.data, run.indexed.column_stride},
                            Tile{run.plain.data, run.plain.column_stride}};
  combine(operands[0], operands.data(), is_packed ? 1 : run.size, is_packed ? run.size : 1);
}

}  // namespace

Kernel make_gather(const Layout& result, const Layout& x, const Layout& indices, int axis) {
  return {[pairing = Pairing(result, indices, x, axis), element_size = x.element_size()](const Call& call) {
    const Index elements = pairing.elements();
    parallel_for(call.threads, elements, elements, [&](Index begin, Index end, int) {
      const auto fetch = [&](const Pairing::Run& run) {
        copy_run(run.plain, run.indexed, run.size, element_size);
      };
      if (!pairing.for_each_run({call.result, call.operands[1], call.operands[0]}, begin, end, fetch))
        call.fail();
    });
  }};
}

// One thread does it all, since updates of one element must come in order.
Kernel make_scatter(const Layout& result, const Layout& indices, const Layout& updates, int axis,
                    std::optional<scalar::Opcode> combine) {
  const Loop loop = combine ? find_loop(*combine, result.type, result.type) : nullptr;
  return {[loop, pairing = Pairing(updates, indices, result, axis),
           element_size = result.element_size()](const Call& call) {
    const auto update = [&](const Pairing::Run& run) {
      if (loop != nullptr) return combine_run(loop, run, element_size);
      copy_run(run.indexed, run.plain, run.size, element_size);
    };
    if (!pairing.for_each_run({call.operands[1], call.operands[0], call.result}, 0, pairing.elements(),
                              update)) {
      call.fail();
    }
  }};
}

}  // namespace stoker::kernels
