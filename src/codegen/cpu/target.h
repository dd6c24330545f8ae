#pragma once

#include <stoker/types.h>

#include <memory>
#include <string>
#include <vector>

#include "codegen/target.h"

namespace stoker::codegen {

/// Under bf16, products round their factors to bf16 on processors that have the instructions, but for the
/// nodes whose origins are `kept`. Otherwise all arithmetic on floats narrower than fp64 is in fp32.
std::unique_ptr<Target> make_cpu_target(Precision precision, std::vector<std::string> kept = {});

}  // namespace stoker::codegen
