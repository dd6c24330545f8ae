// Element types, and vectors of them in registers and in memory.
//
// No CUDA header is included anywhere: NVRTC spends far longer on those than on a kernel.

#pragma once

using int8 = signed char;
using uint8 = unsigned char;
using int16 = short;
using uint16 = unsigned short;
using int32 = int;
using uint32 = unsigned;
using int64 = long long;
using uint64 = unsigned long long;
using fp32 = float;
using fp64 = double;

// Halves exist only in memory. In registers they are floats.
struct fp16 {
  uint16 bits;
};
struct bf16 {
  uint16 bits;
};

#define DEVICE __device__ __forceinline__
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <bool first, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool first, class A, class B>
using Choose = typename Choice<first, A, B>::Type;

template <class T>
constexpr bool is_half = is_same<T, fp16> || is_same<T, bf16>;
template <class T>
constexpr bool is_float = is_same<T, fp32> || is_same<T, fp64>;
template <class T>
using InRegister = Choose<is_half<T>, float, T>;

template <class T>
DEVICE constexpr T ceil_div(T value, int divisor) {
  return (value + divisor - 1) / divisor;
}

DEVICE float infinity() { return __int_as_float(0x7f800000); }

template <class T, int N>
struct Vec {
  T lanes[N];

  DEVICE T& operator[](int lane) { return lanes[lane]; }
  DEVICE const T& operator[](int lane) const { return lanes[lane]; }
};

/// Two floats, rounded to halves, in one word.
template <class Half>
DEVICE uint32 pack_halves(float low, float high) {
  uint32 word;
  if constexpr (__CUDA_ARCH__ >= 800 && is_same<Half, fp16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else if constexpr (__CUDA_ARCH__ >= 800) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else if constexpr (is_same<Half, fp16>) {
    asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
        : "=r"(word)
        : "f"(low), "f"(high));
  } else {
    const auto round = [](float x) {
      const uint32 bits = __float_as_uint(x);
      return x != x ? 0x7fffu : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    word = round(low) | round(high) << 16;
  }
  return word;
}

template <class Half>
DEVICE float unpack_half(uint32 word, bool is_high) {
  if constexpr (is_same<Half, bf16>) return __uint_as_float(is_high ? word & 0xffff0000 : word << 16);
  float low, high;
  asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
      : "=f"(low), "=f"(high)
      : "r"(word));
  return is_high ? high : low;
}

/// N elements as memory holds them. Nothing waits for a load until an element is taken out.
template <class T, int N>
struct Packed {
  static constexpr int bytes = sizeof(T) * N;
  static constexpr int word_count = (bytes + 3) / 4;

  uint32 words[word_count];

  DEVICE InRegister<T> operator[](int lane) const {
    const uint32 word = words[lane * sizeof(T) / 4];
    if constexpr (is_half<T>) {
      return unpack_half<T>(word, lane % 2);
    } else if constexpr (is_same<T, fp32>) {
      return __uint_as_float(word);
    } else if constexpr (is_same<T, fp64>) {
      return __hiloint2double(words[2 * lane + 1], word);
    } else if constexpr (sizeof(T) == 8) {
      return T(uint64(words[2 * lane + 1]) << 32 | word);
    } else if constexpr (is_same<T, bool>) {
      return (word >> lane % 4 * 8 & 0xff) != 0;
    } else {
      return T(word >> lane * sizeof(T) % 4 * 8);
    }
  }
};

template <class T, int N>
DEVICE Packed<T, N> pack(const Vec<InRegister<T>, N>& values) {
  Packed<T, N> packed{};
  UNROLLED(lane, N) {
    uint32& word = packed.words[lane * sizeof(T) / 4];
    if constexpr (is_half<T>) {
      if (lane % 2 == 0) word = pack_halves<T>(values[lane], values[(lane + 1) % N]);
    } else if constexpr (is_same<T, fp32>) {
      word = __float_as_uint(values[lane]);
    } else if constexpr (sizeof(T) == 8) {
      const uint64 bits = is_same<T, fp64> ? __double_as_longlong(values[lane]) : uint64(values[lane]);
      word = uint32(bits);
      packed.words[2 * lane + 1] = uint32(bits >> 32);
    } else {
      word |= (uint32(values[lane]) & ~0u >> (32 - 8 * sizeof(T))) << lane * sizeof(T) % 4 * 8;
    }
  }
  return packed;
}

/// The widest access that fits `bytes`, which is a power of two.
template <int bytes>
using Access =
    Choose<(bytes >= 16), uint4,
           Choose<bytes == 8, uint2, Choose<bytes == 4, uint32, Choose<bytes == 2, uint16, uint8>>>>;

template <class Unit>
DEVICE Unit read_only(const Unit* from) {
  if constexpr (sizeof(Unit) == 16) {
    Unit unit;
    asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(unit.x), "=r"(unit.y), "=r"(unit.z), "=r"(unit.w)
        : "l"(from));
    return unit;
  }
  return *from;
}

/// `from` is aligned to the vector's size, or to 16 bytes if that is less. So is `to` in `store`.
template <int N, bool is_weight = false, class T>
DEVICE Packed<T, N> load(const T* from) {
  constexpr int bytes = Packed<T, N>::bytes;
  using Unit = Access<bytes>;
  Packed<T, N> packed;
  UNROLLED(i, bytes / sizeof(Unit)) {
    const Unit* at = reinterpret_cast<const Unit*>(from) + i;
    // The compiler may move a read of weights across stores and waits.
    const Unit unit = is_weight ? read_only(at) : *at;
    uint32* words = packed.words + 4 * i;
    if constexpr (sizeof(Unit) <= 4) words[0] = unit;
    if constexpr (sizeof(Unit) >= 8) words[0] = unit.x, words[1] = unit.y;
    if constexpr (sizeof(Unit) == 16) words[2] = unit.z, words[3] = unit.w;
  }
  return packed;
}

/// Gives zeros and touches nothing unless `is_wanted`. It never branches, so that many loads can be in
/// flight.
template <int N, class T>
DEVICE Packed<T, N> load_if(bool is_wanted, const T* from) {
  constexpr int bytes = Packed<T, N>::bytes;
  Packed<T, N> packed{};
  UNROLLED(i, ceil_div(bytes, 16)) {
    uint32* w = packed.words + 4 * i;
    const char* at = reinterpret_cast<const char*>(from) + 16 * i;
#define LOAD_IF(operation, ...)                                                          \
  asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p ld.global." operation ", [%1];}" \
               : "+r"(flag), "+l"(at), __VA_ARGS__)
    int flag = is_wanted;
    if constexpr (bytes == 1) LOAD_IF("u8 %2", "+r"(w[0]));
    if constexpr (bytes == 2) LOAD_IF("u16 %2", "+r"(w[0]));
    if constexpr (bytes == 4) LOAD_IF("u32 %2", "+r"(w[0]));
    if constexpr (bytes == 8) LOAD_IF("v2.u32 {%2, %3}", "+r"(w[0]), "+r"(w[1]));
    if constexpr (bytes >= 16)
      LOAD_IF("v4.u32 {%2, %3, %4, %5}", "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3]));
#undef LOAD_IF
  }
  return packed;
}

template <class T, int N>
DEVICE void store(T* to, const Vec<InRegister<T>, N>& values) {
  constexpr int bytes = Packed<T, N>::bytes;
  using Unit = Access<bytes>;
  const Packed<T, N> packed = pack<T>(values);
  UNROLLED(i, bytes / sizeof(Unit)) {
    const uint32* w = packed.words + 4 * i;
    Unit& unit = reinterpret_cast<Unit*>(to)[i];
    if constexpr (sizeof(Unit) <= 4) unit = Unit(w[0]);
    if constexpr (sizeof(Unit) == 8) unit = {w[0], w[1]};
    if constexpr (sizeof(Unit) == 16) unit = {w[0], w[1], w[2], w[3]};
  }
}

/// As `load_if`, it does not branch, so that the work of neighbouring stores can be interleaved.
template <class T, int N>
DEVICE void store_if(bool is_wanted, T* to, const Vec<InRegister<T>, N>& values) {
  if constexpr (Packed<T, N>::bytes % 16 == 0) {
    const Packed<T, N> packed = pack<T>(values);
    UNROLLED(i, packed.bytes / 16) {
      const uint32* w = packed.words + 4 * i;
      asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v4.u32 [%1], {%2, %3, %4, %5};}" ::"r"(
                       int(is_wanted)),
                   "l"(reinterpret_cast<uint4*>(to) + i), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
    }
  } else if (is_wanted) {
    store(to, values);
  }
}

template <class T>
DEVICE void store_one(T* to, InRegister<T> value) {
  store(to, Vec<InRegister<T>, 1>{value});
}
