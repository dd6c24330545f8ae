#pragma once

#include <string_view>

#include "import/torch/value.h"
#include "ops/control.h"

namespace stoker::torch {

/// The graph's structure depends on the values of these inputs of the outermost graph, as it does on an axis.
/// Importing again with constants in their place gets past it, though it may then ask for others.
class NeedsValues : public Error {
 public:
  NeedsValues(const std::string& message, std::vector<std::string> inputs)
      : Error(ErrorCode::unsupported, message), inputs(std::move(inputs)) {}

  std::vector<std::string> inputs;
};

/// What a storage holds.
struct Write {
  StoragePtr storage;
  Edge contents;
};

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
  /// For what decides the graph's structure. A dynamic size is assumed to be its optimum. Throws
  /// `NeedsValues` where that would help.
  std::int64_t known_integer(const Value& value, std::string_view what);
  double known_real(const Value& value, std::string_view what);
  [[noreturn]] void fail_unknown(const Value& value, std::string_view what);
  /// Settles a condition on sizes as it is at their optimum, and makes the run check it.
  bool assume(const Dim& condition);
  /// Another one for each draw of random numbers.
  std::int64_t next_seed() { return ++seeds_; }

  // ---- Regions

  /// While it lives, nodes go into `region`, which was made from `graph()`. When it ends, the writes to
  /// storages from outside are undone, unless the region is inline.
  ///
  /// An If gives each of either branch's `writes` as a result, and a Loop carries them. Both then `write` it.
  class Inside {
   public:
    Inside(Tracer& tracer, ops::Region& region);
    ~Inside();
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;

    /// The storages from outside that have been written so far, in order, with what they hold now.
    std::vector<Write> writes() const;

   private:
    Tracer& tracer_;
    bool is_nested_;
    std::size_t depth_;
  };

 private:
  struct Frame {
    ops::Region* region;
    /// What the storages from outside held before they were written.
    std::vector<Write> undo;
  };

  Edge read(const Tensor::Layout& layout);
  /// How many regions are around the graph of `edge`.
  std::size_t depth_of(Edge edge) const;
  std::vector<std::string> inputs_behind(Edge edge) const;

  Graph& root_;
  std::int64_t seeds_ = 0;
  std::vector<Frame> frames_;
  /// Values may still point into the graph of a region that was given up.
  std::vector<std::shared_ptr<Graph>> graphs_;
  /// What `dim_of` has waited for, and the symbol that it got.
  std::vector<std::pair<Edge, Dim>> readings_;
};

}  // namespace stoker::torch
