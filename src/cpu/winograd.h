#pragma once

// Winograd's method for 3x3 filters. A square of m x m outputs comes from (m + 2)^2 inputs. Both these and
// the filters are transformed, after which each of the (m + 2)^2 positions is a matrix product over the
// channels.
//
// With a stride of 2, the outer taps meet only the even inputs along an axis, and the middle tap only the
// odd. The method then takes the outer two as a filter of their own, and the odd inputs stay as they are. A
// square then has (2m + 1)^2 inputs and positions, which share the (m + 2)^2 transforms of the filters.

#include <vector>

#include "cpu/copy.h"
#include "cpu/kernels.h"
#include "cpu/output.h"

namespace stoker::kernels {

/// The m that would be fastest: 2 or 4; or 1, for the direct method.
Index choose_winograd_side(const Contraction& contraction, const std::vector<Sliding>& sliding, Index groups);
Kernel make_winograd(const Contraction& contraction, const std::vector<Sliding>& sliding, Index m);

/// For m = 4, polynomials are evaluated at 0, at plus and minus each of these two, and at infinity. They lose
/// fewer bits than 1 and 2 do. For m = 2 the points are 0, 1, -1 and infinity. A stride does without the last
/// finite point.
inline constexpr float winograd_near = 0.625F;
inline constexpr float winograd_far = 1.5F;

/// The inputs, and so the positions, along one side of a square.
constexpr Index winograd_span(Index m, Index stride) { return (m - 1) * stride + 3; }

struct WinogradTransforms {
  /// Transforms the square of pixels at `x`, of which only those in `within` exist. Row i of `to` takes
  /// position i.
  void (*input)(Tile to, Matrix x, Region within, Index channels);
  /// Transforms back into `lines` lines of the output, each `width` rows after the last. `region` is the
  /// first.
  void (*output)(const Output& to, Tile from, Region region, Index lines, Index width);
};

/// For an m of 2 or 4, and a stride of 1 or 2.
WinogradTransforms winograd_transforms(Index m, Index stride);

}  // namespace stoker::kernels
