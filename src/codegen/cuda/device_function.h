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

enum class Reading : std::uint8_t {
  plain,
  /// Of a few rows of a table.
  sparse,
  /// Of a constant with a value for each channel, which stays in L1.
  channel_weights,
};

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
  Value load(Place place, Reading reading, const Dim& offset, const Guard& guard);
  void store(Place place, const Dim& offset, const Value& value, const Guard& guard);
  /// Stores the lanes at `column` of a contraction's row, which has this `width` and starts anywhere. All the
  /// lanes of a warp must call the function. False, if the row is not dense in memory.
  bool store_ragged(Place place, const Dim& offset, const Value& value, const Dim& column, const Dim& width);
  void add_effect(const Value& statement);
  /// Says that an address depends on what has been loaded, so that an epilogue puts off no load.
  void note_lookup() { has_lookups_ = true; }
  bool is_one_access(DataType type, const Dim& offset, const Guard& guard) const;
  /// Whether any load has to be made lane by lane.
  bool has_scattered_loads() const { return has_scattered_loads_; }

  /// Ends a function that returns an expression, or nothing.
  void define(std::string_view type, std::string_view name, const std::string& result = {});
  /// Ends a function that returns a vector.
  void define_vector(std::string_view type, std::string_view name, const Value& result);

  /// Makes this an epilogue, and gives its own input. Its stores happen only where the caller says so.
  Value begin_epilogue();
  /// Ends an epilogue. It becomes `fetch`, which only loads, and `finish`, which takes what was loaded and
  /// the sums. A template calls the first early, so that the loads' latency is hidden. Where a thread
  /// finishes many vectors, channels' weights are better left to `finish`, to save registers.
  void define_epilogue(std::string_view sum_type, bool fetches_weights);

 private:
  struct Statement {
    std::string text;
    /// For a load: its type and its name.
    std::string loaded_type, loaded_name;
    bool has_effect = false, loads_weights = false;
  };

  std::string next_name() { return fmt::format("v{}", names_++); }
  bool varies(const Dim& dim) const;
  std::string vector_of(std::string_view type, const Value& value);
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
  bool is_epilogue_ = false, has_scattered_loads_ = false, has_lookups_ = false;
};

}  // namespace stoker::codegen::cuda
