#pragma once

namespace stoker::kernels {

/// Call this before a parallel region. It fails with `out_of_memory` if the system cannot start the threads,
/// where OpenMP would end the process.
void expect_threads(int count);

}  // namespace stoker::kernels
