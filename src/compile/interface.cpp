#include "compile/interface.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/rewrite.h"

namespace stoker::compile {
namespace {

void check_names(const Interface& interface, const BuildOptions& options) {
  std::vector<std::string> names = interface.inputs;
  const auto check = [&](const std::string& name, std::string_view option, std::string_view kinds) {
    if (std::ranges::contains(names, name)) return;
    fail(ErrorCode::invalid_argument, "{} is given for \"{}\", but the {} are \"{}\"", option, name, kinds,
         fmt::join(names, "\", \""));
  };
  for (const auto& [name, range] : options.shapes) check(name, "a shape", "inputs");
  for (const Interface::Output& output : interface.outputs) names.push_back(output.name);
  for (const auto& [name, type] : options.io_types) check(name, "a type", "inputs and outputs");
}

/// What the symbols of one graph's inputs become in another.
class InputSymbols {
 public:
  explicit InputSymbols(ir::Graph& home) : home_(home) {}

  void narrow(const Dims& shape, const ShapeRange& range) {
    if (range.min.size() != shape.size() || range.opt.size() != shape.size() ||
        range.max.size() != shape.size()) {
      fail(ErrorCode::invalid_argument, "its shape is {}, and the one given has another rank",
           to_string(shape));
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      with_context([&] { return fmt::format("dimension {}", axis); },
                   [&] { narrow(shape[axis], {range.min[axis], range.opt[axis], range.max[axis]}); });
    }
  }

  Dims translate(Dims shape) {
    for (Dim& dim : shape) {
      dim = substitute(dim, [&](const shape::Symbol& symbol) {
        return replace(symbol, {symbol.bounds.min, symbol.optimum, symbol.bounds.max}).dim;
      });
    }
    return shape;
  }

 private:
  struct Range {
    std::int64_t min, opt, max;
    bool operator==(const Range&) const = default;
  };

  struct Replacement {
    Range range;
    Dim dim;
  };

  void narrow(const Dim& dim, const Range& range) {
    if (range == Range{dynamic, dynamic, dynamic}) return;
    if (range.min < 0 || range.min > range.opt || range.opt > range.max) {
      fail(ErrorCode::invalid_argument, "{}:{}:{} is not a minimum, an optimum and a maximum", range.min,
           range.opt, range.max);
    }
    if (const shape::Bounds bounds = dim.bounds(); range.min < bounds.min || range.max > bounds.max) {
      fail(ErrorCode::invalid_argument, "the model allows {}..{}, and not {}..{}", bounds.min, bounds.max,
           range.min, range.max);
    }
    if (dim.symbol() && replace(*dim.symbol(), range).range != range) {
      fail(ErrorCode::invalid_argument, "it is \"{}\", which has been given another range elsewhere",
           dim.symbol()->name);
    }
  }

  /// The first range that is given for a symbol holds.
  const Replacement& replace(const shape::Symbol& symbol, const Range& range) {
    const auto [entry, is_new] = replacements_.try_emplace(symbol.id, Replacement{range, range.min});
    if (is_new && range.min != range.max)
      entry->second.dim = home_.add_symbol(symbol.name, {range.min, range.max}, range.opt);
    return entry->second;
  }

  ir::Graph& home_;
  std::map<int, Replacement> replacements_;
};

}  // namespace

Interface::Interface(const ir::Graph& graph) {
  for (const ir::Port& input : graph.inputs()) inputs.push_back(input.name);
  for (const ir::Port& output : graph.outputs()) outputs.push_back({output.name, outputs.size()});
}

ir::GraphPtr with_interface(const ir::Graph& graph, const Interface& interface, const BuildOptions& options) {
  check_names(interface, options);
  const auto outer_type = [&](const std::string& name, ir::Edge inner) {
    const auto found = options.io_types.find(name);
    return found == options.io_types.end() ? inner->type : found->second;
  };

  const auto copy = std::make_shared<ir::Graph>();
  copy->metadata = graph.metadata;
  InputSymbols symbols(*copy);
  for (std::size_t i = 0; i < interface.inputs.size(); ++i) {
    const std::string& name = interface.inputs[i];
    if (!options.shapes.contains(name)) continue;
    with_context([&] { return fmt::format("input \"{}\"", name); },
                 [&] { symbols.narrow(graph.inputs()[i].edge->shape, options.shapes.at(name)); });
  }

  ir::Edges arguments;
  for (const std::string& name : interface.inputs) {
    const ir::Edge inner = graph.inputs()[arguments.size()].edge;
    const ir::Edge outer = copy->add_input(name, {outer_type(name, inner), symbols.translate(inner->shape)});
    arguments.push_back(ir::cast(outer, inner->type));
  }
  const ir::Edges results = ir::inline_graph(*copy, graph, arguments);
  for (const auto& [name, index] : interface.outputs) {
    copy->add_output(name, ir::cast(results[index], outer_type(name, results[index])));
  }
  return copy;
}

}  // namespace stoker::compile
