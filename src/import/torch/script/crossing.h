#pragma once

#include <span>

#include "import/torch/script/snapshot.h"

namespace stoker::torch::script {

/// How the states that two branches leave, or that a loop's iterations start with, cross a region's edge.
/// What they have in common stays on the host, and the rest goes as tensors.
class Crossing {
 public:
  /// Make it before the region, from whose symbols it tells those that can be used outside.
  Crossing(Machine& machine, const Snapshot& outside, const Statement* site);

  /// Covers one more state, and says whether that changed anything. States that differ in kind, type or rank
  /// are an `unsupported` error.
  bool widen(const Values& state);
  /// The tensors of a state that it covers, in the tracer's present graph.
  Edges take_apart(const Values& state) const;
  Values assemble(const Edges& edges) const;

  bool is_visible_outside(const Dim& dim) const;

 private:
  struct Pattern {
    enum class Kind : std::uint8_t { same, tensor, number, packed, parts };

    /// The value that is the same, or one with such parts.
    Value sample;
    Kind kind = Kind::same;
    std::vector<Pattern> parts;
    /// With `dynamic` for a dimension that is not common to all. A packed list's items have this type.
    ir::TensorType type{};
    ops::Sequence::Outline outline;
    bool packs_numbers = false;
    std::set<Identity> sources;
  };

  bool widen(Pattern& pattern, const Value& value);
  bool widen_opened(Pattern& pattern, const Value& value);
  bool widen_packed(Pattern& pattern, const Pattern& other);
  Pattern opened(const Value& value);
  Pattern packed(Pattern list);
  bool expose(Pattern& pattern);
  void take_apart(const Pattern& pattern, const Value& value, Edges& edges) const;
  ops::Sequence sequence_of(const Pattern& pattern, const Value& list) const;
  Value assemble(const Pattern& pattern, std::span<const Edge>& edges) const;

  Machine& machine_;
  const Snapshot& outside_;
  const Statement* site_;
  int first_inner_symbol_;
  std::vector<Pattern> patterns_;
};

}  // namespace stoker::torch::script
