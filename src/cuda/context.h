#pragma once

#include <memory>
#include <string>

#include "cuda/driver.h"

namespace stoker::gpu {

/// A CUDA context: the calling thread's current one if that is on the device, else the device's primary one.
class Context {
 public:
  /// A missing device is an error that names what is missing.
  explicit Context(int device);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  int device() const { return device_; }
  CUcontext handle() const { return handle_; }
  int attribute(CUdevice_attribute attribute) const;
  /// The compute capability: 90 for 9.0.
  int architecture() const;
  std::string name() const;

 private:
  int device_;
  CUdevice cu_device_ = 0;
  CUcontext handle_ = nullptr;
  bool is_retained_ = false;
};

/// The device of the calling thread's current context, or 0 where it has none.
int current_device();

/// Makes a context current until the end of the scope.
class ContextScope {
 public:
  /// Never throws, so that destructors can use it. After a failure, the calls in the scope fail.
  explicit ContextScope(const Context& context) noexcept;
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool is_pushed_ = false;
};

}  // namespace stoker::gpu
