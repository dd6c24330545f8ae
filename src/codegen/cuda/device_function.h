#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/cuda/kernel_source.h"

namespace stoker::codegen::cuda {

/// An expression of device code. One that varies is valid within a loop over the lane `l`.
struct Value {
  std::string text;
  bool varies = false;
};

/// Conditions on indices, which must all hold.
using Guard = Dims;

/// Writes one function of a kernel's problem. Its parameters are indices, and it works on a vector of lanes.
/// Loads and stores are as wide as the indices prove that they can be.
class DeviceFunction {
 public:
  DeviceFunction(KernelSource& source, int lanes);

  KernelSource& source() { return source_; }
  int lanes() const { return lanes_; }

  /// Adds a parameter that stays below `extent`.
  Dim parameter(const Dim& extent);
  /// Adds a parameter that counts vectors, and gives each lane's element of `extent`. Where the last vector
  /// is not full, `guard` gains a condition.
  Dim lanes_along(const Dim& extent, Guard& guard);
  /// Adds to `guard` that 0 <= index < end, and gives the index in a form that has those bounds if it can.
  Dim confine(const Dim& index, const Dim& end, Guard& guard);
  /// Makes a value an index. Wherever it is used, it must be below `extent`.
  Dim as_index(const Value& value, const Dim& extent);

  Value value_of(const Dim& dim);
  Value all_of(const Guard& guard);
  /// Names the result of an expression.
  Value compute(std::string_view type, const Value& expression);
  /// Gives zeros where the guard fails.
  Value load(const std::string& pointer, DataType type, const Dim& offset, const Guard& guard);
  void store(Place place, const Dim& offset, const Value& value, const Guard& guard);
  void add_effect(const Value& statement);

  /// Ends a function that returns an expression, or nothing.
  void define(std::string_view type, std::string_view name, const std::string& result = {});
  /// Ends a function that returns a vector.
  void define_vector(std::string_view type, std::string_view name, const Value& result);

  /// The epilogue's own input.
  Value sums() const { return {lanes_ > 1 ? "sums[l]" : "sums[0]", lanes_ > 1}; }
  /// Ends an epilogue. It becomes `fetch`, which only loads, and `finish`, which takes what was loaded and
  /// the sums. A template calls the first early, so that the loads' latency is hidden.
  void define_epilogue(std::string_view sum_type);

 private:
  struct Statement {
    std::string text;
    /// For a load: its type and its name.
    std::string loaded_type, loaded_name;
    bool has_effect = false;
  };

  std::string next_name() { return fmt::format("v{}", names_++); }
  bool varies(const Dim& dim) const;
  bool is_one_access(DataType type, const Dim& offset, const Guard& guard) const;
  Dim first_lane(const Dim& dim) const;
  Value value_of(const std::shared_ptr<const shape::Atom>& atom);
  Value operation_of(const shape::Atom& atom);
  std::string for_each_lane(const Value& statement) const;
  std::string parameter_list() const;

  KernelSource& source_;
  int lanes_;
  int parameters_ = 0, names_ = 0, symbols_ = 1;
  Dim lane_;
  /// By the id of an index symbol.
  std::unordered_map<int, Value> symbol_values_;
  std::unordered_map<Dim, Value, shape::DimHash> atom_values_;
  std::vector<Statement> statements_;
};

}  // namespace stoker::codegen::cuda
