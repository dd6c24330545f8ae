// The few calls are declared here, because cublasLt.h only comes with 400 MB of library that most builds and
// plans never need.

#include "cuda/blas.h"

#include <dlfcn.h>

#include "base/error.h"

namespace stoker::gpu {
namespace {

constexpr const char* library_name = "libcublasLt.so.13";

// From cublas_api.h, cublasLt.h and library_types.h.
constexpr int compute_fp32 = 68;
constexpr int compute_tf32 = 77;
constexpr int transpose_first_attribute = 3;
constexpr int transposed = 1;

int library_type(DataType type) { return type == DataType::fp16 ? 2 : type == DataType::bf16 ? 14 : 0; }

void* library() {
  static void* const opened = dlopen(library_name, RTLD_NOW);
  return opened;
}

// Each argument must have exactly the type of its parameter.
template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  const int status = reinterpret_cast<int (*)(Arguments...)>(dlsym(library(), name))(arguments...);
  if (status != 0) fail(ErrorCode::device, "{} failed with status {}", name, status);
}

template <class... Arguments>
std::shared_ptr<void> create(const char* name, const char* destroyer, Arguments... arguments) {
  void* object = nullptr;
  call(name, &object, arguments...);
  return {object, reinterpret_cast<int (*)(void*)>(dlsym(library(), destroyer))};
}

}  // namespace

bool has_blas() { return library() != nullptr; }

Blas::Blas() {
  if (!has_blas())
    fail(ErrorCode::device, "this plan needs {}; one built with driver_only does not", library_name);
  handle_ = create("cublasLtCreate", "cublasLtDestroy");
}

// The library's matrices are column-major, so it works out the transpose: b times the transpose of a.
void Blas::multiply(const Product& product, Stream stream) const {
  const auto layout = [&](std::uint64_t height, std::uint64_t width, std::int64_t pitch) {
    return create("cublasLtMatrixLayoutCreate", "cublasLtMatrixLayoutDestroy", library_type(product.type),
                  height, width, pitch);
  };
  const auto operation =
      create("cublasLtMatmulDescCreate", "cublasLtMatmulDescDestroy",
             product.rounds_to_tf32 ? compute_tf32 : compute_fp32, library_type(DataType::fp32));
  call("cublasLtMatmulDescSetAttribute", operation.get(), transpose_first_attribute, &transposed,
       sizeof transposed);
  const auto b = layout(product.depth, product.columns, product.depth);
  const auto a = layout(product.depth, product.rows, product.a_pitch);
  const auto result = layout(product.columns, product.rows, product.columns);
  const float one = 1;
  const float zero = 0;
  const void* const no_algorithm = nullptr;
  void* const no_workspace = nullptr;
  call("cublasLtMatmul", handle_.get(), operation.get(), &one, product.b, b.get(), product.a, a.get(), &zero,
       product.result, result.get(), product.result, result.get(), no_algorithm, no_workspace, std::size_t{0},
       stream);
}

}  // namespace stoker::gpu
