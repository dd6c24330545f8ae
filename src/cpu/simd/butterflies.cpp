#include "cpu/butterflies.h"

#include <utility>

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/butterflies.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

template <class T>
struct Numbers {
  static constexpr hn::ScalableTag<T> tag{};
  using Part = hn::Vec<hn::ScalableTag<T>>;

  Part real, imaginary;

  HWY_INLINE static Numbers all(std::complex<T> x) {
    return {hn::Set(tag, x.real()), hn::Set(tag, x.imag())};
  }
  HWY_INLINE static Numbers load(Planes<T> from, Index at) {
    return {hn::LoadU(tag, from.real + at), hn::LoadU(tag, from.imaginary + at)};
  }
  HWY_INLINE void store(Planes<T> to, Index at) const {
    hn::StoreU(real, tag, to.real + at);
    hn::StoreU(imaginary, tag, to.imaginary + at);
  }

  HWY_INLINE Numbers operator+(Numbers x) const { return {real + x.real, imaginary + x.imaginary}; }
  HWY_INLINE Numbers operator-(Numbers x) const { return {real - x.real, imaginary - x.imaginary}; }
  HWY_INLINE Numbers operator*(Numbers x) const {
    return {hn::MulSub(real, x.real, imaginary * x.imaginary),
            hn::MulAdd(real, x.imaginary, imaginary * x.real)};
  }
  HWY_INLINE Numbers plus_i_times(Numbers x) const { return {real - x.imaginary, imaginary + x.real}; }
  HWY_INLINE Numbers minus_i_times(Numbers x) const { return {real + x.imaginary, imaginary - x.real}; }
  HWY_INLINE Numbers plus_scaled(Numbers x, Part scale) const {
    return {hn::MulAdd(x.real, scale, real), hn::MulAdd(x.imaginary, scale, imaginary)};
  }
};

// The transform of `x`, in place. `roots` are those of its own length.
template <class T, int radix>
HWY_INLINE void butterfly(Numbers<T> (&x)[radix], const Numbers<T> (&roots)[radix]) {
  if constexpr (radix == 2) {
    x[1] = std::exchange(x[0], x[0] + x[1]) - x[1];
  } else if constexpr (radix == 4) {
    const Numbers<T> even_sum = x[0] + x[2], even_difference = x[0] - x[2];
    const Numbers<T> odd_sum = x[1] + x[3], odd_difference = x[1] - x[3];
    x[0] = even_sum + odd_sum;
    x[1] = even_difference.minus_i_times(odd_difference);
    x[2] = even_sum - odd_sum;
    x[3] = even_difference.plus_i_times(odd_difference);
  } else {
    // Mirror images meet the same cosine and opposite sines, in the input as in the result.
    constexpr int half = radix / 2;
    const Numbers<T> first = x[0];
    Numbers<T> sums[half], differences[half];
    STOKER_UNROLLED for (int j = 1; j <= half; ++j) {
      sums[j - 1] = x[j] + x[radix - j];
      differences[j - 1] = x[j] - x[radix - j];
      x[0] = x[0] + sums[j - 1];
    }
    STOKER_UNROLLED for (int k = 1; k <= half; ++k) {
      Numbers<T> cosines = first, sines = Numbers<T>::all(0);
      STOKER_UNROLLED for (int j = 1; j <= half; ++j) {
        cosines = cosines.plus_scaled(sums[j - 1], roots[j * k % radix].real);
        sines = sines.plus_scaled(differences[j - 1], roots[j * k % radix].imaginary);
      }
      x[k] = cosines.plus_i_times(sines);
      x[radix - k] = cosines.minus_i_times(sines);
    }
  }
}

template <class T, int radix>
HWY_FLATTEN void run_stage(const Stage<T>& stage) {
  constexpr Index width = hn::MaxLanes(Numbers<T>::tag);
  static_assert(width * sizeof(T) <= stage_overrun);
  const auto [to, from, count, run, roots, root_step] = stage;
  Numbers<T> own_roots[radix], twiddles[radix], x[radix];
  STOKER_UNROLLED for (int k = 0; k < radix; ++k) own_roots[k] =
      Numbers<T>::all(roots[k * count * root_step]);
  for (Index i = 0; i < count; ++i) {
    STOKER_UNROLLED for (int k = 1; k < radix; ++k) twiddles[k] = Numbers<T>::all(roots[i * k * root_step]);
    // The last vector of a run goes first, so that what it spills into the next is overwritten.
    for (Index at = (run - 1) / width * width; at >= 0; at -= width) {
      STOKER_UNROLLED for (int k = 0; k < radix; ++k) x[k] =
          Numbers<T>::load(from, (i + k * count) * run + at);
      butterfly(x, own_roots);
      STOKER_UNROLLED for (int k = 0; k < radix; ++k)(k == 0 ? x[k] : x[k] * twiddles[k])
          .store(to, (i * radix + k) * run + at);
    }
  }
}

template <class T, std::size_t... i>
Butterflies<T> list_butterflies(std::index_sequence<i...>) {
  return {run_stage<T, radices[i]>...};
}

}  // namespace

Butterflies<float> float_butterflies() {
  return list_butterflies<float>(std::make_index_sequence<radices.size()>());
}

Butterflies<double> double_butterflies() {
  return list_butterflies<double>(std::make_index_sequence<radices.size()>());
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(float_butterflies);
HWY_EXPORT(double_butterflies);

Butterflies<float> find_butterflies(float) { return HWY_DYNAMIC_DISPATCH(float_butterflies)(); }
Butterflies<double> find_butterflies(double) { return HWY_DYNAMIC_DISPATCH(double_butterflies)(); }

}  // namespace stoker::kernels
#endif
