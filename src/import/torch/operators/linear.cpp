#include "ops/linear.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

Edge linear(Call& in) { return ops::linear(in.self(), in.edge("weight"), in.optional("bias")); }
Edge product(Call& in) { return ops::matrix_product(in.self(), in.edge("other")); }
Edge einsum(Call& in) { return ops::einsum(in.text("equation"), in.edges("tensors")); }
Edge determinant(Call& in) { return ops::determinant(in.self()); }

// The factors are for the backward pass.
Value determinant_and_factors(Call& in) { return Tuple{{determinant(in), None{}, None{}}}; }

Edge identity_like(Edge x) { return cast(ops::equal(ops::diagonal_numbers(x), 0), x->type); }

Edge inverse(Call& in) { return ops::solve(in.self(), identity_like(in.self())); }

// It would report singular matrices, which fail the run instead.
Edge status(Call& in) {
  return ops::zeros(in.graph(), DataType::int32, ops::sizes(in.self(), 0, in.tensor().rank() - 2));
}
Edges inverse_and_status(Call& in) { return {inverse(in), status(in)}; }

// x a = b is the transpose of a' x' = b'.
Edge facing_left(Call& in, Edge x) { return in.flag("left", true) ? x : ops::transpose_matrix(x); }

Edge solve(Call& in) {
  const Edge a = in.self(), b = in.edge("other");
  const bool has_vectors =
      b->rank() == 1 ||
      (b->rank() == a->rank() - 1 && std::ranges::all_of(ops::axis_range(0, b->rank()), [&](int axis) {
         return in.tracer().assume(equal(a->shape[axis], b->shape[axis]));
       }));
  return has_vectors ? ops::squeeze(ops::solve(a, ops::unsqueeze(b, {-1})), {-1})
                     : facing_left(in, ops::solve(facing_left(in, a), facing_left(in, b)));
}

Value solve_with_factors(Call& in) { return Tuple{{solve(in), None{}, None{}, status(in)}}; }

Edge solve_triangular(Call& in) {
  const bool is_upper = in.flag("upper");
  const std::int64_t skipped = in.flag("unitriangular") ? 1 : 0;
  const Edge a = ops::triangle(in.self(), dim_value(in.graph(), is_upper ? skipped : -skipped), is_upper);
  const Edge whole = facing_left(in, skipped > 0 ? a + identity_like(a) : a),
             b = facing_left(in, in.edge("other"));
  if (is_upper != in.flag("left", true)) return facing_left(in, ops::solve(whole, b, true));
  // An upper triangle is a lower one from the last unknown back.
  return facing_left(in,
                     ops::flip(ops::solve(ops::flip(ops::flip(whole, -1), -2), ops::flip(b, -2), true), -2));
}

Edge grouped_product(Call& in) {
  support_only(in.tensor().rank() == 2 && in.tensor("other").rank() == 3 && !in.has("bias"),
               "any form but rows times a matrix for each group");
  return ops::grouped_product(in.self(), in.edge("other"), in.edge("offs"));
}

Edge add_product(Call& in) {
  const auto factor = [&](Call::Name name) {
    return is_float(in.tensor().type()) ? in.real(name, 1) : std::trunc(in.real(name, 1));
  };
  return ops::scale_and_add(product(in), factor("alpha"), in.edge("addend"), factor("beta"));
}

Edge outer(Call& in) {
  const DataType type = in.result_type({"self", "other"});
  return ops::along(in.as("self", type), 0, 2) * in.as("other", type);
}

Edge inner(Call& in) {
  const Edge a = in.self(), b = in.edge("other");
  if (a->rank() == 0 || b->rank() == 0) return a * b;
  return ops::unflatten(ops::linear(a, ops::flatten(b, 0, b->rank() - 1)), -1,
                        ops::sizes(b, 0, b->rank() - 1));
}

Edge dot_along(Call& in) {
  const Edge terms = in.self() * in.edge("other");
  const Axes axes{ops::axis_of(terms, in.integer("dim", -1))};
  return ops::squeeze(reduce(Reduction::sum, terms, axes), axes);
}

Edge kronecker(Call& in) {
  const DataType type = in.result_type({"self", "other"});
  const int rank = std::max(in.tensor().rank(), in.tensor("other").rank());
  const Edge a = with_rank(in.as("self", type), rank), b = with_rank(in.as("other", type), rank);
  Dims slow, fast, whole;
  for (int axis = 0; axis < rank; ++axis) {
    slow.insert(slow.end(), {a->shape[axis], 1});
    fast.insert(fast.end(), {1, b->shape[axis]});
    whole.push_back(a->shape[axis] * b->shape[axis]);
  }
  return reshape(reshape(a, slow) * reshape(b, fast), whole);
}

Edge bilinear(Call& in) {
  const Edge y = ops::einsum("...i,oij,...j->...o", {in.self(), in.edge("weight"), in.edge("other")});
  return in.has("bias") ? y + in.edge("bias") : y;
}

Edge trilinear(Call& in) {
  const auto spread = [&](Call::Name name, Call::Name added) {
    const Integers axes = in.integers(added);
    return ops::unsqueeze(in.edge(name),
                          ops::normalize_axes(axes, in.tensor(name).rank() + static_cast<int>(axes.size())));
  };
  const Edge terms = spread("i1", "expand1") * spread("i2", "expand2") * spread("i3", "expand3");
  const Axes summed = ops::normalize_axes(in.integers("sumdim"), terms->rank());
  return ops::squeeze(reduce(Reduction::sum, terms, summed), summed);
}

Edge tensor_dot(Call& in) {
  // Each becomes a matrix whose columns are the axes that are summed.
  const auto as_matrix = [&](Edge x, Call::Name name, Dims& kept) {
    const Axes summed = ops::normalize_axes(in.integers(name), x->rank());
    Axes order;
    for (int axis = 0; axis < x->rank(); ++axis) {
      if (std::ranges::contains(summed, axis)) continue;
      order.push_back(axis);
      kept.push_back(x->shape[axis]);
    }
    const int rows = static_cast<int>(order.size());
    order.append_range(summed);
    return ops::flatten(ops::flatten(transpose(x, order), rows, x->rank()), 0, rows);
  };
  Dims shape;
  const Edge left = as_matrix(in.self(), "dims_self", shape);
  const Edge result = ops::linear(left, as_matrix(in.edge("other"), "dims_other", shape));
  return reshape(result, shape);
}

Edge cross(Call& in) {
  int usual = -1;
  if (in.name() == "aten::cross" && !in.has("dim")) {
    const auto is_triple = [&](const Dim& size) { return in.tracer().assume(equal(size, 3)); };
    usual =
        static_cast<int>(std::ranges::find_if(in.tensor().shape(), is_triple) - in.tensor().shape().begin());
  }
  const int axis = in.axis("dim", usual);
  const auto rotated = [&](Edge x, int by) {
    const Edges parts = ops::split(x, axis, {by, 3 - by});
    return concat(Edges{parts[1], parts[0]}, axis);
  };
  return rotated(in.self(), 1) * rotated(in.edge("other"), 2) -
         rotated(in.self(), 2) * rotated(in.edge("other"), 1);
}

constexpr std::string_view singular = "A singular matrix fails the run.";

constexpr auto table = std::to_array<Operator>({
    {"_grouped_mm transformers::grouped_mm_fallback", "self other offs bias out_dtype", grouped_product,
     "Rows times a matrix for each group. Waits for the groups' sizes."},
    {"_linalg_det", "self", determinant_and_factors},
    {"_linalg_solve_ex", "self other * left check_errors", solve_with_factors, singular},
    {"_trilinear", "i1 i2 i3 expand1 expand2 expand3 sumdim unroll_dim", trilinear},
    {"addmm addmv baddbmm", "addend self other * beta alpha", add_product},
    {"bilinear", "self other weight bias", bilinear},
    {"cross", "self other dim", cross},
    {"einsum", "equation tensors * path", einsum},
    {"inner", "self other", inner},
    {"kron", "self other", kronecker},
    {"linalg_cross", "self other * dim", cross},
    {"linalg_det", "self", determinant},
    {"linalg_inv inverse", "self", inverse, singular},
    {"linalg_inv_ex", "self * check_errors", inverse_and_status, singular},
    {"linalg_solve", "self other * left", solve, singular},
    {"linalg_solve_triangular", "self other * upper left unitriangular", solve_triangular, singular},
    {"linalg_vecdot", "self other * dim", dot_along},
    {"linear", "self weight bias", linear},
    {"matmul linalg_matmul mm bmm mv dot vdot", "self other", product},
    {"outer", "self other", outer},
    {"tensordot", "self other dims_self dims_other", tensor_dot},
});

}  // namespace

Table linear_operators() { return table; }

}  // namespace stoker::torch
