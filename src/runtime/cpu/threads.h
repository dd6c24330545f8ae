#pragma once

namespace stoker::runtime::cpu {

/// The threads to run on. A request for 0 gives OpenMP's default, within the container's share of the
/// processors.
int choose_threads(int requested);

}  // namespace stoker::runtime::cpu
