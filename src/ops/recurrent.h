#pragma once

#include <functional>

#include "ops/common.h"

namespace stoker::ops {

using Activation = std::function<Edge(Edge)>;

/// One direction of a recurrent layer. Its gates lie one after another, in ONNX's order.
struct Recurrence {
  /// [time, batch, features].
  Edge x;
  /// [gates * hidden, features] and [gates * hidden, hidden].
  Edge input_weights, state_weights;
  /// Both null, or [gates * hidden].
  Edge input_bias, state_bias;
  /// [batch, hidden] each: the hidden state, and then an LSTM's cell.
  Edges state;
  /// Null, or [batch]. From its length on, a sample's state stands still and its results are 0.
  Edge lengths;
  bool reverse = false;
  /// An RNN has one, a GRU two and an LSTM three.
  std::vector<Activation> activations;
};

// Each gives the hidden state at every time, and then the last state.

Edges rnn(const Recurrence& layer);
/// The gates are update, reset and candidate. PyTorch's resets after the product.
Edges gru(const Recurrence& layer, bool resets_after_product);
/// The gates are input, output, forget and cell. `peepholes` is null, or [3 * hidden].
Edges lstm(const Recurrence& layer, Edge peepholes, bool couples_forget_to_input);

}  // namespace stoker::ops
