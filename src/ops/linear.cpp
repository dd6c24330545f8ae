#include "ops/linear.h"

#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

// One column of Gaussian elimination with partial pivoting. Gives the matrix and the signed pivot.
Edges eliminate(Edge matrix, const Dim& column) {
  const Edge row = positions(matrix, -2);
  const Edge here = dim_like(row, column);
  const Edge candidates = keep_if(greater_equal(row, here), abs(slice_axis(matrix, -1, column, 1)), -1);
  const Edge best = arg_reduce(Reduction::max, candidates, -2);
  matrix = gather(matrix, select(equal(row, here), best, select(equal(row, best), here, row)), -2);

  const Edge pivot_row = slice_axis(matrix, -2, column, 1);
  const Edge pivot = slice_axis(pivot_row, -1, column, 1);
  const Edge factors =
      keep_if(greater(row, here) & ~equal(pivot, 0), slice_axis(matrix, -1, column, 1) / pivot);
  return {matrix - factors * pivot_row, select(equal(best, here), pivot, -pivot)};
}

Edge scaled(Edge x, double factor) {
  if (factor == 1) return x;
  return is_float(x->type) ? x * factor : cast(cast(x, DataType::fp64) * factor, x->type);
}

}  // namespace

Edge matrix_product(Edge a, Edge b) {
  expect(a->rank() > 0 && b->rank() > 0, "a scalar is no matrix");
  if (b->rank() == 1) return squeeze(matrix_product(a, unsqueeze(b, {1})), {-1});
  if (a->rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  return matmul(a, b);
}

Edge determinant(Edge x) {
  require(*x->graph, equal(size(x, -1), size(x, -2)), "the matrices are not square");
  const Edge one = full(*x->graph, widen(x)->type, join(sizes(x, 0, x->rank() - 2), {1, 1}), 1);
  const Edges last =
      repeat(*x->graph, size(x, -1), {widen(x), one}, [](Region&, const Dim& column, const Edges& state) {
        const Edges step = eliminate(state[0], column);
        return Edges{step[0], state[1] * step[1]};
      });
  return cast(squeeze(last[1], {-1, -2}), x->type);
}

Edge linear(Edge x, Edge weights, Edge bias) {
  const Edge product = matrix_product(x, weights->rank() == 1 ? weights : transpose_matrix(weights));
  return bias ? product + bias : product;
}

Edge scale_and_add(Edge product, double alpha, Edge addend, double beta) {
  product = scaled(product, alpha);
  return !addend || beta == 0 ? product : product + broadcast(scaled(addend, beta), product->shape);
}

}  // namespace stoker::ops
