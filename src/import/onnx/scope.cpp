#include "import/onnx/scope.h"

#include <algorithm>

#include "base/hash.h"
#include "import/onnx/errors.h"
#include "import/onnx/operators.h"
#include "import/onnx/schedule.h"
#include "import/onnx/tensor.h"
#include "ops/known.h"

namespace stoker::onnx {
namespace {

constexpr std::int64_t most_nodes = 2'000'000;

const proto::Attribute* find_attribute(const std::vector<proto::Attribute>& attributes,
                                       std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &proto::Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

}  // namespace

Scope::Scope(const proto::Model& model, ir::Graph& graph)
    : model_(model), graph_(graph), opsets_(model.opsets) {}

Scope::Scope(Scope& outer, ops::Region& region)
    : model_(outer.model_),
      graph_(region.graph()),
      opsets_(outer.opsets_),
      parent_(&outer),
      region_(&region),
      depth_(outer.depth_ + 1),
      instance_(outer.instance_) {}

Scope::Scope(Scope& caller, const proto::Node& call, const proto::Function& function)
    : model_(caller.model_),
      graph_(caller.graph_),
      opsets_(function.opsets),
      parent_(&caller),
      call_(&call),
      depth_(caller.depth_ + 1),
      instance_(caller.instance_) {
  set_iteration(static_cast<std::int32_t>(hash_bytes(std::as_bytes(std::span(call.label())))));
}

void Scope::set_iteration(const Dim& index) { instance_ = instance_ % 1'000'000'007 * 1'000'003 + index + 1; }

void Scope::define(std::string_view name, Value value) { values_.insert_or_assign(name, std::move(value)); }

const Value& Scope::find(std::string_view name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (const auto found = initializers_.find(name); found != initializers_.end()) {
    define(name, with_context([&] { return fmt::format("initializer \"{}\"", name); },
                              [&] { return to_constant(graph_, *found->second); }));
  } else {
    ops::expect(region_ != nullptr, "nothing produces \"{}\"", name);
    define(name, region_->capture(parent_->find(name)));
  }
  return values_.at(name);
}

Values Scope::run(const proto::Graph& source, const proto::Names& wanted) {
  if (depth_ > proto::deepest_nesting) {
    fail(ErrorCode::unsupported, "graphs and functions nest over {} deep", proto::deepest_nesting);
  }
  for (const proto::Tensor& initializer : source.initializers) initializers_[initializer.name] = &initializer;
  proto::Names given;
  for (const auto& [name, value] : values_) given.push_back(name);

  const std::string origin = graph_.origin;
  for (const proto::Node* node : schedule(source, given, wanted)) {
    graph_.origin =
        call_ != nullptr ? fmt::format("{}/{}", origin, node->label()) : std::string(node->label());
    in_context([&] { return describe(*node); }, [&] { import_node(*node); });
  }
  graph_.origin = origin;

  Values results;
  for (const std::string_view name : wanted) results.push_back(find(name));
  return results;
}

Values Scope::call(const proto::Graph& source, const Values& arguments) {
  ops::expect(arguments.size() <= source.inputs.size(), "its graph takes {} inputs, not {}",
              source.inputs.size(), arguments.size());
  for (std::size_t i = 0; i < source.inputs.size(); ++i) {
    // A function's last inputs may be left out, and a subgraph's may be its initializers.
    if (i < arguments.size() || call_ != nullptr)
      define(source.inputs[i].name, i < arguments.size() ? arguments[i] : Value());
  }
  return run(source, names_of(source.outputs));
}

void Scope::import_node(const proto::Node& node) {
  if (++root().imported_nodes_ > most_nodes)
    fail(ErrorCode::unsupported, "the model expands to over {} nodes", most_nodes);
  Values inputs;
  for (const std::string_view name : node.inputs) inputs.push_back(name.empty() ? Value() : find(name));
  Values results = apply(node, std::move(inputs));
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= results.size()) fail(ErrorCode::unsupported, "it has no output {}", i);
    values_.try_emplace(node.outputs[i], std::move(results[i]));
  }
}

Values Scope::apply(const proto::Node& node, Values inputs) {
  if (const proto::Function* function = model_.function_of(node)) {
    return Scope(*this, node, *function).call(function->body, inputs);
  }
  const Operator& entry = find_operator(node, opsets_);
  Call call(*this, node, opsets_.at(node.domain), std::move(inputs));
  return entry.apply(call);
}

const proto::Attribute* Scope::attribute(const proto::Node& node, std::string_view name) const {
  const proto::Attribute* found = find_attribute(node.attributes, name);
  if (found == nullptr || found->reference.empty()) return found;
  const Scope* body = this;
  while (body != nullptr && body->call_ == nullptr) body = body->parent_;
  ops::expect(body != nullptr, "attribute \"{}\" is a reference, outside any function", name);
  const proto::Attribute* passed = body->parent_->attribute(*body->call_, found->reference);
  return passed != nullptr ? passed
                           : find_attribute(model_.function_of(*body->call_)->defaults, found->reference);
}

std::vector<std::string> Scope::inputs_behind(Edges edges) const {
  const bool is_nested = region_ != nullptr && region_->own_graph();
  if (parent_ != nullptr && !is_nested) return parent_->inputs_behind(std::move(edges));

  std::vector<std::string> names;
  Edges arguments;
  for (const Edge input : ops::inputs_used_by(std::move(edges))) {
    const std::size_t index = input->as<ir::Input>()->index;
    if (is_nested) {
      const std::size_t carried = graph_.inputs().size() - region_->arguments().size();
      if (index < carried) return {};
      arguments.push_back(region_->arguments()[index - carried]);
    } else {
      if (input->elements().hint() > ops::largest_structural_input) return {};
      names.push_back(graph_.inputs()[index].name);
    }
  }
  return is_nested ? parent_->inputs_behind(std::move(arguments)) : names;
}

}  // namespace stoker::onnx
