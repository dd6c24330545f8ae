#include "ops/recurrent.h"

#include <array>

#include "import/onnx/operators.h"
#include "import/onnx/operators/activations.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

// Those of one direction. Each activation that has a parameter takes the next in its list.
std::vector<ops::Activation> activations(Call& in, const proto::Names& defaults, std::size_t direction) {
  proto::Names names = in.texts("activations");
  const std::size_t first = names.size() > defaults.size() ? direction * defaults.size() : 0;
  if (names.empty()) names = defaults;
  expect(first + defaults.size() <= names.size(), "there are too few activations");

  std::vector<double> alphas = in.reals("activation_alpha");
  std::vector<double> betas = in.reals("activation_beta");
  const auto next = [](std::vector<double>& list, std::optional<double> otherwise) {
    if (!otherwise || list.empty()) return otherwise.value_or(0);
    const double value = list.front();
    list.erase(list.begin());
    return value;
  };
  std::vector<ops::Activation> result;
  for (std::size_t i = 0; i < first + defaults.size(); ++i) {
    const NamedActivation& named = find_activation(names[i]);
    // An LSTM's third activation is of its cell, which is no gate and is not clipped.
    const double limit = i < first + 2 ? in.real("clip", 0) : 0;
    result.emplace_back(
        [&named, limit, alpha = next(alphas, named.alpha), beta = next(betas, named.beta)](Edge x) {
          return named.apply(limit > 0 ? ops::clamp(x, -limit, limit) : x, alpha, beta);
        });
  }
  return {result.begin() + static_cast<std::ptrdiff_t>(first), result.end()};
}

ops::Recurrence one_direction(Call& in, int direction, int states) {
  const auto time_first = [&](Edge x) { return in.flag("layout") ? move_axis(x, 1, 0) : x; };
  ops::expect_rank(in.input(0), 3, "the input");
  ops::Recurrence layer{.x = time_first(in.input(0)),
                        .input_weights = ops::index_axis(in.input(1), 0, direction),
                        .state_weights = ops::index_axis(in.input(2), 0, direction),
                        .lengths = in.optional_input(4)};
  if (const Edge biases = in.optional_input(3)) {
    const Edges halves = ops::chunk(ops::index_axis(biases, 0, direction), 0, 2);
    layer.input_bias = halves[0];
    layer.state_bias = halves[1];
  }
  const Dims shape{ops::size(layer.x, 1), ops::size(layer.state_weights, 1)};
  for (int i = 0; i < states; ++i) {
    const Edge given = in.optional_input(5 + i);
    layer.state.push_back(given ? require_shape(ops::index_axis(time_first(given), 0, direction), shape,
                                                "an initial state does not fit")
                                : ops::zeros(in.graph(), layer.x->type, shape));
  }
  return layer;
}

template <class Run>
Edges all_directions(Call& in, const proto::Names& default_activations, int states, Run run) {
  const auto [count, reverses_first] = in.choice<std::pair<int, bool>>(
      "direction", {{"forward", {1, false}}, {"reverse", {1, true}}, {"bidirectional", {2, false}}});
  std::vector<Edges> parts(1 + states);
  for (int direction = 0; direction < count; ++direction) {
    ops::Recurrence layer = one_direction(in, direction, states);
    layer.reverse = reverses_first || direction == 1;
    layer.activations = activations(in, default_activations, direction);
    const Edges results = run(layer, direction);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  Edges outputs;
  for (const Edges& directions : parts) {
    const Edge stacked = ops::stack(directions, -3);
    outputs.push_back(in.flag("layout") ? move_axis(stacked, -2, 0) : stacked);
  }
  return outputs;
}

Edges rnn(Call& in) {
  return all_directions(in, {"Tanh"}, 1, [](const ops::Recurrence& layer, int) { return ops::rnn(layer); });
}

Edges gru(Call& in) {
  return all_directions(in, {"Sigmoid", "Tanh"}, 1, [&](const ops::Recurrence& layer, int) {
    return ops::gru(layer, in.flag("linear_before_reset"));
  });
}

Edges lstm(Call& in) {
  return all_directions(in, {"Sigmoid", "Tanh", "Tanh"}, 2, [&](const ops::Recurrence& layer, int direction) {
    const Edge peepholes = in.optional_input(7);
    return ops::lstm(layer, peepholes ? ops::index_axis(peepholes, 0, direction) : peepholes,
                     in.flag("input_forget"));
  });
}

constexpr auto table = std::to_array<Operator>({
    {"GRU", 7, gru},
    {"LSTM", 7, lstm},
    {"RNN", 7, rnn},
});

}  // namespace

Table recurrent_operators() { return table; }

}  // namespace stoker::onnx
