#include "ir/print.h"

#include <fmt/format.h>

#include <array>

#include "base/overloaded.h"
#include "ir/builder.h"
#include "ir/rewrite.h"

namespace stoker::ir {
namespace {

// In the order of `Op`.
constexpr std::array<std::string_view, std::variant_size_v<Op>> kind_names{
    "input",   "constant", "iota",     "dim_value", "map",     "reshape", "transpose",  "broadcast",
    "slice",   "pad",      "concat",   "gather",    "scatter", "reduce",  "arg_reduce", "cumulate",
    "window",  "sort",     "nms",      "matmul",    "conv",    "softmax", "normalize",  "attention",
    "fourier", "assert",   "read_dim", "if",        "loop",    "result"};

std::string describe(const std::vector<Sliding>& axes) {
  std::string text;
  for (const Sliding& axis : axes) {
    text += fmt::format(" (size {} stride {} dilation {} pad {},{})", axis.size, axis.stride, axis.dilation,
                        axis.before, axis.after);
  }
  return text;
}

std::string describe_attributes(const Node& node) {
  const auto name = [](Reduction reduction) { return scalar::to_string(opcode_of(reduction)); };
  return std::visit(
      Overloaded{
          [&](const Input& op) { return fmt::format(" \"{}\"", node.graph->inputs()[op.index].name); },
          [&](const Constant&) {
            return node.elements() == 1 ? fmt::format(" {}", *uniform_value(&node)) : "";
          },
          [](const DimValue& op) { return " " + to_string(op.elements); },
          [](const Transpose& op) { return fmt::format(" order {}", fmt::join(op.order, ",")); },
          [](const Slice& op) {
            return fmt::format(" from {} by {}", to_string(op.starts), fmt::join(op.steps, ","));
          },
          [](const Pad& op) { return " before " + to_string(op.before); },
          [&](const Reduce& op) {
            return fmt::format(" {} axes {}", name(op.reduction), fmt::join(op.axes, ","));
          },
          [&](const Window& op) { return fmt::format(" {}{}", name(op.reduction), describe(op.axes)); },
          [](const Conv& op) { return fmt::format("{} groups {}", describe(op.axes), op.groups); },
          [](const Attention& op) {
            return fmt::format(" scale {}{}", op.scale, op.causal ? " causal" : "");
          },
          [](const Softmax& op) {
            return fmt::format("{} axis {}", op.gives_logarithm ? " logarithm" : "", op.axis);
          },
          [](const Fourier& op) { return std::string(op.is_inverse ? " inverse" : ""); },
          [](const Assert& op) { return fmt::format(" \"{}\"", op.message); },
          [](const ReadDim& op) { return " sets " + to_string(op.symbols); },
          [](const Loop& op) {
            return fmt::format(" carries {} counts {}", op.carried, to_string(op.count));
          },
          [](const Result& op) { return fmt::format(" {}", op.index); },
          [](const auto& op) {
            if constexpr (requires { op.axis; }) return fmt::format(" axis {}", op.axis);
            return std::string();
          },
      },
      node.op);
}

void print(const Graph& graph, const std::string& indent, std::string& text) {
  const Uses uses(graph);
  for (const Node& node : graph.nodes()) {
    if (!uses.is_live(&node)) continue;
    text += fmt::format("{}%{}: {} = {}", indent, node.id, describe_type(node), kind_name(node.op));
    for (const Edge operand : node.operands) text += fmt::format(" %{}", operand->id);
    text += describe_attributes(node) + "\n";
    if (const auto* op = node.as<If>()) {
      print(*op->then_branch, indent + "  ", text);
      text += indent + "else\n";
      print(*op->else_branch, indent + "  ", text);
    }
    if (const auto* op = node.as<Loop>()) print(*op->body, indent + "  ", text);
  }
  for (const Port& output : graph.outputs()) {
    text += fmt::format("{}output \"{}\" = %{}\n", indent, output.name, output.edge->id);
  }
}

}  // namespace

std::string_view kind_name(const Op& op) {
  const auto* map = std::get_if<Map>(&op);
  return map ? scalar::to_string(map->opcode) : kind_names.at(op.index());
}

std::string describe_type(const Node& node) {
  return fmt::format("{}{}", stoker::to_string(node.type), to_string(node.shape));
}

std::string to_string(const Graph& graph) {
  std::string text;
  print(graph, "", text);
  return text;
}

}  // namespace stoker::ir
