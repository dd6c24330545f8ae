#pragma once

#include <vector>

namespace stoker::codegen::cuda {

struct Header {
  const char* name;
  const char* text;
};

/// The files of kernels/, which the build embeds in the library.
std::vector<Header> embedded_kernels();

}  // namespace stoker::codegen::cuda
