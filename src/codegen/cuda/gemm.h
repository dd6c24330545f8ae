#pragma once

#include <vector>

#include "codegen/cuda/device_function.h"
#include "codegen/cuda/tasks.h"

namespace stoker::codegen::cuda {

/// A legal MatMul or Conv, as batches of products of a [rows, depth] matrix by a [columns, depth] one.
struct Gemm {
  explicit Gemm(const Site& site);

  /// Whether neighbouring tiles share their rows, rather than their columns.
  bool goes_across() const { return site.typical(columns) <= site.typical(rows); }
  /// Whether a tile of this width lies within one group, and wastes little.
  bool suits_width(int tile_columns) const;

  /// Writes what gemm_tile.cuh needs: the sizes, the tile, and the epilogue.
  void describe(KernelSource& source, int tile_rows, int tile_columns, int split, int vectors_per_thread,
                int spare_registers) const;
  /// Writes the functions that say where each chunk of either operand is.
  void define_chunks(KernelSource& source, Reading weights) const;
  Dim tiles(int tile_rows, int tile_columns) const;
  /// The shared memory that gemm_tile.cuh needs, with this many warps that finish tiles.
  int epilogue_bytes(int tile_rows, int tile_columns, int split, int warps) const;

  Site site;
  const ir::Node& node;
  /// The type of both operands.
  DataType type;
  Dims batch_shape, row_shape;
  std::vector<ir::Sliding> windows;
  Dim batches, rows, columns, depth;
  /// The channels that each tap reads, and the columns of each group.
  Dim channels, group_columns;
  bool uses_tensor_cores, skips_zeros;
  /// Whether rows of the result may start off a vector's boundary.
  bool is_ragged;
};

/// The candidates of gemm.cuh, which takes any Gemm.
std::vector<Candidate> portable_gemms(const Gemm& gemm);
/// cuBLASLt and then a kernel for the epilogue, if the product is plain and large enough for that to pay.
std::optional<Candidate> library_gemm(const Gemm& gemm);
/// The candidates of gemm_hopper.cuh, if it can take this one.
std::vector<Candidate> hopper_gemms(const Gemm& gemm);

}  // namespace stoker::codegen::cuda
