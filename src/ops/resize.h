#pragma once

#include "ops/common.h"

namespace stoker::ops {

struct Resizing {
  enum class Filter : std::uint8_t { nearest, linear, cubic };
  /// How a position in the result maps to one in the source. All but the last are ONNX's transformation
  /// modes.
  enum class Mapping : std::uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel,
    crop,
    /// PyTorch's when it both antialiases and aligns corners: the scale of the one, and the half pixels of
    /// the other.
    half_pixel_at_corner_scale,
  };
  enum class Rounding : std::uint8_t { half_down, half_up, down, up, up_if_shrinking };

  Filter filter = Filter::nearest;
  Mapping mapping = Mapping::half_pixel;
  Rounding rounding = Rounding::half_down;
  double cubic_coefficient = -0.75;
  /// Widens the filter when shrinking.
  bool antialias = false;
  /// Taps beyond the source get no weight, where they would repeat its edge.
  bool exclude_outside = false;
  /// What a crop gives beyond the source.
  double outside_value = 0;
};

/// Edges here are fp64 scalars.
struct ResizedAxis {
  int axis;
  Dim length;
  /// Null stands for the ratio of the lengths.
  Edge scale;
  /// For a crop: its ends, as fractions of the source.
  Edge start, end;
};

Edge resize(Edge x, const std::vector<ResizedAxis>& axes, const Resizing& how);

/// The whole factor by which the axis grows, if it is one.
std::optional<std::int64_t> whole_factor(Edge x, const ResizedAxis& to);
/// A whole number in a float type, as the nearest int64 index of an axis of this length.
Edge clamp_index(Edge position, const Dim& length);
/// The weight that cubic convolution gives a tap at this distance.
Edge cubic_weight(Edge distance, double coefficient);

}  // namespace stoker::ops
