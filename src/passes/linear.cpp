#include "passes/linear.h"

#include "base/data_type.h"

namespace stoker::passes {

bool is_linear_layer(ir::Edge x) {
  if (!x->is<ir::MatMul, ir::Conv>() || !is_float(x->type) || x->is_fixed) return false;
  const ir::Edge weights = x->operands[1];
  return weights->is_fixed && weights->type == x->type && (x->is<ir::Conv>() || weights->rank() == 2);
}

bool is_per_channel(ir::Edge x, ir::Edge layer) {
  return x->is_fixed && x->rank() <= layer->rank() &&
         (x->elements() == 1 || (x->elements() == x->shape.back() && x->shape.back() == layer->shape.back()));
}

}  // namespace stoker::passes
