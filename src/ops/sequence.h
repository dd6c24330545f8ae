#pragma once

#include <memory>

#include "ops/common.h"

namespace stoker::ops {

/// A list of tensors of one type. While its length and every position used are known it is a list of edges,
/// and costs nothing at run time. Otherwise it is packed into two tensors.
class Sequence {
 public:
  /// What is known of the packed tensors' shapes: for each rank that occurs, the dimensions that all share.
  using Outline = std::vector<Shape>;

  Sequence(Graph& graph, DataType type, Edges items = {});
  /// From what `data` and `shapes` give.
  Sequence(Edge data, Edge shapes, Outline outline);

  DataType type() const { return type_; }
  Dim length() const;
  bool is_packed() const { return !list_; }
  /// The tensors of one that is not packed.
  Edges items() const { return {list_->begin(), list_->begin() + count_}; }

  /// All elements, end to end.
  Edge data() const;
  /// An int64 matrix with each tensor's shape in a row, padded with -1.
  Edge shapes() const;
  const Outline& outline() const { return outline_; }
  static Outline merge(Outline a, const Outline& b);

  // A negative position counts from the end.
  Edge at(const Dim& position) const;
  Sequence insert(const Dim& position, Edge x) const;
  Sequence erase(const Dim& position) const;

  /// Joins the tensors along an axis that they have, or along a new one.
  Edge concatenate(int axis) const;
  Edge stack(int axis) const;

  /// The parts of `x` along an axis: of one length, but for a shorter last one, or of the lengths in a
  /// vector. With `drop_axis` they have length 1 and lose the axis.
  static Sequence split(Edge x, int axis, Edge lengths, bool drop_axis);

 private:
  Dim resolve(const Dim& position, const Dim& limit) const;
  Dim offset(const Dim& position) const;
  Dims shape_at(const Dim& position) const;
  Sequence splice(const Dim& start, const Dim& end, const Sequence& replacement) const;

  Graph* graph_;
  DataType type_;
  /// Its tensors are the first `count_` of a list that longer sequences may share, so appending copies
  /// nothing.
  std::shared_ptr<Edges> list_;
  std::int64_t count_ = 0;
  Edge data_, shapes_;
  Outline outline_;
};

}  // namespace stoker::ops
