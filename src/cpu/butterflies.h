#pragma once

#include <array>
#include <complex>

#include "cpu/layout.h"

namespace stoker::kernels {

/// The two parts of complex numbers, each in memory of its own.
template <class T>
struct Planes {
  T* real;
  T* imaginary;
};

/// One stage of Stockham's transform. It splits `radix * count` runs of `run` adjacent numbers, along which
/// it uses vectors, into `count` runs that are `radix` times as long.
template <class T>
struct Stage {
  Planes<T> to, from;
  Index count, run;
  /// The powers of the root of unity of order `radix * count`, which lie `root_step` apart.
  const std::complex<T>* roots;
  Index root_step;
};

/// A stage may read and overwrite this many bytes beyond each plane.
inline constexpr Index stage_overrun = 64;

inline constexpr auto radices = std::to_array({4, 2, 3, 5, 7, 11, 13});

/// One for each of the radices.
template <class T>
using Butterflies = std::array<void (*)(const Stage<T>&), radices.size()>;

Butterflies<float> find_butterflies(float);
Butterflies<double> find_butterflies(double);

}  // namespace stoker::kernels
