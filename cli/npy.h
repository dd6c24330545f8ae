#pragma once

#include <stoker/tensor.h>

#include <filesystem>

namespace stoker::cli {

/// Reads any header version, byte order and axis order into a dense host tensor. Two-byte void elements
/// are bf16, which is how NumPy saves ml_dtypes' bfloat16.
Tensor read_npy(const std::filesystem::path& path);

/// Takes a dense host tensor.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace stoker::cli
