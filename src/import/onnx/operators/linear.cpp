#include "ops/linear.h"

#include <array>

#include "import/onnx/operators.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

Edge gemm(Call& in) {
  const auto matrix = [&](int index, std::string_view is_transposed) {
    ops::expect_rank(in.input(index), 2, "a factor");
    return in.flag(is_transposed) ? ops::transpose_matrix(in.input(index)) : in.input(index);
  };
  return ops::scale_and_add(matmul(matrix(0, "transA"), matrix(1, "transB")), in.real("alpha", 1),
                            in.optional_input(2), in.real("beta", 1));
}

Edge matrix_product(Call& in) { return ops::matrix_product(in.input(0), in.input(1)); }
Edge einsum(Call& in) { return ops::einsum(in.text("equation"), in.inputs()); }
Edge determinant(Call& in) { return ops::determinant(in.input(0)); }

constexpr auto table = std::to_array<Operator>({
    {"Det", 11, determinant},
    {"Einsum", 12, einsum},
    {"Gemm", 1, gemm},
    {"MatMul", 1, matrix_product},
});

}  // namespace

Table linear_operators() { return table; }

}  // namespace stoker::onnx
