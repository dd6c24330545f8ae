#pragma once

#include <optional>

#include "cpu/interpreter.h"
#include "cpu/kernels.h"
#include "cpu/multiplier.h"

namespace stoker::kernels {

/// The program that follows an operation, applied to each region of the result while that is still in cache.
class Epilogue {
 public:
  /// With `can_finish`, the program's first instructions are left to a `Finish` as far as one can do them.
  Epilogue(const Layout& result, const std::optional<Function>& function, bool can_finish);

  /// For the region that starts at this row and column.
  Finish finish(const Call& call, Index row, Index column) const;
  /// Does the rest, in place.
  void run(const Call& call, Region region) const;

 private:
  bool absorb(const Function& function, const scalar::Instruction& instruction, int other);

  /// Positions among the call's arguments, or -1.
  int bias_ = -1, residual_ = -1;
  Index residual_stride_ = 0;
  Finish clamp_;
  bool has_high_ = false;
  std::optional<Interpreter> rest_;
};

}  // namespace stoker::kernels
