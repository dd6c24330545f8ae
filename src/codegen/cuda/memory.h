#pragma once

#include <functional>
#include <unordered_map>

#include "codegen/cuda/fusion.h"
#include "codegen/plan_builder.h"
#include "codegen/target.h"

namespace stoker::codegen::cuda {

/// A tensor in a buffer.
struct Place {
  BufferId buffer;
  DataType type;
  std::optional<Columns> columns;

  Dim offset_of(const Position& position, const Dims& shape) const {
    return stored_offset(position, shape, columns);
  }
};

/// Gives each stored value of a stretch a buffer when it is first asked for, so that the weights lie in the
/// order in which the steps use them.
class Memory {
 public:
  /// `graph` is the stretch's, made legal.
  Memory(const ir::Graph& graph, const Stretch& stretch, const Fusion& fusion, PlanBuilder& plan);

  Place place(ir::Edge node);
  /// A constant as one kind of kernel wants it. `arrange` maps the constant to that form.
  Place arranged(ir::Edge constant, const std::string& form,
                 const std::function<ir::Edge(ir::Edge)>& arrange);

 private:
  const Fusion& fusion_;
  PlanBuilder& plan_;
  std::unordered_map<int, Place> places_;
  std::map<std::pair<int, std::string>, Place> arranged_;
};

}  // namespace stoker::codegen::cuda
