#pragma once

namespace stoker::scalar {

/// An attention's bias at or below this takes the place of its score. Adding any ordinary score would leave
/// it as it is, and this way a masked key may hold anything.
inline constexpr float hiding_bias = -1e12F;

}  // namespace stoker::scalar
