#include "import/onnx/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "import/onnx/errors.h"
#include "import/onnx/external_data.h"
#include "import/onnx/inputs.h"
#include "import/onnx/operators.h"
#include "import/onnx/schedule.h"
#include "import/onnx/tensor.h"

namespace stoker::onnx {
namespace {

using NameSet = std::unordered_set<std::string_view>;

Declaration declare(const proto::ValueInfo& value) {
  Declaration declaration{.name = std::string(value.name),
                          .type = value.is_exotic ? std::nullopt : find_type(value.type),
                          .is_sequence = value.is_sequence,
                          .is_optional = value.is_optional};
  if (!value.shape) return declaration;
  declaration.shape.emplace();
  for (const proto::Dimension& dimension : *value.shape) {
    declaration.shape->push_back(dimension.size);
    declaration.dimension_names.emplace_back(dimension.name);
  }
  return declaration;
}

NameSet initializer_names(const proto::Graph& graph) {
  NameSet names;
  for (const proto::Tensor& initializer : graph.initializers) names.insert(initializer.name);
  return names;
}

void check_chosen(const proto::Graph& graph, const std::vector<std::string>& chosen) {
  if (chosen.empty()) return;
  NameSet known = initializer_names(graph);
  for (const proto::ValueInfo& input : graph.inputs) known.insert(input.name);
  for (const proto::Node& node : graph.nodes) known.insert(node.outputs.begin(), node.outputs.end());
  for (const std::string& name : chosen) {
    if (std::ranges::count(chosen, name) > 1)
      fail(ErrorCode::invalid_argument, "\"{}\" is chosen twice", name);
    if (!name.empty() && known.contains(name)) continue;
    fail(ErrorCode::invalid_argument, "there is no tensor \"{}\"; the model goes from \"{}\" to \"{}\"", name,
         fmt::join(names_of(graph.inputs), "\", \""), fmt::join(names_of(graph.outputs), "\", \""));
  }
}

const proto::ValueInfo* find_value_info(const proto::Graph& graph, std::string_view name) {
  for (const auto* list : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    const auto found = std::ranges::find(*list, name, &proto::ValueInfo::name);
    if (found != list->end()) return &*found;
  }
  return nullptr;
}

/// A model may list one output several times, but callers bind by name. The second "y" becomes "y#2".
std::vector<std::string> made_distinct(const proto::Names& names) {
  std::unordered_map<std::string_view, int> uses;
  for (const std::string_view name : names) uses[name] = 0;
  std::vector<std::string> distinct;
  for (const std::string_view name : names) {
    std::string& chosen = distinct.emplace_back(name);
    if (++uses[name] == 1) continue;
    while (uses.contains(chosen = fmt::format("{}#{}", name, uses[name]))) ++uses[name];
  }
  return distinct;
}

void add_output(ir::Graph& graph, std::string_view name, const Value& value) {
  if (const auto* tensor = std::get_if<ir::Edge>(&value)) graph.add_output(std::string(name), *tensor);
  if (const auto* list = std::get_if<ops::Sequence>(&value)) {
    graph.add_output(fmt::format("{}[data]", name), list->data());
    graph.add_output(fmt::format("{}[shapes]", name), list->shapes());
  }
}

}  // namespace

struct Model::Contents {
  Bytes bytes;
  /// What errors start with.
  std::string label;
  /// Of the files that `model` points into.
  std::vector<FileStamp> stamps;
  proto::Model model;
  std::vector<Declaration> inputs, outputs;

  std::shared_ptr<ir::Graph> import(const ImportOptions& options) const;
  Declaration declare_chosen(const std::string& name) const;
  void check_fed(const std::vector<const proto::Node*>& nodes, const proto::Names& given,
                 const proto::Names& wanted) const;
};

// Few models record their inner tensors' types and shapes, so the part before the cut is imported to learn
// them.
Declaration Model::Contents::declare_chosen(const std::string& name) const {
  const proto::ValueInfo* recorded = find_value_info(model.graph, name);
  if (recorded != nullptr && recorded->type != 0) return declare(*recorded);
  const std::shared_ptr<ir::Graph> before = import({.outputs = {name}});
  if (before->outputs().size() != 1) fail(ErrorCode::invalid_argument, "\"{}\" is no tensor", name);
  const ir::Edge x = before->outputs().front().edge;
  Declaration declaration{.name = name, .type = x->type, .shape = Shape()};
  for (const Dim& dim : x->shape) {
    declaration.shape->push_back(dim.is_constant() ? dim.value() : dynamic);
    declaration.dimension_names.push_back(dim.is_constant()         ? ""
                                          : dim.symbol() != nullptr ? to_string(dim)
                                                                    : fmt::format("size_{:x}", dim.hash()));
  }
  return declaration;
}

void Model::Contents::check_fed(const std::vector<const proto::Node*>& nodes, const proto::Names& given,
                                const proto::Names& wanted) const {
  NameSet used(wanted.begin(), wanted.end());
  for (const proto::Node* node : nodes) used.insert(node->uses.begin(), node->uses.end());
  for (const std::string_view name : given) used.erase(name);
  for (const Declaration& input : inputs) {
    if (input.has_default || !used.contains(input.name)) continue;
    fail(ErrorCode::invalid_argument, "the outputs also need \"{}\", which is not among the chosen inputs",
         input.name);
  }
}

std::shared_ptr<ir::Graph> Model::Contents::import(const ImportOptions& options) const {
  check_chosen(model.graph, options.inputs);
  check_chosen(model.graph, options.outputs);
  const proto::Names given(options.inputs.begin(), options.inputs.end());
  const proto::Names wanted = options.outputs.empty()
                                  ? names_of(model.graph.outputs)
                                  : proto::Names(options.outputs.begin(), options.outputs.end());
  const std::vector<const proto::Node*> nodes = schedule(model.graph, given, wanted);
  check_support(model, nodes);

  std::vector<Declaration> chosen;
  for (const std::string& name : options.inputs) chosen.push_back(declare_chosen(name));
  if (!chosen.empty()) check_fed(nodes, given, wanted);
  const std::vector<Declaration>& ports = chosen.empty() ? inputs : chosen;

  auto graph = std::make_shared<ir::Graph>();
  graph->metadata.insert(model.metadata.begin(), model.metadata.end());
  Scope scope(model, *graph);
  InputMaker maker(*graph, ports, options);
  for (const Declaration& port : ports) {
    if (!port.has_default || maker.is_mentioned(port)) scope.define(port.name, maker.make(port));
  }
  const Values results = scope.run(model.graph, wanted);
  for (const auto& [name, result] : std::views::zip(made_distinct(wanted), results))
    add_output(*graph, name, result);
  return graph;
}

bool is_model(std::span<const std::byte> bytes) { return proto::starts_as_model(bytes); }

Model::Model(Bytes bytes, const std::filesystem::path& file) {
  auto contents = std::make_shared<Contents>();
  contents->bytes = std::move(bytes);
  contents->label = file.empty() ? "ONNX model" : file.string();
  ExternalData external(file);
  contents->model = with_context([&] { return contents->label; },
                                 [&] { return proto::parse_model(contents->bytes, external); });
  contents->stamps = external.stamps();
  if (!file.empty()) contents->stamps.emplace_back(file);

  const proto::Graph& graph = contents->model.graph;
  const NameSet defaults = initializer_names(graph);
  for (const proto::ValueInfo& input : graph.inputs) {
    contents->inputs.push_back(declare(input));
    contents->inputs.back().has_default = defaults.contains(input.name);
  }
  for (const proto::ValueInfo& output : graph.outputs) contents->outputs.push_back(declare(output));
  contents_ = std::move(contents);
}

const std::vector<Declaration>& Model::inputs() const { return contents_->inputs; }

const std::vector<Declaration>& Model::outputs() const { return contents_->outputs; }

std::span<const FileStamp> Model::files() const { return contents_->stamps; }

std::shared_ptr<ir::Graph> Model::import(const ImportOptions& options) const {
  std::ranges::for_each(files(), &FileStamp::expect_unchanged);
  return in_context([&] { return contents_->label; }, [&] { return contents_->import(options); });
}

}  // namespace stoker::onnx
