#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "codegen/cuda/hardware.h"

namespace stoker::codegen::cuda {

/// Compiles each source to a cubin, in parallel and behind the disk cache.
std::vector<Bytes> compile_kernels(std::span<const std::string> sources, const Hardware& hardware);

/// All that decides a cubin apart from its source: the templates, the compiler's version and the target.
std::string toolchain_key(const Hardware& hardware);

}  // namespace stoker::codegen::cuda
