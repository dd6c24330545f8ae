#pragma once

#include "base/error.h"

namespace stoker::torch::script {

/// Counts one level of a recursion while it lives, so that no file can overflow the stack.
class Nesting {
 public:
  Nesting(int& depth, int deepest) : depth_(depth) {
    if (depth >= deepest) fail(ErrorCode::unsupported, "the model is nested over {} deep", deepest);
    ++depth;
  }
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& depth_;
};

}  // namespace stoker::torch::script
