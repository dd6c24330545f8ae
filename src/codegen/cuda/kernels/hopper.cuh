// The instructions of sm_90a: bulk copies of tensors, and the products of a warpgroup.

#pragma once

#include "sync.cuh"

struct alignas(64) TensorMap {
  uint64 opaque[16];

  DEVICE void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this) : "memory"); }

  /// Copies the box that starts at this column and row.
  DEVICE void copy(void* to, Barrier& barrier, int column, int row) const {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], "
        "[%2];" ::"r"(shared_address(to)),
        "l"(this), "r"(barrier.address()), "r"(column), "r"(row)
        : "memory");
  }

  DEVICE void copy(void* to, Barrier& barrier, int column, int row, int head, int batch) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, "
        "%6}], [%2];" ::"r"(shared_address(to)),
        "l"(this), "r"(barrier.address()), "r"(column), "r"(row), "r"(head), "r"(batch)
        : "memory");
  }

  /// Copies what one tap sees in each window, from the window at (x, y) of an image onwards.
  DEVICE void copy_tap(void* to, Barrier& barrier, int channel, int x, int y, int image, int tap_x,
                       int tap_y) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
        "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(shared_address(to)),
        "l"(this), "r"(barrier.address()), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(uint16(tap_x)),
        "h"(uint16(tap_y))
        : "memory");
  }
};

/// A place in a ring of stages.
template <int stages>
struct Turn {
  int stage = 0, parity = 0;

  DEVICE void advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
  DEVICE void skip(uint32 steps) {
    parity ^= (stage + steps) / stages % 2;
    stage = (stage + steps) % stages;
  }
};

/// True in one lane of the warp.
DEVICE bool is_elected() {
  int elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected;
}

/// Describes to wgmma a matrix in shared memory with swizzled rows of 32, 64 or 128 bytes.
/// One that is read transposed continues, beyond the end of a row, in a panel `panel_bytes` further on.
template <int row_bytes, int panel_bytes = 16>
DEVICE uint64 describe_matrix(const void* start) {
  constexpr uint64 swizzle = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
  constexpr uint64 eight_rows = 8 * row_bytes / 16;
  return swizzle << 62 | eight_rows << 32 | panel_bytes / 16 << 16 | (shared_address(start) & 0x3ffff) / 16;
}

DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int pending>
DEVICE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// Keeps the compiler from moving uses of the sums across the instructions above.
template <int tiles, int count>
DEVICE void pin(float (&sums)[tiles][count]) {
  UNROLLED(tile, tiles) UNROLLED(i, count) asm volatile("" : "+f"(sums[tile][i])::"memory");
}

// PTX names each accumulator, so each width has its own text, and its own numbers for the other operands.
// clang-format off
#define FOR_EACH_WIDTH(X) \
  X(32, "%16", "%17", "%18", "%19", "%20") \
  X(64, "%32", "%33", "%34", "%35", "%36") \
  X(96, "%48", "%49", "%50", "%51", "%52") \
  X(128, "%64", "%65", "%66", "%67", "%68") \
  X(160, "%80", "%81", "%82", "%83", "%84") \
  X(192, "%96", "%97", "%98", "%99", "%100") \
  X(224, "%112", "%113", "%114", "%115", "%116") \
  X(256, "%128", "%129", "%130", "%131", "%132")
#define WGMMA_REGISTERS_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define WGMMA_REGISTERS_64 WGMMA_REGISTERS_32 ", " "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_REGISTERS_96 WGMMA_REGISTERS_64 ", " "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define WGMMA_REGISTERS_128 WGMMA_REGISTERS_96 ", " "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_REGISTERS_160 WGMMA_REGISTERS_128 ", " "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define WGMMA_REGISTERS_192 WGMMA_REGISTERS_160 ", " "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define WGMMA_REGISTERS_224 WGMMA_REGISTERS_192 ", " "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"
#define WGMMA_REGISTERS_256 WGMMA_REGISTERS_224 ", " "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define WGMMA_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define WGMMA_16(i) WGMMA_4(i), WGMMA_4(i + 4), WGMMA_4(i + 8), WGMMA_4(i + 12)
#define WGMMA_SUMS_32 WGMMA_16(0)
#define WGMMA_SUMS_64 WGMMA_SUMS_32, WGMMA_16(16)
#define WGMMA_SUMS_96 WGMMA_SUMS_64, WGMMA_16(32)
#define WGMMA_SUMS_128 WGMMA_SUMS_96, WGMMA_16(48)
#define WGMMA_SUMS_160 WGMMA_SUMS_128, WGMMA_16(64)
#define WGMMA_SUMS_192 WGMMA_SUMS_160, WGMMA_16(80)
#define WGMMA_SUMS_224 WGMMA_SUMS_192, WGMMA_16(96)
#define WGMMA_SUMS_256 WGMMA_SUMS_224, WGMMA_16(112)

#define WGMMA(width, Type, depth_and_types, accumulates, operands, ...)                          \
  if constexpr (columns == width && is_same<Element, Type>) {                                    \
    asm volatile("{.reg .pred p; setp.ne.b32 p, " accumulates ", 0;"                             \
                 "wgmma.mma_async.sync.aligned.m64n" #width depth_and_types                      \
                 " {" WGMMA_REGISTERS_##width "}, " operands ";}" : WGMMA_SUMS_##width : __VA_ARGS__); \
  }

/// Starts d = a b', or d += a b', for 64 rows of a and 32 bytes of depth.
template <class Element, int columns>
DEVICE void start_product(float (&d)[columns / 2], uint64 a, uint64 b, int accumulates) {
#define FROM_SHARED(width, A, B, ACCUMULATES, ...)                                                                \
  WGMMA(width, fp16, "k16.f32.f16.f16", ACCUMULATES, A "," B ", p, 1, 1, 0, 0", "l"(a), "l"(b), "r"(accumulates))   \
  WGMMA(width, bf16, "k16.f32.bf16.bf16", ACCUMULATES, A "," B ", p, 1, 1, 0, 0", "l"(a), "l"(b), "r"(accumulates)) \
  WGMMA(width, fp32, "k8.f32.tf32.tf32", ACCUMULATES, A "," B ", p, 1, 1", "l"(a), "l"(b), "r"(accumulates))
  FOR_EACH_WIDTH(FROM_SHARED)
}

/// Starts d += a b, where `a` is in registers and b has 16 rows.
template <class Element, int columns>
DEVICE void start_product(float (&d)[columns / 2], const Vec<uint32, 4>& a, uint64 b) {
#define FROM_REGISTERS_AS(width, Type, types, A, B) \
  WGMMA(width, Type, types, "1", "{" A "}," B ", p, 1, 1, 1", "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
#define FROM_REGISTERS(width, A0, A1, A2, A3, B)                                    \
  FROM_REGISTERS_AS(width, fp16, "k16.f32.f16.f16", A0 "," A1 "," A2 "," A3, B)     \
  FROM_REGISTERS_AS(width, bf16, "k16.f32.bf16.bf16", A0 "," A1 "," A2 "," A3, B)
  FOR_EACH_WIDTH(FROM_REGISTERS)
}
// clang-format on
