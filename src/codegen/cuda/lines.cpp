#include "codegen/cuda/lines.h"

#include <array>
#include <utility>

#include "ir/builder.h"

namespace stoker::codegen::cuda {

std::string_view combiner_of(ir::Reduction reduction) {
  constexpr std::array names{"Sum", "Product", "Min", "Max"};
  return names.at(std::to_underlying(reduction));
}

Dims without_axis(const Dims& shape, int axis) { return ir::with_size(shape, axis, 1); }

Position position_in_line(DeviceFunction& function, const Dims& shape, int axis) {
  const Dims lines = without_axis(shape, axis);
  Position position = unflatten(function.parameter(shape::product(lines)), lines);
  Guard none;
  position[axis] = function.lanes_along(shape[axis], none);
  return position;
}

void define_line_input(const Site& site, KernelSource& source, std::string_view name, ir::Edge x, int axis,
                       int lanes) {
  DeviceFunction input(source, lanes);
  input.define_vector(register_type(x->type), name,
                      Evaluator(site, input).element(x, position_in_line(input, x->shape, axis)));
}

void define_line_epilogue(const Site& site, KernelSource& source, int axis, int lanes) {
  DeviceFunction epilogue(source, lanes);
  Evaluator(site, epilogue).define_epilogue(position_in_line(epilogue, site.anchor().shape, axis));
}

}  // namespace stoker::codegen::cuda
