// Several vectors that go through a function in step. Highway includes this once for each instruction set.

#if defined(STOKER_CPU_SIMD_BUNCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_CPU_SIMD_BUNCH_INL_H
#undef STOKER_CPU_SIMD_BUNCH_INL_H
#else
#define STOKER_CPU_SIMD_BUNCH_INL_H
#endif

#include <concepts>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

/// Four vectors. A polynomial is one long chain of instructions, and a processor looks too little ahead to
/// overlap enough of them by itself. A function template gives the same bits for a bunch as for each of its
/// vectors.
struct Bunch {
  static constexpr int count = 4;

  /// Repeats a constant.
  HWY_INLINE Bunch(Vector x) : at{x, x, x, x} {}
  HWY_INLINE explicit Bunch(const std::invocable<int> auto& make) : at{make(0), make(1), make(2), make(3)} {}

  Vector at[count];
};

/// The vectors are `pitch` elements apart.
HWY_INLINE Bunch load_bunch(const float* from, Index pitch = lanes) {
  return Bunch([&](int i) HWY_ATTR { return load(from + i * pitch); });
}

HWY_INLINE void store_bunch(const Bunch& x, float* to, Index pitch = lanes) {
  STOKER_UNROLLED for (int i = 0; i < Bunch::count; ++i) store(x.at[i], to + i * pitch);
}

#define STOKER_FOR_BUNCH(function, expression, ...)           \
  HWY_INLINE Bunch function(__VA_ARGS__) {                    \
    return Bunch([&](int i) HWY_ATTR { return expression; }); \
  }

STOKER_FOR_BUNCH(operator+, a.at[i] + b.at[i], const Bunch& a, const Bunch& b)
STOKER_FOR_BUNCH(operator-, a.at[i] - b.at[i], const Bunch& a, const Bunch& b)
STOKER_FOR_BUNCH(operator*, a.at[i] * b.at[i], const Bunch& a, const Bunch& b)
STOKER_FOR_BUNCH(operator/, a.at[i] / b.at[i], const Bunch& a, const Bunch& b)
STOKER_FOR_BUNCH(at_least, at_least(a.at[i], b.at[i]), const Bunch& a, const Bunch& b)
STOKER_FOR_BUNCH(at_most, at_most(a.at[i], b.at[i]), const Bunch& a, const Bunch& b)
STOKER_FOR_BUNCH(multiply_add, multiply_add(a.at[i], b.at[i], c.at[i]), const Bunch& a, const Bunch& b,
                 const Bunch& c)
STOKER_FOR_BUNCH(absolute, absolute(a.at[i]), const Bunch& a)
STOKER_FOR_BUNCH(shift_into_exponent, shift_into_exponent(a.at[i]), const Bunch& a)

#undef STOKER_FOR_BUNCH

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
