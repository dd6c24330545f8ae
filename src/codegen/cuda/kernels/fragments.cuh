// How a warp holds its part of a matrix product, and the ways to compute that part from shared memory.
//
// Every form uses the layout of the tensor cores' accumulators. In each tile of 16 rows by 8 columns, the
// lane with coordinates r and q holds columns 2q and 2q + 1 of rows r and r + 8. The columns of the
// right-hand matrix are stored interleaved, so that a lane's pairs from four tiles are eight neighbouring
// columns of the result: one vector.

#pragma once

#include "combine.cuh"
#include "sync.cuh"

/// The column that is stored at this position.
DEVICE constexpr int interleaved(int position) {
  return position / 32 * 32 + position % 8 / 2 * 8 + position % 32 / 8 * 2 + position % 2;
}

/// Which lane has each r and q, for the tensor cores.
struct TensorLanes {
  DEVICE static int r() { return lane_index() / 4; }
  DEVICE static int q() { return lane_index() % 4; }
  DEVICE static int lane(int r, int q) { return 4 * r + q; }
};

/// Shared memory serves a load of 16 bytes in half the time if lanes that are 1 or 2 apart read the same
/// address. So here neighbours share their r, and lanes that are 2 apart share their q.
struct PlainLanes {
  DEVICE static int r() { return lane_index() / 8 * 2 + lane_index() / 2 % 2; }
  DEVICE static int q() { return lane_index() / 4 % 2 * 2 + lane_index() % 2; }
  DEVICE static int lane(int r, int q) { return r / 2 * 8 + q / 2 * 4 + r % 2 * 2 + q % 2; }
};

template <class Lanes_, class T, int row_tiles_, int columns_>
struct Fragments {
  using Lanes = Lanes_;
  static constexpr int row_tiles = row_tiles_, columns = columns_;
  /// How many rows a lane holds, and how many vectors in each.
  static constexpr int rows = 2 * row_tiles, vectors = columns / 32;

  T values[row_tiles][columns / 2];

  /// The element at `index` among those that the lane holds of its `row`.
  DEVICE T& at(int row, int index) { return values[row / 2][index / 2 * 4 + row % 2 * 2 + index % 2]; }

  DEVICE Vec<T, 8> vector(int row, int vector) {
    Vec<T, 8> result;
    UNROLLED(lane, 8) result[lane] = at(row, 8 * vector + lane);
    return result;
  }

  /// Where a lane's rows and vectors are within its warp's part, whose tiles are `step` rows apart.
  DEVICE static int row_at(int row, int step = 16) { return row / 2 * step + row % 2 * 8 + Lanes::r(); }
  DEVICE static int vector_at(int vector) { return 4 * vector + Lanes::q(); }

  /// Combines the values of the four lanes that share a row.
  template <class Op>
  DEVICE static float across_row(float value) {
    UNROLLED(bit, 2) value = Op::apply(value, __shfl_xor_sync(~0u, value, Lanes::lane(0, 1 << bit)));
    return value;
  }
};

// ---- Products. `a(row, chunk)` and `b(column, chunk)` point at 16 bytes of shared memory along the depth.

/// Plain multiply-adds, for any type.
template <class Element>
struct PlainMath {
  using Lanes = PlainLanes;

  template <int chunks, class Sums, class A, class B>
  DEVICE static void multiply(Sums& sums, A a, B b) {
    constexpr int depth = 16 / sizeof(Element);
    const auto read = [](const char* chunk) { return load<depth>(reinterpret_cast<const Element*>(chunk)); };
#pragma unroll 2
    for (int chunk = 0; chunk < chunks; ++chunk) {
      Packed<Element, depth> left[Sums::rows];
      UNROLLED(row, Sums::rows) left[row] = read(a(Sums::row_at(row), chunk));
      UNROLLED(pair, Sums::columns / 8) {
        Packed<Element, depth> right[2];
        UNROLLED(i, 2) right[i] = read(b(8 * pair + 2 * Lanes::q() + i, chunk));
        UNROLLED(k, depth) UNROLLED(i, 2) UNROLLED(row, Sums::rows) {
          auto& sum = sums.at(row, 2 * pair + i);
          sum = op::add(sum, op::mul(left[row][k], right[i][k]));
        }
      }
    }
  }
};

/// Loads four 8 by 8 matrices of 16-bit elements. Each lane points at one of their rows.
template <bool transposes = false>
DEVICE Vec<uint32, 4> load_matrices(const char* row) {
  Vec<uint32, 4> m;
#define LOAD_MATRICES(modifier)                                                               \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                               \
               : "r"(shared_address(row)))
  if constexpr (transposes) {
    LOAD_MATRICES(".trans");
  } else {
    LOAD_MATRICES("");
  }
#undef LOAD_MATRICES
  return m;
}

/// Tensor cores through mma.sync, for halves, and for floats rounded to TF32.
template <class Element>
struct TensorMath {
  using Lanes = TensorLanes;

  DEVICE static void multiply_tile(float* d, const Vec<uint32, 4>& a, uint32 b0, uint32 b1) {
#define MMA(shape, type)                                                \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type           \
      ".f32 "                                                           \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
    if constexpr (is_same<Element, fp16>) MMA("m16n8k16", "f16");
    if constexpr (is_same<Element, bf16>) MMA("m16n8k16", "bf16");
    if constexpr (is_same<Element, fp32>) MMA("m16n8k8", "tf32");
#undef MMA
  }

  DEVICE static Vec<uint32, 4> read(const char* row) {
    Vec<uint32, 4> m = load_matrices(row);
    if constexpr (is_same<Element, fp32>) {
      UNROLLED(i, 4) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(m[i]) : "f"(__uint_as_float(m[i])));
    }
    return m;
  }

  template <int chunks, class Sums, class A, class B>
  DEVICE static void multiply(Sums& sums, A a, B b) {
    const int lane = lane_index();
    UNROLLED(step, chunks / 2) {
      Vec<uint32, 4> left[Sums::row_tiles];
      UNROLLED(tile, Sums::row_tiles) left[tile] = read(a(16 * tile + lane % 16, 2 * step + lane / 16));
      UNROLLED(pair, Sums::columns / 16) {
        const Vec<uint32, 4> right = read(b(16 * pair + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2));
        UNROLLED(tile, Sums::row_tiles) {
          multiply_tile(&sums.values[tile][8 * pair], left[tile], right[0], right[1]);
          multiply_tile(&sums.values[tile][8 * pair + 4], left[tile], right[2], right[3]);
        }
      }
    }
  }
};
