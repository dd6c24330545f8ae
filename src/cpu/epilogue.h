#pragma once

#include <optional>

#include "cpu/interpreter.h"
#include "cpu/kernels.h"
#include "cpu/output.h"

namespace stoker::kernels {

/// The program that follows an operation, applied to each region of the result while that is still in cache.
class Epilogue {
 public:
  /// With `can_finish`, the program's first instructions are left to a `Finish` as far as one can do them.
  Epilogue(const Layout& result, const std::optional<Function>& function, bool can_finish);

  /// What the `Finish` does, as far as that is known before a call.
  bool has_bias() const { return bias_ >= 0; }
  bool has_residual() const { return residual_ >= 0; }
  const Finish& clamp() const { return clamp_; }
  bool has_rest() const { return rest_.has_value(); }

  /// The whole result.
  Output output(const Call& call) const;
  /// Does the rest, in place.
  void run(const Call& call, const Region& region) const;

 private:
  bool absorb(const Function& function, const scalar::Instruction& instruction, int other);

  /// Positions among the call's arguments, or -1.
  int bias_ = -1, residual_ = -1;
  Index result_stride_, residual_stride_ = 0;
  Finish clamp_;
  std::optional<Interpreter> rest_;
};

}  // namespace stoker::kernels
