#pragma once

#include <unordered_map>
#include <vector>

#include "codegen/cuda/device_function.h"
#include "codegen/cuda/site.h"

namespace stoker::codegen::cuda {

/// Writes the statements that give a node's element, following its operands back to values in memory.
class Evaluator {
 public:
  Evaluator(const Site& site, DeviceFunction& function) : site_(site), function_(function) {}

  /// Where the guard fails, the value is arbitrary and no memory is touched.
  Value element(ir::Edge node, const Position& position, const Guard& guard = {});
  /// Works a node out even if it is stored, for the kernel that stores it.
  Value compute(const ir::Node& node, const Position& position, const Guard& guard = {});

  /// An element of `indices`, as a position along an axis of this size. Where it is out of range the run
  /// fails, and `guard` does too.
  Dim checked_index(const ir::Node& user, const Position& position, const Dim& size, Guard& guard);

  /// An element of the group's result.
  struct Finished {
    Position position;
    Value value;
  };

  /// Takes the anchor's element at `position` through the group's epilogue. A Pad there fills the lanes where
  /// the guard fails.
  Finished run_epilogue(const Position& position, const Guard& guard);
  /// Does that for whole vectors, stores the result, and ends the function.
  void define_epilogue(const Position& position);

 private:
  struct Known {
    Position position;
    Guard guard;
    Value value;
  };

  Value load(ir::Edge node, const Position& position, const Guard& guard);
  Value map(const ir::Node& node, const Position& position, const Guard& guard);
  Value choose(DataType type, const Guard& condition, const Value& if_true, const Value& if_false);
  Value dim_element(const ir::Node& node, const Position& position);
  Value padded(const ir::Node& node, const Position& position, const Guard& guard);
  Value joined(const ir::Node& node, const Position& position, const Guard& guard);
  Value gathered(const ir::Node& node, const Position& position, const Guard& guard);

  const Site& site_;
  DeviceFunction& function_;
  std::unordered_map<int, std::vector<Known>> known_;
  /// An epilogue's nodes, each of which has one element at hand.
  std::unordered_map<int, Value> in_registers_;
  /// How many gathers' tables the present node is within.
  int gather_depth_ = 0;
};

}  // namespace stoker::codegen::cuda
