// Fourier transforms of a few lines at a time. The lines lie side by side, and so fill the lanes of a vector.

#include <array>
#include <bit>
#include <memory>
#include <numbers>
#include <utility>

#include "cpu/butterflies.h"
#include "cpu/kernels.h"

namespace stoker::kernels {
namespace {

constexpr Index most_lines = 16;
// The planes of this many numbers stay in the second cache.
constexpr Index cached_numbers = 16384;

/// Planes of [position, line], and as many again to work in.
template <class T>
struct Workbench {
  static Index plane_bytes(Index length, Index lines) {
    // The further line keeps the planes out of each other's sets in the cache.
    return round_up(length * lines * Index{sizeof(T)}, Index{cache_line}) + stage_overrun + Index{cache_line};
  }

  Workbench(std::byte* memory, Index length, Index lines) : lines(lines) {
    const auto plane = [&](int i) { return as<T>(memory + i * plane_bytes(length, lines)); };
    numbers = {plane(0), plane(1)};
    spare = {plane(2), plane(3)};
  }

  T* plane(Index part) const { return part == 0 ? numbers.real : numbers.imaginary; }
  Matrix matrix(Index part) const {
    return {reinterpret_cast<std::byte*>(plane(part)), lines * Index{sizeof(T)}, sizeof(T)};
  }
  void clear(Index part, Index begin, Index end) const {
    std::fill(plane(part) + begin * lines, plane(part) + end * lines, 0);
  }
  /// Between two of these, a transform is its own inverse, but for the scale.
  void swap_parts() { std::swap(numbers.real, numbers.imaginary); }

  void multiply(const std::vector<std::complex<T>>& factors) const {
    for (Index at = 0; const std::complex<T> factor : factors) {
#pragma omp simd
      for (Index i = at; i < at + lines; ++i) {
        const T real = numbers.real[i], imaginary = numbers.imaginary[i];
        numbers.real[i] = real * factor.real() - imaginary * factor.imag();
        numbers.imaginary[i] = real * factor.imag() + imaginary * factor.real();
      }
      at += lines;
    }
  }

  Planes<T> numbers, spare;
  Index lines;
};

template <class T>
std::complex<T> root_of_unity(Index power, Index order) {
  return std::complex<T>(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(power) / order));
}

bool is_made_of_radices(Index length) {
  for (const int radix : radices) {
    while (length % radix == 0) length /= radix;
  }
  return length == 1;
}

/// The unscaled forward transform of one length.
template <class T>
class Transform {
 public:
  explicit Transform(Index length)
      : length_(length),
        padded_(is_made_of_radices(length) ? length : std::bit_ceil<std::uint64_t>(2 * length - 1)) {
    roots_.reserve(padded_);
    for (Index i = 0; i < padded_; ++i) roots_.push_back(root_of_unity<T>(i, padded_));
    if (padded_ != length_) prepare_chirps();
  }

  /// How many positions the planes need.
  Index padded_length() const { return padded_; }

  // By Bluestein's identity, 2 j k = j^2 + k^2 - (k - j)^2, any other length is a convolution with a chirp.
  void apply(Workbench<T>& bench) const {
    if (padded_ == length_) return run_stages(bench);
    bench.multiply(chirp_);
    for (const int part : {0, 1}) bench.clear(part, length_, padded_);
    run_stages(bench);
    bench.multiply(filter_);
    bench.swap_parts();
    run_stages(bench);
    bench.swap_parts();
    bench.multiply(chirp_);
  }

 private:
  void run_stages(Workbench<T>& bench) const {
    Index count = padded_, done = 1;
    for (std::size_t i = 0; i < radices.size(); ++i) {
      for (; count % radices[i] == 0; done *= radices[i]) {
        count /= radices[i];
        butterflies_[i]({bench.spare, bench.numbers, count, done * bench.lines, roots_.data(), done});
        std::swap(bench.numbers, bench.spare);
      }
    }
  }

  void prepare_chirps() {
    std::vector<std::byte> memory(4 * Workbench<T>::plane_bytes(padded_, 1));
    Workbench<T> bench(memory.data(), padded_, 1);
    for (Index i = 0, square = 0; i < length_; square = (square + 2 * i + 1) % (2 * length_), ++i) {
      chirp_.push_back(root_of_unity<T>(square, 2 * length_));
      for (const Index lag : {i, (padded_ - i) % padded_}) {
        bench.numbers.real[lag] = chirp_[i].real() / static_cast<T>(padded_);
        bench.numbers.imaginary[lag] = -chirp_[i].imag() / static_cast<T>(padded_);
      }
    }
    run_stages(bench);
    for (Index i = 0; i < padded_; ++i)
      filter_.emplace_back(bench.numbers.real[i], bench.numbers.imaginary[i]);
  }

  Index length_, padded_;
  Butterflies<T> butterflies_ = find_butterflies(T());
  std::vector<std::complex<T>> roots_, chirp_, filter_;
};

/// An operand or the result, whose two parts have one layout: [..., line, position].
struct Signal {
  explicit Signal(const Layout& pairs)
      : part(pairs.axes(0, pairs.rank() - 1)), parts(pairs.dims.back()), part_stride(pairs.strides.back()) {}

  Index length() const { return part.dims.back(); }
  /// As [position, line].
  Matrix matrix(std::byte* data, Index which, Index line) const {
    return rows_from(part, data + which * part_stride, line).transposed();
  }

  Layout part;
  Index parts, part_stride;
};

template <class T>
struct Job {
  void load(const Workbench<T>& bench, std::byte* data, Index line) const {
    const Index given = x.length();
    for (Index part = 0; part < x.parts; ++part)
      copy(bench.matrix(part), x.matrix(data, part, line), given, bench.lines, sizeof(T));
    if (x.parts == 1) bench.clear(1, 0, given);
    for (Index position = given; position < length; ++position) {
#pragma omp simd
      for (Index i = 0; i < bench.lines; ++i) {
        const Index to = position * bench.lines + i, from = (length - position) * bench.lines + i;
        bench.numbers.real[to] = bench.numbers.real[from];
        bench.numbers.imaginary[to] = -bench.numbers.imaginary[from];
      }
    }
  }

  void store(const Workbench<T>& bench, std::byte* data, Index line) const {
    // These bins of a real signal are exactly real, so that their phases have one sign.
    if (x.parts == 1) bench.clear(1, 0, 1);
    if (x.parts == 1 && length % 2 == 0) bench.clear(1, length / 2, length / 2 + 1);
    for (Index part = 0; part < result.parts; ++part) {
      if (is_inverse) {
        T* plane = bench.plane(part);
#pragma omp simd
        for (Index i = 0; i < length * bench.lines; ++i) plane[i] /= static_cast<T>(length);
      }
      copy(result.matrix(data, part, line), bench.matrix(part), result.length(), bench.lines, sizeof(T));
    }
  }

  void run(const Call& call, int thread, Index line, Index lines) const {
    Workbench<T> bench(call.memory_of(thread), transform.padded_length(), lines);
    load(bench, call.operands[0], line);
    if (is_inverse) bench.swap_parts();
    transform.apply(bench);
    if (is_inverse) bench.swap_parts();
    store(bench, call.result, line);
  }

  Signal result, x;
  bool is_inverse;
  Index length = std::max(result.length(), x.length());
  Transform<T> transform{length};
};

template <class T>
Kernel make_typed_fourier(const Layout& result, const Layout& x, bool is_inverse) {
  const auto job = std::make_shared<const Job<T>>(Signal(result), Signal(x), is_inverse);
  const Index padded = job->transform.padded_length();
  const Index lines = x.dims.end()[-3], planes = x.axes(0, x.rank() - 3).elements();
  const Index group = std::clamp<Index>(std::bit_floor<std::uint64_t>(cached_numbers / padded), 1,
                                        std::min(lines, most_lines));
  const Index groups = ceil_div(lines, group);
  const auto run = [=](const Call& call) {
    parallel_for(call.threads, planes * groups, 8 * planes * lines * padded,
                 [&](Index begin, Index end, int thread) {
                   for (Index item = begin; item < end; ++item) {
                     const Index line = item % groups * group;
                     job->run(call, thread, item / groups * lines + line, std::min(group, lines - line));
                   }
                 });
  };
  return {.run = run, .thread_bytes = 4 * Workbench<T>::plane_bytes(padded, group)};
}

}  // namespace

Kernel make_fourier(const Layout& result, const Layout& x, bool is_inverse) {
  std::array layouts{result, x};
  join_axes(layouts, 3, 2);
  return (x.type == DataType::fp64 ? make_typed_fourier<double>
                                   : make_typed_fourier<float>)(layouts[0], layouts[1], is_inverse);
}

}  // namespace stoker::kernels
