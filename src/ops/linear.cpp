#include "ops/linear.h"

#include <algorithm>

#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::ops {
namespace {

// One column of Gauss and Jordan's elimination. Gives the matrix, the pivot, and that with the sign of the
// exchange.
Edges eliminate(Edge matrix, const Dim& column, bool exchanges_rows) {
  const Edge row = positions(matrix, -2);
  const Edge here = dim_like(row, column);
  Edge best = here;
  if (exchanges_rows) {
    const Edge candidates = keep_if(greater_equal(row, here), abs(slice_axis(matrix, -1, column, 1)), -1);
    best = arg_reduce(Reduction::max, candidates, -2);
    matrix = gather(matrix, select(equal(row, here), best, select(equal(row, best), here, row)), -2);
  }
  const Edge pivot_row = slice_axis(matrix, -2, column, 1);
  const Edge pivot = slice_axis(pivot_row, -1, column, 1);
  const Edge factors =
      keep_if(~equal(row, here) & ~equal(pivot, 0), slice_axis(matrix, -1, column, 1) / pivot);
  return {matrix - factors * pivot_row, pivot, select(equal(best, here), pivot, -pivot)};
}

// Makes the leading square of each matrix diagonal. The pivots come along a new first axis.
Edges reduce_rows(Edge x, bool exchanges_rows) {
  return repeat(*x->graph, size(x, -2), {widen(x)}, [=](Region&, const Dim& column, const Edges& state) {
    return eliminate(state[0], column, exchanges_rows);
  });
}

void require_square(Edge x) {
  require(*x->graph, equal(size(x, -1), size(x, -2)), "the matrices are not square");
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
  require_square(x);
  return cast(squeeze(reduce(Reduction::product, reduce_rows(x, true)[2], {0}), {0, -1, -2}), x->type);
}

Edge solve(Edge a, Edge b, bool is_lower) {
  require_square(a);
  const Dims rows =
      join(broadcast_shape(*a->graph, sizes(a, 0, a->rank() - 2), sizes(b, 0, b->rank() - 2)), {size(a, -1)});
  const auto whole = [&](Edge x) { return broadcast(x, join(rows, {size(x, -1)})); };
  require(*a->graph, equal(size(b, -2), size(a, -1)), "the matrices differ in their number of rows");
  const Edges reduced = reduce_rows(concat(Edges{whole(a), whole(b)}, -1), !is_lower);
  require(~any(equal(reduced[1], 0)), "a matrix is singular");
  return cast(
      slice_axis(reduced[0], -1, size(a, -1), size(b, -1)) / move_axis(squeeze(reduced[1], {-1}), 0, -2),
      b->type);
}

Edge grouped_product(Edge x, Edge weights, Edge ends) {
  expect_rank(x, 2, "the input");
  expect_rank(weights, 3, "the weights");
  ends = require_shape(cast(ends, DataType::int64), {size(weights, 0)}, "each group needs an end");
  const Dims counts = extents_from(ends - pad_axis(ends, 0, 1, -1));
  require(*x->graph, less_equal(std::ranges::fold_left(counts, Dim(0), std::plus()), size(x, 0)),
          "a group ends beyond the input");
  Edges products;
  Dim start = 0;
  for (const Dim& count : counts) {
    products.push_back(matmul(slice_axis(x, 0, start, count), row(weights, std::ssize(products))));
    start = start + count;
  }
  return pad_axis_to(concat(products, 0), 0, size(x, 0));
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
