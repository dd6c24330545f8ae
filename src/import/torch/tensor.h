#pragma once

#include <functional>
#include <memory>

#include "ops/common.h"

namespace stoker::torch {

using ir::Axes;
using ir::Edge;
using ir::Edges;
using ir::Graph;
using ops::expect;
using ops::Integers;

/// The memory that a tensor shares with its views.
struct Storage {
  /// What it holds now. It may be of an outer graph. Change it through `Tracer::write`.
  Edge contents;
};

using StoragePtr = std::shared_ptr<Storage>;

/// How a tensor's elements follow from those of the tensor that it views.
struct View {
  std::function<Edge(Edge source)> read;
  /// The source with the viewed elements replaced. Without it they are found by viewing their positions.
  std::function<Edge(Edge source, Edge elements)> write;
};

/// A handle, as a tensor is in Python: copies are the same tensor. A `Tracer` reads and writes the elements.
class Tensor {
 public:
  /// With a storage of its own. Without `strides` it is contiguous.
  explicit Tensor(Edge contents, Dims strides = {});
  /// A view of `source`.
  Tensor(const Tensor& source, View view, Dims shape, Dims strides);

  DataType type() const { return storage()->contents->type; }
  const Dims& shape() const { return layout().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// What they would be in PyTorch, where they decide whether `reshape` and `contiguous` copy.
  const Dims& strides() const { return layout().strides; }
  bool is_contiguous() const;
  const StoragePtr& storage() const { return layout().storage; }

  /// Makes every copy of this handle stand for `other`, as `unsqueeze_` does.
  void become(const Tensor& other) const { *handle_ = *other.handle_; }
  /// Python's `is`.
  bool operator==(const Tensor&) const = default;

 private:
  friend class Tracer;

  /// Reading and destroying a view recurse through its sources.
  static constexpr int deepest_view = 2000;

  struct Layout {
    StoragePtr storage;
    std::shared_ptr<const Layout> source;
    View view;
    Dims shape, strides;
    int depth = 0;
    /// The last reading, and the storage's contents that it was made from.
    mutable Edge reading, read_from;
  };

  const Layout& layout() const { return **handle_; }

  std::shared_ptr<std::shared_ptr<const Layout>> handle_;
};

Dims contiguous_strides(const Dims& shape);

}  // namespace stoker::torch
