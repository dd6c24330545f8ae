#pragma once

#include <stoker/types.h>

#include <cstdint>
#include <memory>

namespace stoker::gpu {

/// Whether cuBLASLt can be opened.
bool has_blas();

/// cuBLASLt, in the current context. Any thread may use it.
class Blas {
 public:
  /// Opens the library at first use. Where it is missing, a `device` error says so.
  Blas();

  /// result = a times the transpose of b. All are row-major.
  struct Product {
    const void *a, *b;
    void* result;
    std::int64_t rows, columns, depth, a_pitch;
    DataType type;
    bool rounds_to_tf32;

    bool operator==(const Product&) const = default;
  };
  void multiply(const Product& product, Stream stream) const;

 private:
  std::shared_ptr<void> handle_;
};

}  // namespace stoker::gpu
