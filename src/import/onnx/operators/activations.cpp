#include "import/onnx/operators/activations.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "ops/activation.h"

namespace stoker::onnx {
namespace {

using ir::Edge;

constexpr auto named_activations = std::to_array<NamedActivation>({
    {"Relu", [](Edge x, double, double) { return ops::relu(x); }},
    {"Tanh", [](Edge x, double, double) { return ops::tanh(x); }},
    {"Sigmoid", [](Edge x, double, double) { return ops::sigmoid(x); }},
    {"Softsign", [](Edge x, double, double) { return ops::softsign(x); }},
    {"Softplus", [](Edge x, double, double) { return ops::softplus(x); }},
    {"Elu", [](Edge x, double alpha, double) { return ops::elu(x, alpha); }, 1},
    {"LeakyRelu", [](Edge x, double alpha, double) { return ops::leaky_relu(x, number_like(x, alpha)); },
     0.01},
    {"ThresholdedRelu", [](Edge x, double alpha, double) { return ops::thresholded_relu(x, alpha); }, 1},
    {"Affine", [](Edge x, double alpha, double beta) { return x * alpha + beta; }, 1, 0},
    {"ScaledTanh", [](Edge x, double alpha, double beta) { return ops::tanh(x * beta) * alpha; }, 1, 1},
    {"HardSigmoid", ops::hard_sigmoid, 0.2, 0.5},
});

}  // namespace

const NamedActivation& find_activation(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto* found = std::ranges::find_if(named_activations, [&](const NamedActivation& known) {
    return std::ranges::equal(known.name, name, {}, lower, lower);
  });
  ops::expect(found != named_activations.end(), "there is no activation \"{}\"", name);
  return *found;
}

}  // namespace stoker::onnx
