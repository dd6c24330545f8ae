#include <array>

#include "cpu/combiner.h"
#include "cpu/kernels.h"
#include "cpu/picker.h"

namespace stoker::kernels {
namespace {

Picker picker_for(const Layout& indices, const Layout& indexed, int axis) {
  return {indices.type, indexed.dims[axis], indexed.strides[axis]};
}

// What the indices would pick if all were zero.
Layout first_entries(Layout indexed, const Layout& indices, int axis) {
  indexed.dims = indices.dims;
  indexed.strides[axis] = 0;
  return indexed;
}

}  // namespace

// It is a map that only looks up its last input.
Kernel make_gather(const Layout& result, const Layout& x, const Layout& indices, int axis) {
  Function function{.inputs = {indices, first_entries(x, indices, axis)},
                    .lookups = {{.table = 1, .indices = 0, .picker = picker_for(indices, x, axis)}}};
  function.program.inputs = {indices.type, x.type};
  return {[map = make_map(result, function).run](Call call) {
    const std::array arguments{call.operands[1], call.operands[0]};
    call.arguments = arguments;
    map(call);
  }};
}

// One thread does it all, since updates of one element must come in order.
Kernel make_scatter(const Layout& result, const Layout& indices, const Layout& updates, int axis,
                    std::optional<scalar::Opcode> combine) {
  const auto combiner =
      combine.transform([&](scalar::Opcode opcode) { return Combiner(opcode, result.type); });
  std::array layouts{updates, indices, first_entries(result, indices, axis)};
  join_axes(layouts, 2);
  return {[=, picker = picker_for(indices, result, axis), size = result.element_size()](const Call& call) {
    const Indices& dims = layouts[0].dims;
    const Index rows = dims.end()[-2], columns = dims.back();
    for (Index row = 0; row * columns < layouts[0].elements(); row += rows) {
      const Picker::Block plane{rows_from(layouts[0], call.operands[1], row),
                                rows_from(layouts[1], call.operands[0], row),
                                rows_from(layouts[2], call.result, row), rows, columns};
      const bool is_within = combiner ? combiner->scatter(picker, plane) : picker.scatter(plane, size);
      if (!is_within) return call.fail();
    }
  }};
}

}  // namespace stoker::kernels
