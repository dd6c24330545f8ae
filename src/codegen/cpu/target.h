#pragma once

#include <stoker/types.h>

#include <memory>

#include "codegen/target.h"

namespace stoker::codegen {

/// Under bf16, contractions round their operands to bf16 on processors that have the instructions.
/// Otherwise all arithmetic on floats narrower than fp64 is in fp32.
std::unique_ptr<Target> make_cpu_target(Precision precision);

}  // namespace stoker::codegen
