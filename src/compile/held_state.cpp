#include "compile/held_state.h"

#include <algorithm>
#include <functional>

#include "import/torch/script/objects.h"
#include "ir/print.h"
#include "ir/state.h"

namespace stoker::compile {
namespace {

namespace script = torch::script;

bool is_edge(const torch::Value& value) { return value.is<torch::Tensor>() || value.is_number(); }

/// A copy with what `visit` gives for each of its parts, before the parts of that.
torch::Value transform(const torch::Value& whole,
                       const std::function<torch::Value(const torch::Value&)>& visit, int& count) {
  // A list may hold itself.
  constexpr int most_parts = 1000;
  if (++count > most_parts)
    fail(ErrorCode::unsupported, "a plan holds no attribute of over {} parts", most_parts);
  const torch::Value value = visit(whole);
  if (!script::has_parts(value)) return value;
  torch::Values parts = script::parts_of(value);
  for (torch::Value& part : parts) part = transform(part, visit, count);
  return script::with_parts(value, std::move(parts));
}

std::string port_name(std::string_view path) { return fmt::format("{}{}", ir::state_prefix, path); }

}  // namespace

HeldState::Attribute HeldState::take_apart(const std::string& path, const torch::Value& value) {
  Attribute attribute{path};
  const auto note = [&](const torch::Value& part) {
    attribute.form += (attribute.form.empty() ? "" : " ") + part.type_name();
    if (is_edge(part)) attribute.edges.push_back(tracer_.edge_of(part));
    if (part.is<torch::Tensor>()) attribute.form += " " + describe_type(*attribute.edges.back());
    if (script::has_parts(part)) attribute.form += fmt::format(" of {}", script::parts_of(part).size());
    if (const auto* text = part.as<std::string>()) attribute.form += fmt::format(" \"{}\"", *text);
    return part;
  };
  int count = 0;
  transform(value, note, count);
  return attribute;
}

torch::Value HeldState::hold(const std::string& path, const torch::Value& stored) {
  ir::Graph& graph = tracer_.root();
  if (!has_run_) has_run_ = graph.add_input(port_name(""), {DataType::boolean, {}});
  const auto replace = [&](const torch::Value& part) -> torch::Value {
    if (!is_edge(part)) return part;
    const ir::Edge first = tracer_.edge_of(part);
    const ir::Edge held =
        select(has_run_, graph.add_input(port_name(path), {first->type, first->shape}), first);
    return part.is_number() ? torch::Value(torch::Scalar{held}) : held;
  };
  int count = 0;
  torch::Value held = transform(stored, replace, count);
  attributes_.push_back(take_apart(path, held));
  return held;
}

void HeldState::update(const std::string& path, const torch::Value& next) {
  Attribute& attribute = *std::ranges::find(attributes_, path, &Attribute::path);
  Attribute changed = take_apart(path, next);
  if (changed.form != attribute.form) {
    fail(ErrorCode::unsupported,
         "a call changes the attribute \"{}\" from {} to {}. A plan's state keeps its form, so it takes a "
         "Module",
         path, attribute.form, changed.form);
  }
  attribute = std::move(changed);
}

void HeldState::finish() {
  if (!has_run_) return;
  ir::Graph& graph = tracer_.root();
  graph.add_output(port_name(""), number(graph, DataType::boolean, 1));
  for (const Attribute& attribute : attributes_) {
    for (const ir::Edge edge : attribute.edges) graph.add_output(port_name(attribute.path), edge);
  }
}

}  // namespace stoker::compile
