#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"
#include "codegen/cuda/embedded_kernels.h"

namespace stoker::codegen::cuda {

/// NVIDIA's compiler library. Any thread may use it.
class Nvrtc {
 public:
  /// Opens the library at first use. Where it is missing, a `device` error says so.
  static const Nvrtc& shared();

  /// A second load of the library, with state of its own: one load parses one source at a time, however many
  /// threads call it. Nothing, where the system does not allow that.
  std::optional<Nvrtc> duplicate() const noexcept;

  std::string version() const;
  /// Gives a cubin.
  Bytes compile(const std::string& source, std::span<const Header> headers,
                std::span<const std::string> options) const;

 private:
  explicit Nvrtc(std::shared_ptr<void> library) : library_(std::move(library)) {}

  std::shared_ptr<void> library_;
};

}  // namespace stoker::codegen::cuda
