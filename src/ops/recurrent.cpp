#include "ops/recurrent.h"

#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

// Gives the next state from the input's share of the gates.
using Cell = std::function<Edges(Region&, Edge gates, const Edges& state)>;

Edge both_biases(const Recurrence& layer) {
  return layer.input_bias ? layer.input_bias + layer.state_bias : Edge();
}

Edges unroll(const Recurrence& layer, Edge bias, const Cell& cell) {
  // The inputs of all steps go through one product.
  const Edge gates = linear(layer.x, layer.input_weights, bias);
  const Dim steps = size(gates, 0);
  Edges results =
      repeat(*gates->graph, steps, layer.state, [&](Region& region, const Dim& step, const Edges& state) {
        const Dim time = layer.reverse ? steps - 1 - step : step;
        Edges next = cell(region, row(region.capture(gates), time), state);
        next.push_back(next.front());
        if (!layer.lengths) return next;
        const Edge lengths = along(region.capture(layer.lengths), 0, 2);
        const Edge is_running = less(dim_like(lengths, time), lengths);
        for (std::size_t i = 0; i < state.size(); ++i) next[i] = select(is_running, next[i], state[i]);
        next.back() = keep_if(is_running, next.back());
        return next;
      });
  results.insert(results.begin(), layer.reverse ? flip(results.back(), 0) : results.back());
  results.pop_back();
  return results;
}

}  // namespace

Edges rnn(const Recurrence& layer) {
  return unroll(layer, both_biases(layer), [&](Region& region, Edge gates, const Edges& state) {
    return Edges{layer.activations.at(0)(gates + linear(state[0], region.capture(layer.state_weights)))};
  });
}

Edges gru(const Recurrence& layer, bool resets_after_product) {
  const Activation& gate = layer.activations.at(0);
  const Activation& squash = layer.activations.at(1);
  const auto cell = [&](Region& region, Edge gates, const Edges& state) {
    const Edge hidden = state[0];
    const Edge weights = region.capture(layer.state_weights);
    const Dim width = size(hidden, 1);
    const Edges from_input = chunk(gates, 1, 3);
    const Edges from_state = resets_after_product
                                 ? chunk(linear(hidden, weights, region.capture(layer.state_bias)), 1, 3)
                                 : chunk(linear(hidden, slice_axis(weights, 0, 0, 2 * width)), 1, 2);
    const Edge update = gate(from_input[0] + from_state[0]);
    const Edge reset = gate(from_input[1] + from_state[1]);
    const Edge recalled = resets_after_product
                              ? reset * from_state[2]
                              : linear(reset * hidden, slice_axis(weights, 0, 2 * width, width));
    return Edges{(1 - update) * squash(from_input[2] + recalled) + update * hidden};
  };
  return unroll(layer, resets_after_product ? layer.input_bias : both_biases(layer), cell);
}

Edges lstm(const Recurrence& layer, Edge peepholes, bool couples_forget_to_input) {
  return unroll(layer, both_biases(layer), [&](Region& region, Edge from_input, const Edges& state) {
    const Edges gates = chunk(from_input + linear(state[0], region.capture(layer.state_weights)), 1, 4);
    const auto gate = [&](int index, Edge cell) {
      return layer.activations.at(0)(
          peepholes ? gates[index] + chunk(region.capture(peepholes), 0, 3)[index] * cell : gates[index]);
    };
    const Edge input = gate(0, state[1]);
    const Edge forget = couples_forget_to_input ? 1 - input : gate(2, state[1]);
    const Edge cell = forget * state[1] + input * layer.activations.at(1)(gates[3]);
    return Edges{gate(1, cell) * layer.activations.at(2)(cell), cell};
  });
}

}  // namespace stoker::ops
