#pragma once

#include <optional>

#include "cpu/gemm.h"
#include "cpu/packed_weights.h"
#include "cpu/panels.h"

namespace stoker::kernels {

/// The right factor of a `Gemm`: the multiplier that suits it, and its matrices as the panels that this
/// reads.
class GemmWeights {
 public:
  /// Packs constant weights, unless another kernel has.
  GemmWeights(const Contraction& contraction, const Gemm& gemm);

  const Multiplier& multiplier() const { return multiplier_; }
  const std::optional<NarrowMultiplier>& narrow() const { return narrow_; }
  /// Those of one matrix.
  const Panels& panels() const { return panels_; }
  Index panel_columns() const { return multiplier_.panel_vectors * multiplier_.lanes; }

  /// Batches that all share one matrix count as one.
  Index batches() const { return packed_batches_.elements(); }
  /// A matrix that repeats is packed once.
  Index matrices() const { return source_batches_.elements(); }
  Index bytes() const { return matrices() * panels_.bytes(); }
  /// Where a batch's matrix lies among those bytes.
  Index offset(Index batch) const { return offset_of(packed_batches_, packed_batches_.rank(), batch); }
  /// Null for weights that vary.
  const std::byte* constant() const { return constant_; }

  void pack(std::byte* to, std::byte* source, Threads threads) const;
  /// Some panels of one matrix, which is not narrowed.
  void pack_panels(std::byte* to, std::byte* source, Index matrix, Index first, Index end) const;

  /// Whether these panels exist, are of full width, and lie in one group.
  bool are_whole(Index first, Index count) const;
  /// Whether Strassen's method may take this panel with the next.
  bool is_balanced_pair(Index first) const;

 private:
  /// Whether a `Spread` for each panel follows the constant weights.
  bool has_spreads() const { return form_ == Form::measured_panels; }
  void place_matrices();
  Matrix source_matrix(std::byte* source, Index matrix) const;
  PackedWeights::Convert unpacker(const Contraction& contraction) const;

  Layout source_;
  Index depth_;
  std::optional<NarrowMultiplier> narrow_;
  Form form_;
  Multiplier multiplier_;
  Panels panels_;
  /// The distinct matrices; and for each batch of the result, where its matrix is packed.
  Layout source_batches_, packed_batches_;
  const std::byte* constant_ = nullptr;
};

}  // namespace stoker::kernels
