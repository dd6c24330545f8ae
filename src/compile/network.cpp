// A network's inputs and outputs. network_operators.cpp has its operators.

#include <fmt/format.h>
#include <stoker/network.h>

#include <algorithm>

#include "compile/model.h"
#include "compile/network_state.h"
#include "ir/rewrite.h"
#include "runtime/messages.h"

namespace stoker {
namespace {

using compile::NetworkState;

std::size_t position_of(std::string_view name, const std::vector<std::string>& names, std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(ErrorCode::invalid_argument, "there is no {} \"{}\", only \"{}\"", kind, name,
         fmt::join(names, "\", \""));
  }
  return found - names.begin();
}

std::vector<std::string> all_names(const Network& network) {
  std::vector<std::string> names = network.input_names();
  std::ranges::move(network.output_names(), std::back_inserter(names));
  return names;
}

void check_new_name(const Network& network, const std::string& name) {
  if (name.empty()) fail(ErrorCode::invalid_argument, "an input or an output needs a name");
  if (std::ranges::contains(all_names(network), name)) {
    fail(ErrorCode::invalid_argument, "the network already has an input or an output \"{}\"", name);
  }
}

Dim named_symbol(ir::Graph& graph, const std::string& name, const Dims& earlier) {
  const auto has_name = [&](const Dim& dim) { return dim.symbol() && dim.symbol()->name == name; };
  Dims known = earlier;
  for (const ir::Port& input : graph.inputs())
    std::ranges::copy(input.edge->shape, std::back_inserter(known));
  const auto found = std::ranges::find_if(known, has_name);
  return found == known.end() ? graph.add_symbol(name) : *found;
}

}  // namespace

ir::Edge NetworkState::edge_of(const Network::Node& node) {
  return runtime::require_state(node.node_, "node").get();
}

Network::Node NetworkState::node_beside(const Network::Node& sibling, ir::Edge edge) {
  return Network::Node({sibling.node_, &*edge});
}

ir::Edge NetworkState::edge(const Network::Node& node) const {
  const ir::Edge edge = edge_of(node);
  if (edge->graph != graph.get()) fail(ErrorCode::invalid_argument, "the node belongs to another network");
  return edge;
}

Network::Network() : state_(std::make_unique<NetworkState>(std::make_shared<ir::Graph>())) {}
Network::~Network() = default;
Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;

NetworkState& NetworkState::of(const Network& network) {
  NetworkState& state = network.state();
  for (const auto& source : state.sources) source->expect_unchanged();
  return state;
}

NetworkState& Network::state() const { return *runtime::require_state(state_, "network"); }

Network Network::parse(const std::filesystem::path& model, const ParseOptions& options) {
  Network network;
  runtime::reporting_memory([&] {
    const std::shared_ptr<const compile::Model> source = compile::open_model(model);
    network.state() = NetworkState(source->import(options));
    network.state().sources = {source};
  });
  return network;
}

Network Network::parse(std::span<const std::byte> model, const ParseOptions& options) {
  Network network;
  network.state() = NetworkState(
      runtime::reporting_memory([&] { return compile::open_model(Bytes::copy_of(model))->import(options); }));
  return network;
}

Network::Node Network::add_input(const std::string& name, DataType type, const Shape& shape,
                                 const std::vector<std::string>& dim_names) {
  check_new_name(*this, name);
  if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < dynamic; }) ||
      (!dim_names.empty() && dim_names.size() != shape.size())) {
    fail(ErrorCode::invalid_argument,
         "input \"{}\": the shape {} has a negative dimension, or not one name for each", name,
         runtime::shape_text(shape));
  }
  ir::Graph& graph = *state().graph;
  Dims dims;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::string dim_name = !dim_names.empty() ? dim_names[axis] : axis == 0 ? "batch" : "";
    if (dim_name.empty()) dim_name = fmt::format("{}[{}]", name, axis);
    dims.push_back(shape[axis] == dynamic ? named_symbol(graph, dim_name, dims) : shape[axis]);
  }
  const ir::Edge input = graph.add_input(name, {type, std::move(dims)});
  state().interface.inputs.push_back(name);
  return state().node(input);
}

void Network::add_output(const std::string& name, const Node& node) {
  check_new_name(*this, name);
  state().graph->add_output(name, state().edge(node));
  state().interface.outputs.push_back({name, state().graph->outputs().size() - 1});
}

void Network::remove_output(std::string_view name) {
  auto& outputs = state().interface.outputs;
  outputs.erase(outputs.begin() + static_cast<std::ptrdiff_t>(position_of(name, output_names(), "output")));
}

void Network::rename(std::string_view name, const std::string& new_name) {
  const std::size_t position = position_of(name, all_names(*this), "input or output");
  if (name != new_name) check_new_name(*this, new_name);
  auto& [inputs, outputs] = state().interface;
  (position < inputs.size() ? inputs[position] : outputs[position - inputs.size()].name) = new_name;
}

std::vector<std::string> Network::input_names() const { return state().interface.inputs; }

std::vector<std::string> Network::output_names() const {
  std::vector<std::string> names;
  for (const auto& output : state().interface.outputs) names.push_back(output.name);
  return names;
}

Network::Node Network::input(std::string_view name) const {
  return state().node(state().graph->inputs()[position_of(name, input_names(), "input")].edge);
}

Network::Node Network::output(std::string_view name) const {
  const std::size_t index = state().interface.outputs[position_of(name, output_names(), "output")].index;
  return state().node(state().graph->outputs()[index].edge);
}

void Network::set_metadata(const std::string& key, const std::string& value) {
  state().graph->metadata[key] = value;
}

std::vector<Network::Node> Network::call(const Network& other, const std::vector<Node>& arguments) {
  if (&other == this) fail(ErrorCode::invalid_argument, "a network cannot call itself");
  ir::Edges edges;
  for (const Node& argument : arguments) edges.push_back(state().edge(argument));
  const ir::Graph& callee = *NetworkState::of(other).graph;
  state().sources.insert(other.state().sources.begin(), other.state().sources.end());
  const ir::Edges results = ir::inline_graph(*state().graph, callee, edges);
  state().graph->metadata.insert(callee.metadata.begin(), callee.metadata.end());

  std::vector<Node> outputs;
  for (const auto& output : other.state().interface.outputs)
    outputs.push_back(state().node(results[output.index]));
  return outputs;
}

}  // namespace stoker
