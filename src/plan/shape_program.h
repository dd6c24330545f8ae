#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan_generated.h"

namespace stoker::plan {

/// When the value of an expression or a symbol is known.
enum class Known : std::uint8_t { always, from_shapes, during_run };

/// Evaluates a plan's expressions, whose indices must be valid.
class ShapeProgram {
 public:
  explicit ShapeProgram(const Plan& plan);

  Known known(std::uint32_t expression) const { return known_[expression]; }
  /// The symbols that no input's shape sets.
  std::span<const std::uint32_t> run_symbols() const { return run_symbols_; }
  bool is_run_symbol(std::uint32_t symbol) const { return !is_input_symbol_[symbol]; }
  /// The value of every expression, with every symbol at its optimum.
  const std::vector<std::int64_t>& optimum_values() const { return optimum_values_; }

  /// Works out again the values that are known at `stage`.
  void update(Known stage, std::span<const std::int64_t> symbols, std::span<std::int64_t> values) const;

 private:
  std::span<const Expression> expressions_;
  std::vector<Known> known_;
  std::vector<bool> is_input_symbol_;
  std::vector<std::uint32_t> run_symbols_, shape_expressions_, run_expressions_;
  std::vector<std::int64_t> optimum_values_;
};

}  // namespace stoker::plan
