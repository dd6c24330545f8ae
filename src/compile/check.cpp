#include <stoker/check.h>
#include <stoker/io_binding.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/data_type.h"
#include "base/log.h"
#include "compile/build.h"
#include "compile/imitate_gpu.h"
#include "compile/network_state.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "runtime/messages.h"

namespace stoker {
namespace {

using compile::Interface;

constexpr double infinity = std::numeric_limits<double>::infinity();

NamedTensors run(const Engine& engine, const NamedTensors& inputs) {
  Context context = engine.create_context();
  IoBinding io(context);
  for (const auto& [name, tensor] : inputs) io.bind_input(name, tensor);
  for (const Binding& output : engine.outputs()) io.bind_output(output.name, cpu());
  io.run();
  return io.outputs();
}

double element(const Tensor& tensor, std::int64_t index) {
  return read_element<double>(tensor.type(),
                              static_cast<const std::byte*>(tensor.data()) + index * size_of(tensor.type()));
}

double error_between(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return infinity;
  const bool is_counted = is_integer(expected.type()) || expected.type() == DataType::boolean;
  // Wide enough for the square of any double.
  long double difference = 0, size = 0;
  for (std::int64_t i = 0; i < actual.elements(); ++i) {
    const long double a = element(actual, i);
    const long double b = element(expected, i);
    if (std::isfinite(a) && std::isfinite(b)) {
      difference += is_counted ? a != b : (a - b) * (a - b);
      size += is_counted ? 1 : b * b;
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return infinity;
    }
  }
  if (difference == 0) return 0;
  return static_cast<double>(is_counted ? difference / size : std::sqrt(difference / size));
}

/// The one that was asked for, or else the lowest that the model has of its own.
Precision precision_of(const Engine& engine, const ir::Graph& graph, const BuildOptions& options) {
  if (options.precision || engine.info().precision != Precision::fp32) return engine.info().precision;
  const auto has = [&](DataType type) { return std::ranges::contains(graph.nodes(), type, &ir::Node::type); };
  return has(DataType::bf16) ? Precision::bf16 : has(DataType::fp16) ? Precision::fp16 : Precision::fp32;
}

/// An output in halves is rounded, whatever it was computed in.
double default_tolerance(Precision precision, std::span<const Binding> outputs) {
  const auto gives = [&](DataType type) { return std::ranges::contains(outputs, type, &Binding::type); };
  if (precision == Precision::bf16 || gives(DataType::bf16)) return 5e-2;
  return precision != Precision::fp32 || gives(DataType::fp16) ? 1e-2 : 1e-4;
}

/// The network for exactly these inputs, with the engine's types. Outputs in floats keep their own, so that
/// an overflow shows.
ir::GraphPtr fit_to(const Network& network, const Engine& engine, const NamedTensors& inputs) {
  BuildOptions fitted;
  for (const auto& [name, tensor] : inputs) fitted.shapes[name] = tensor.shape();
  for (const Binding& input : engine.inputs()) fitted.io_types[input.name] = input.type;
  const compile::NetworkState& state = compile::NetworkState::of(network);
  for (const Binding& output : engine.outputs()) {
    if (!is_float(output.type) &&
        std::ranges::contains(state.interface.outputs, output.name, &Interface::Output::name))
      fitted.io_types.emplace(output.name, output.type);
  }
  return with_interface(*state.graph, state.interface, fitted);
}

/// Runs a graph on the inputs, in one way.
using Runner = std::function<NamedTensors(const ir::Graph&)>;

/// Finds where a graph starts to diverge, by running its start alone. Making every node an output would be
/// quicker, but would undo the fusion and the half storage that are being checked.
class Bisection {
 public:
  Bisection(const ir::Graph& graph, Runner trial, Runner reference, double tolerance)
      : graph_(graph),
        uses_(graph),
        trial_(std::move(trial)),
        reference_(std::move(reference)),
        tolerance_(tolerance) {}

  std::optional<Difference> find_first() const {
    const ir::Edges cuts = find_cuts();
    if (cuts.empty()) return std::nullopt;
    std::optional<Difference> found = probe(cuts.back());
    for (std::size_t low = 0, high = cuts.size() - 1; found && low < high;) {
      const std::size_t middle = (low + high) / 2;
      if (std::optional<Difference> earlier = probe(cuts[middle])) {
        found = std::move(earlier);
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return found;
  }

 private:
  bool is_computed(const ir::Node& node) const {
    return uses_.is_live(&node) && !node.is_fixed && !node.is_for_host() && !node.is<ir::Input>();
  }

  /// The last piece of each of the model's nodes.
  ir::Edges find_cuts() const {
    ir::Edges cuts;
    for (const ir::Node& node : graph_.nodes()) {
      if (!is_computed(node)) continue;
      if (!cuts.empty() && cuts.back()->origin == node.origin) cuts.pop_back();
      cuts.emplace_back(&node);
    }
    return cuts;
  }

  bool crosses(ir::Edge node, ir::Edge cut) const {
    return node->id <= cut->id && is_computed(*node) &&
           (uses_.is_output(node) || uses_.users(node).back()->id > cut->id);
  }

  /// The graph up to a cut, with all that is in use there as outputs.
  ir::GraphPtr start_of_graph(ir::Edge cut) const {
    const ir::GraphPtr tapped =
        ir::rewrite(graph_, [&](ir::Graph& graph, ir::Edge old, const ir::Edges& operands) {
          const ir::Edge copy = ir::copy_node(graph, old, operands);
          if (crosses(old, cut)) {
            graph.add_output(fmt::format("cut at {}", old->id),
                             is_half(copy->type) ? ir::cast(copy, DataType::fp32) : copy);
          }
          return copy;
        });
    Interface taps(*tapped);
    taps.outputs.resize(taps.outputs.size() - graph_.outputs().size());
    return with_interface(*tapped, taps, {});
  }

  std::optional<Difference> probe(ir::Edge cut) const {
    log(LogLevel::progress, "checking up to {}", cut->origin);
    const ir::GraphPtr start = start_of_graph(cut);
    const NamedTensors expected = reference_(*start);
    double worst = 0;
    for (const auto& [name, actual] : trial_(*start))
      worst = std::max(worst, error_between(actual, expected[name]));
    return worst > tolerance_ ? std::optional(Difference{cut->origin, worst}) : std::nullopt;
  }

  const ir::Graph& graph_;
  ir::Uses uses_;
  Runner trial_, reference_;
  double tolerance_;
};

Runner runner_for(const BuildOptions& options, const NamedTensors& inputs) {
  return [options, &inputs](const ir::Graph& graph) {
    return run(compile::build_graph(graph, options), inputs);
  };
}

Runner runner_like(const Engine& engine, BuildOptions options, const NamedTensors& inputs) {
  options.device = engine.device();
  if (engine.info().precision != Precision::fp32) options.precision = engine.info().precision;
  options.io_types.clear();
  options.tune = false;
  return runner_for(options, inputs);
}

Runner imitator(const codegen::cuda::Arithmetic& arithmetic, const Runner& reference) {
  return [=](const ir::Graph& graph) { return reference(*compile::imitate_gpu(graph, arithmetic)); };
}

}  // namespace

CheckReport check(const Engine& engine, const Network& network, const NamedTensors& inputs,
                  const CheckOptions& options) {
  if (options.tolerance && !(*options.tolerance >= 0))
    fail(ErrorCode::invalid_argument, "the tolerance is {}, and must be 0 or more", *options.tolerance);
  return runtime::reporting_memory([&] {
    const ir::GraphPtr graph = fit_to(network, engine, inputs);
    const BuildOptions& built = options.build;
    const Precision precision = precision_of(engine, *compile::NetworkState::of(network).graph, built);
    const Runner reference =
        runner_for({.device = cpu(), .precision = Precision::fp32, .threads = built.threads}, inputs);
    const Runner trial =
        engine.can_run() ? runner_like(engine, built, inputs)
                         : imitator({precision, {built.keep_fp32.begin(), built.keep_fp32.end()}}, reference);
    const NamedTensors actual = engine.can_run() ? run(engine, inputs) : trial(*graph);
    const NamedTensors expected = reference(*graph);

    CheckReport report{options.tolerance.value_or(default_tolerance(precision, engine.outputs()))};
    for (const auto& [name, tensor] : actual) {
      if (!expected.contains(name))
        fail(ErrorCode::invalid_argument, "the engine has an output \"{}\", and the model has none", name);
      report.outputs.push_back({name, error_between(tensor, expected[name])});
    }
    if (report.passes()) return report;
    // Where an output has overflowed, no mere rounding on the way is to blame.
    const bool has_overflowed = std::ranges::contains(report.outputs, infinity, &Difference::error);
    const double most = has_overflowed ? std::numeric_limits<double>::max() : report.tolerance;
    report.first_node = Bisection(*graph, trial, reference, most).find_first();
    return report;
  });
}

}  // namespace stoker
