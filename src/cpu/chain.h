#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/kernel.h"

namespace stoker::kernels {

/// Runs kernels that each read the last one's result, a band of rows at a time. A thread takes each of its
/// bands through all the kernels, so what passes between them stays in its cache and is never written out.
class Chain {
 public:
  static constexpr std::size_t most_stages = 4;

  /// For kernels that are all banded. Nothing where it would be no faster than one kernel after another.
  static std::optional<Chain> create(std::span<const Kernel* const> kernels, int threads);

  std::size_t size() const { return stages_.size(); }
  Index thread_bytes() const { return offsets_.back(); }

  /// Takes the calls that would run the kernels on their own.
  void run(std::span<const Call> calls) const;

 private:
  class Worker;

  Index lines() const { return stages_.back().rows / stages_.back().line_rows; }
  /// Part `index` of the last result, cut into `count`.
  Rows part(Index index, Index count) const;
  /// The rows of the stage before, in its whole lines, that these rows of a stage need.
  Rows needs(std::size_t stage, Rows rows) const;
  /// For each stage but the last, the most bytes that one of `count` parts needs of it.
  std::vector<Index> footprints(Index count) const;

  std::vector<Banded> stages_;
  Index bands_ = 0;
  /// Where each stage but the last keeps its rows in a thread's memory, and where they all end.
  std::vector<Index> offsets_;
};

}  // namespace stoker::kernels
