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

/// True in one lane of the warp.
DEVICE bool is_elected() {
  int elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected;
}

/// Describes to wgmma a matrix in shared memory with swizzled rows of 32, 64 or 128 bytes.
template <int row_bytes>
DEVICE uint64 describe_matrix(const void* start) {
  constexpr uint64 swizzle = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
  constexpr uint64 eight_rows = 8 * row_bytes / 16;
  return swizzle << 62 | eight_rows << 32 | 1 << 16 | (shared_address(start) & 0x3ffff) / 16;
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

// PTX names each accumulator, so each width has its own text.
// clang-format off
#define WGMMA_REGISTERS_32 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define WGMMA_REGISTERS_64 WGMMA_REGISTERS_32 ", " "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define WGMMA_REGISTERS_96 WGMMA_REGISTERS_64 ", " "%35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define WGMMA_REGISTERS_128 WGMMA_REGISTERS_96 ", " "%51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define WGMMA_REGISTERS_160 WGMMA_REGISTERS_128 ", " "%67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define WGMMA_REGISTERS_192 WGMMA_REGISTERS_160 ", " "%83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define WGMMA_REGISTERS_224 WGMMA_REGISTERS_192 ", " "%99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114"
#define WGMMA_REGISTERS_256 WGMMA_REGISTERS_224 ", " "%115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"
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

#define WGMMA(width, depth_and_types, options)                                                       \
  asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #width       \
               depth_and_types " {" WGMMA_REGISTERS_##width "}, %0, %1, p, 1, 1" options ";}"        \
               : "+l"(a), "+l"(b), "+r"(accumulates), WGMMA_SUMS_##width)
#define WGMMA_OF_WIDTH(width)                                                                        \
  if constexpr (columns == width && is_same<Element, fp16>) WGMMA(width, "k16.f32.f16.f16", ", 0, 0");   \
  if constexpr (columns == width && is_same<Element, bf16>) WGMMA(width, "k16.f32.bf16.bf16", ", 0, 0"); \
  if constexpr (columns == width && is_same<Element, fp32>) WGMMA(width, "k8.f32.tf32.tf32", "");
// clang-format on

/// Starts d = a b', or d += a b', for 64 rows of a and 32 bytes of depth.
template <class Element, int columns>
DEVICE void start_product(float (&d)[columns / 2], uint64 a, uint64 b, int accumulates) {
  WGMMA_OF_WIDTH(32)
  WGMMA_OF_WIDTH(64)
  WGMMA_OF_WIDTH(96)
  WGMMA_OF_WIDTH(128)
  WGMMA_OF_WIDTH(160)
  WGMMA_OF_WIDTH(192)
  WGMMA_OF_WIDTH(224)
  WGMMA_OF_WIDTH(256)
}
