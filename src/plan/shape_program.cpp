#include "plan/shape_program.h"

#include "plan/access.h"
#include "shape/operation.h"

namespace stoker::plan {
namespace {

using shape::Operation;

Operation operation_of(const Expression& expression) {
  return static_cast<Operation>(expression.operation());
}

std::int64_t evaluate(const Expression& expression, std::span<const std::int64_t> symbols,
                      std::span<const std::int64_t> values) {
  const Operation operation = operation_of(expression);
  if (operation == Operation::constant) return expression.value();
  if (operation == Operation::symbol) return symbols[expression.value()];
  return shape::apply(operation, values[expression.left()], values[expression.right()]);
}

}  // namespace

ShapeProgram::ShapeProgram(const Plan& plan) : is_input_symbol_(items(plan.symbols()).size()) {
  if (const auto* stored = plan.expressions()) {
    expressions_ = {reinterpret_cast<const Expression*>(stored->Data()), stored->size()};
  }
  for (const Binding* input : items(plan.inputs())) {
    for (const std::uint32_t dim : items(input->dims())) {
      const Expression& expression = expressions_[dim];
      if (operation_of(expression) == Operation::symbol) is_input_symbol_[expression.value()] = true;
    }
  }

  std::vector<std::int64_t> optimum;
  for (const Symbol* symbol : items(plan.symbols())) {
    if (is_run_symbol(optimum.size())) run_symbols_.push_back(optimum.size());
    optimum.push_back(symbol->opt());
  }

  known_.reserve(expressions_.size());
  optimum_values_.reserve(expressions_.size());
  for (const Expression& expression : expressions_) {
    Known known = Known::always;
    if (operation_of(expression) == Operation::symbol) {
      known = is_run_symbol(expression.value()) ? Known::during_run : Known::from_shapes;
    } else if (operation_of(expression) != Operation::constant) {
      known = std::max(known_[expression.left()], known_[expression.right()]);
    }
    if (known == Known::from_shapes) shape_expressions_.push_back(known_.size());
    if (known == Known::during_run) run_expressions_.push_back(known_.size());
    known_.push_back(known);
    optimum_values_.push_back(evaluate(expression, optimum, optimum_values_));
  }
}

void ShapeProgram::update(Known stage, std::span<const std::int64_t> symbols,
                          std::span<std::int64_t> values) const {
  for (const std::uint32_t index : stage == Known::from_shapes ? shape_expressions_ : run_expressions_) {
    values[index] = evaluate(expressions_[index], symbols, values);
  }
}

}  // namespace stoker::plan
