#include "eval/budget.h"

#include <algorithm>

namespace stoker::eval {
namespace {

using namespace ir;

constexpr double free_operations = 1 << 30;
constexpr double operations_per_constant = 256;
constexpr double free_elements = 1 << 26;
constexpr double elements_per_constant = 64;
// This many of a contraction's products take about as long as one elementwise operation.
constexpr double products_per_operation = 32;

double real(const Dim& size) { return static_cast<double>(size.value()); }

// The operations for each element of the result.
double depth_of(const Node& node) {
  const Edges& operands = node.operands;
  if (node.is<MatMul>()) return real(operands[0]->shape.back()) / products_per_operation;
  if (node.is<Conv>()) return real(operands[1]->elements() / node.shape.back()) / products_per_operation;
  if (node.is<Attention>())
    return real(operands[1]->shape[2]) * real(operands[1]->shape[3]) / real(node.shape[3]);
  if (node.is<Nms>()) return real(operands[0]->shape[1]);
  double taps = 1;
  if (const auto* window = node.as<Window>()) {
    for (const Sliding& axis : window->axes) taps *= static_cast<double>(axis.size);
  }
  return taps;
}

bool take(double amount, double& left) {
  if (amount > left) return false;
  left -= amount;
  return true;
}

}  // namespace

Budget::Budget(const Edges& nodes) : operations_(free_operations), elements_(free_elements) {
  for (const Edge node : nodes) {
    if (!node->is<Constant>()) continue;
    operations_ += operations_per_constant * real(node->elements());
    elements_ += elements_per_constant * real(node->elements());
  }
}

bool Budget::try_compute(const Node& node) {
  if (node.is<Constant>() || node.elements() == 0) return true;
  return take(real(node.elements()) * std::max(depth_of(node), 1.0), operations_);
}

bool Budget::try_keep(const Node& node) { return take(real(node.elements()), elements_); }

}  // namespace stoker::eval
