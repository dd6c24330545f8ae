#pragma once

#include <string_view>

#include "import/torch/value.h"
#include "ops/control.h"

namespace stoker::torch {

/// One import: it knows which graph is being built, and turns writes in place into new edges.
///
/// Values need no capturing. A tensor or a scalar from an outer graph is captured when it is read.
class Tracer {
 public:
  explicit Tracer(Graph& root) : root_(root) {}
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// The outermost graph, where constants that outlast a region belong.
  Graph& root() const { return root_; }
  /// That of the innermost region.
  Graph& graph() const { return frames_.empty() ? root_ : frames_.back().region->graph(); }
  /// What stands in `graph()` for an edge of it, or of a graph around it.
  Edge local(Edge edge);

  // ---- Tensors

  Edge read(const Tensor& tensor);
  /// Broadcasts and casts `elements`, as `copy_` does. Every alias sees them.
  void write(const Tensor& tensor, Edge elements);
  /// `contents` has the storage's type and shape.
  void write(const StoragePtr& storage, Edge contents);

  // ---- Numbers

  /// A tensor's elements, or a number as a bool, int64 or fp64 of rank 0.
  Edge edge_of(const Value& value);
  /// The one element of `x`, as `.item()` gives it: a bool, `Dim` or double where it is known, else a
  /// `Scalar`.
  Value number(Edge x);
  /// An int or a bool, or a tensor of one. Unless sizes determine it, the run waits to read it.
  Dim dim_of(const Value& value);
  /// For what decides the graph's structure. A dynamic size is assumed to be its optimum. Any other
  /// unknown is an `unsupported` error, which names the inputs that it comes from.
  std::int64_t known_integer(const Value& value, std::string_view what);
  double known_real(const Value& value, std::string_view what);
  /// Settles a condition on sizes as it is at their optimum, and makes the run check it.
  bool assume(const Dim& condition);
  /// Another one for each draw of random numbers.
  std::int64_t next_seed() { return ++seeds_; }

  // ---- Regions

  /// While it lives, nodes go into `region`, which was made from `graph()`. When it ends, the writes to
  /// storages from outside are undone, unless the region is inline.
  class Inside {
   public:
    Inside(Tracer& tracer, ops::Region& region);
    ~Inside();
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;

    /// Whether there is a write to undo.
    bool has_written() const { return is_nested_ && !tracer_.frames_[depth_].undo.empty(); }

   private:
    Tracer& tracer_;
    bool is_nested_;
    std::size_t depth_;
  };

 private:
  struct Frame {
    ops::Region* region;
    /// What the storages from outside held before they were written.
    std::vector<std::pair<StoragePtr, Edge>> undo;
  };

  Edge read(const Tensor::Layout& layout);
  /// How many regions are around the graph of `edge`.
  std::size_t depth_of(Edge edge) const;
  std::vector<std::string> inputs_behind(Edge edge) const;
  [[noreturn]] void fail_unknown(const Value& value, std::string_view what);

  Graph& root_;
  std::int64_t seeds_ = 0;
  std::vector<Frame> frames_;
  /// Values may still point into the graph of a region that was given up.
  std::vector<std::shared_ptr<Graph>> graphs_;
  /// What `dim_of` has waited for, and the symbol that it got.
  std::vector<std::pair<Edge, Dim>> readings_;
};

}  // namespace stoker::torch
