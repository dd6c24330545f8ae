#pragma once

namespace stoker::runtime::cpu {

/// Keeps the process's kernels within the set that `STOKER_MAX_CPU_ISA` names, if it is set.
void limit_instruction_set();

}  // namespace stoker::runtime::cpu
