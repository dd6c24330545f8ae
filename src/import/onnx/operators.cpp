#include "import/onnx/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "import/onnx/errors.h"
#include "import/onnx/schedule.h"

namespace stoker::onnx {
namespace {

constexpr auto text_operators = std::to_array<std::string_view>(
    {"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit", "TfIdfVectorizer"});

const Operator* look_up(std::string_view domain, std::string_view name) {
  static const auto index = [] {
    std::map<std::pair<std::string_view, std::string_view>, const Operator*> entries;
    for (const Family& family : families()) {
      for (const Operator& entry : family.operators) entries[{family.domain, entry.name}] = &entry;
    }
    return entries;
  }();
  const auto found = index.find({domain, name});
  return found == index.end() ? nullptr : found->second;
}

std::string why_missing(const proto::Node& node) {
  if (node.domain == "ai.onnx.ml") return "classical machine-learning operators are not supported";
  if (node.domain.starts_with("ai.onnx.preview")) return "preview and training operators are not supported";
  if (node.op_type == "ImageDecoder") return "images must be decoded before the model";
  if (std::ranges::contains(text_operators, node.op_type)) return "text operators are not supported";
  return "no such operator is known";
}

std::optional<std::string> why_unsupported(const proto::Node& node, const proto::Opsets& opsets) {
  const Operator* entry = look_up(node.domain, node.op_type);
  if (entry == nullptr) return why_missing(node);
  const auto opset = opsets.find(node.domain);
  if (opset == opsets.end()) return "the model imports no opset for its domain";
  if (opset->second >= entry->since) return std::nullopt;
  return fmt::format("it needs opset {} or later, and the model has {}", entry->since, opset->second);
}

void check_version(const proto::Opsets& opsets) {
  const auto opset = opsets.find("");
  if (opset == opsets.end() || opset->second <= newest_opset) return;
  fail(ErrorCode::unsupported,
       "opset {} is newer than {}, the newest that is known; export with an earlier one", opset->second,
       newest_opset);
}

Values to_values(Values values) { return values; }
Values to_values(Edge edge) { return {edge}; }
Values to_values(const Edges& edges) {
  Values values(edges.size());
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (edges[i]) values[i] = edges[i];
  }
  return values;
}

}  // namespace

Values Operator::apply(Call& call) const {
  return std::visit([&](auto* run) { return to_values(run(call)); }, function);
}

std::span<const Family> families() {
  static const auto all = std::to_array<Family>({
      {"Constants and shapes", "", source_operators()},
      {"Elementwise", "", elementwise_operators()},
      {"Movement", "", movement_operators()},
      {"Indexing and selection", "", indexing_operators()},
      {"Reductions and losses", "", reduction_operators()},
      {"Normalization", "", normalization_operators()},
      {"Linear algebra", "", linear_operators()},
      {"Convolution and pooling", "", convolution_operators()},
      {"Resizing", "", resize_operators()},
      {"Vision", "", vision_operators()},
      {"Attention", "", attention_operators()},
      {"Recurrent", "", recurrent_operators()},
      {"Signals", "", signal_operators()},
      {"Quantization", "", quantization_operators()},
      {"Random", "", random_operators()},
      {"Control flow", "", control_operators()},
      {"Sequences and optionals", "", sequence_operators()},
      {"com.microsoft", microsoft_domain, microsoft_operators()},
      {"com.microsoft, quantized", microsoft_domain, microsoft_quantized_operators()},
  });
  return all;
}

const Operator& find_operator(const proto::Node& node, const proto::Opsets& opsets) {
  if (const auto reason = why_unsupported(node, opsets)) fail(ErrorCode::unsupported, "{}", *reason);
  return *look_up(node.domain, node.op_type);
}

Edges apply_as(const Call& in, const OperatorName& other, const Edges& inputs) {
  Call call(in.scope(), in.node(), other.opset, to_values(inputs));
  Edges results;
  for (const Value& result : look_up(other.domain, other.name)->apply(call))
    results.push_back(std::holds_alternative<Edge>(result) ? std::get<Edge>(result) : Edge());
  return results;
}

void check_support(const proto::Model& model, const std::vector<const proto::Node*>& nodes) {
  std::vector<std::pair<const proto::Node*, const proto::Opsets*>> queue;
  const auto add_graph = [&](const proto::Graph& graph, const proto::Opsets* opsets) {
    for (const proto::Node* node : schedule(graph, {}, names_of(graph.outputs)))
      queue.emplace_back(node, opsets);
  };
  for (const proto::Node* node : nodes) queue.emplace_back(node, &model.opsets);

  std::set<const proto::Function*> called;
  std::vector<std::string> problems;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const auto [node, opsets] = queue[next];
    check_version(*opsets);
    if (const proto::Function* function = model.function_of(*node)) {
      if (called.insert(function).second) add_graph(function->body, &function->opsets);
    } else if (const auto reason = why_unsupported(*node, *opsets)) {
      problems.push_back(fmt::format("{}: {}", describe(*node), *reason));
    }
    for (const proto::Attribute& attribute : node->attributes) {
      if (attribute.graph) add_graph(*attribute.graph, opsets);
    }
  }
  if (problems.empty()) return;
  fail(ErrorCode::unsupported, "{} unsupported node{}:\n  {}", problems.size(),
       problems.size() == 1 ? "" : "s", fmt::join(problems, "\n  "));
}

}  // namespace stoker::onnx
