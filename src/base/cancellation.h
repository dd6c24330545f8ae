#pragma once

namespace stoker {

/// Ends a build with `cancelled` if one of this thread's `CancelScope`s says to stop.
void stop_build_if_cancelled();

}  // namespace stoker
