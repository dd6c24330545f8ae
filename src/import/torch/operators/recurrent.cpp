#include "ops/recurrent.h"

#include <array>

#include "import/torch/operators.h"
#include "import/torch/operators/packed.h"
#include "ops/activation.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

enum class Cell : std::uint8_t { tanh, relu, gru, lstm };

// From PyTorch's order of gates to that of `ops::Recurrence`.
Edge reorder_gates(Cell cell, Edge x) {
  if (!x || cell < Cell::gru) return x;
  const Edges gates = ops::chunk(x, 0, cell == Cell::gru ? 3 : 4);
  return concat(
      cell == Cell::gru ? Edges{gates[1], gates[0], gates[2]} : Edges{gates[0], gates[3], gates[1], gates[2]},
      0);
}

/// `weights` are those of the input and of the state, and then their biases, which may be missing.
Edges run_direction(Cell cell, Edge x, Edges weights, const Edges& state, Edge lengths = {},
                    bool reverse = false) {
  weights.resize(4);
  expect(static_cast<bool>(weights[2]) == static_cast<bool>(weights[3]), "one bias is missing");
  for (Edge& each : weights) each = reorder_gates(cell, each);
  ops::Recurrence layer{x,          weights[0], weights[1],
                        weights[2], weights[3], state,
                        lengths,    reverse,    {ops::sigmoid, ops::tanh, ops::tanh}};
  if (cell == Cell::lstm) return ops::lstm(layer, {}, false);
  if (cell == Cell::gru) return ops::gru(layer, true);
  layer.activations = {cell == Cell::relu ? ops::relu : ops::tanh};
  return ops::rnn(layer);
}

Edges state_of(Call& in, Cell cell) {
  const Edges state = cell == Cell::lstm ? in.edges("hx") : Edges{in.edge("hx")};
  expect(cell != Cell::lstm || state.size() == 2, "the state must be two tensors");
  return state;
}

template <Cell Kind>
Value step(Call& in) {
  const Edges weights{in.edge("w_ih"), in.edge("w_hh"), in.optional("b_ih"), in.optional("b_hh")};
  const Edges results = run_direction(Kind, ops::unsqueeze(in.self(), {0}), weights, state_of(in, Kind));
  return Kind == Cell::lstm ? Value(Tuple{{results[1], results[2]}}) : Value(results[1]);
}

/// `x` is [time, batch, features].
Edges run_layers(Call& in, Cell cell, Edge x, Edge lengths) {
  const Edges parameters = in.edges("params");
  const Edges initial = state_of(in, cell);
  const int directions = in.flag("bidirectional") ? 2 : 1;
  const int each = in.flag("has_biases") ? 4 : 2;
  support_only(!parameters.empty() && Dim(std::ssize(parameters)) == in.dim("num_layers") * directions * each,
               "a projection");
  support_only(!in.flag("train") || in.real("dropout") == 0, "dropout");

  std::vector<Edges> finals(initial.size());
  Edges outputs;
  for (std::int64_t index = 0; index * each < std::ssize(parameters); ++index) {
    Edges state = initial;
    for (Edge& part : state) part = ops::index_axis(part, 0, index);
    const auto first = parameters.begin() + index * each;
    const Edges results = run_direction(cell, x, {first, first + each}, state, lengths, !outputs.empty());
    for (std::size_t i = 0; i < finals.size(); ++i) finals[i].push_back(results[1 + i]);
    outputs.push_back(results[0]);
    if (std::ssize(outputs) == directions) x = concat(std::exchange(outputs, {}), 2);
  }
  Edges results{x};
  for (const Edges& parts : finals) results.push_back(ops::stack(parts, 0));
  return results;
}

template <Cell Kind>
Edges layers(Call& in) {
  if (in.has("batch_sizes")) {
    const Packing packing =
        Packing::of_batch_sizes(in.edge("batch_sizes"), ops::size(state_of(in, Kind)[0], 1));
    Edges results = run_layers(in, Kind, packing.unpack(in.self(), 0), packing.lengths());
    results[0] = packing.pack(results[0]);
    return results;
  }
  Edges results = run_layers(in, Kind, swapped_if_batch_first(in, in.self()), {});
  results[0] = swapped_if_batch_first(in, results[0]);
  return results;
}

constexpr std::string_view of_step = "self hx w_ih w_hh b_ih b_hh";
constexpr std::string_view of_layers =
    "self hx params has_biases:bool num_layers dropout train bidirectional batch_first | "
    "self batch_sizes:Tensor hx params has_biases:bool num_layers dropout train bidirectional";

constexpr auto table = std::to_array<Operator>({
    {"gru", of_layers, layers<Cell::gru>},
    {"gru_cell", of_step, step<Cell::gru>},
    {"lstm", of_layers, layers<Cell::lstm>, "Without a projection."},
    {"lstm_cell", of_step, step<Cell::lstm>},
    {"rnn_relu", of_layers, layers<Cell::relu>},
    {"rnn_relu_cell", of_step, step<Cell::relu>},
    {"rnn_tanh", of_layers, layers<Cell::tanh>},
    {"rnn_tanh_cell", of_step, step<Cell::tanh>},
});

}  // namespace

Table recurrent_operators() { return table; }

}  // namespace stoker::torch
