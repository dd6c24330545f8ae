#include <algorithm>
#include <array>

#include "import/onnx/operators.h"
#include "import/onnx/tensor.h"
#include "ops/known.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

Edges tensors(std::span<const Value> values) {
  Edges edges;
  for (const Value& value : values) {
    expect(std::holds_alternative<Edge>(value), "a scanned value must be a tensor");
    edges.push_back(std::get<Edge>(value));
  }
  return edges;
}

Values run_body(Call& in, Scope& outer, ops::Region& region, const Dim& index, const Values& arguments) {
  Scope scope(outer, region);
  scope.set_iteration(index);
  return scope.call(in.subgraph("body"), arguments);
}

Values if_then_else(Call& in) {
  const auto branch = [&](std::string_view name) -> ops::Branch {
    return [&in, name](ops::Region& region) { return Scope(in.scope(), region).call(in.subgraph(name), {}); };
  };
  const Edge condition = in.scalar(0);
  if (auto results = ops::branch(condition, branch("then_branch"), branch("else_branch"))) return *results;

  // The branches differ in rank or kind, so one of them must be chosen now.
  const std::optional<Dims> known = ops::known_sizes(condition);
  if (!known) in.fail_unknown(condition, "the condition, whose branches differ in rank or kind,");
  ops::Region here = ops::Region::inline_in(in.graph());
  return branch(in.assume(known->front()) ? "then_branch" : "else_branch")(here);
}

Values loop(Call& in) {
  const Values initial(in.values().begin() + std::min<int>(2, static_cast<int>(in.values().size())),
                       in.values().end());
  const Edge limit = in.optional_scalar(0);
  const Edge condition = in.optional_scalar(1);
  const auto body = [&](ops::Region& region, const Dim& index, const Values& carried) {
    Values arguments{dim_value(region.graph(), index), number(region.graph(), DataType::boolean, 1)};
    arguments.append_range(carried);
    const Values results = run_body(in, in.scope(), region, index, arguments);
    expect(results.size() > carried.size(), "the body has too few outputs");
    const auto rows = results.begin() + 1 + std::ssize(carried);
    const Edge goes_on = reshape(tensors(std::span(results).first(1)).front(), {});
    return ops::Iteration{
        limit && !condition ? Edge() : goes_on, {results.begin() + 1, rows}, tensors({rows, results.end()})};
  };
  return ops::loop(in.graph(), limit, condition, initial, body);
}

// Takes the states and then the scanned inputs, and gives the states and then the scanned outputs.
Edges scan_tensors(Call& in, Scope& scope, const Edges& inputs, std::string_view directions_name) {
  const std::int64_t count = in.integer("num_scan_inputs");
  expect(count > 0 && count <= std::ssize(inputs), "num_scan_inputs is {}, of {} inputs", count,
         inputs.size());
  const Edges state(inputs.begin(), inputs.end() - count);
  Edges scanned(inputs.end() - count, inputs.end());
  const Integers axes = in.integers("scan_input_axes", count, 0);
  const Integers directions = in.integers(directions_name, count, 0);
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = move_axis(scanned[i], ops::axis_of(scanned[i], axes[i]), 0);
    if (directions[i] != 0) scanned[i] = ops::flip(scanned[i], 0);
    require(scope.graph(), equal(ops::size(scanned[i], 0), ops::size(scanned[0], 0)),
            "the scanned inputs differ in length");
  }

  const auto step = [&](ops::Region& region, const Dim& index, const Edges& now) {
    Values arguments(now.begin(), now.end());
    for (const Edge x : scanned) arguments.emplace_back(ops::row(region.capture(x), index));
    return tensors(run_body(in, scope, region, index, arguments));
  };
  Edges results = ops::repeat(scope.graph(), ops::size(scanned[0], 0), state, step);

  const std::span rows = std::span(results).subspan(state.size());
  const Integers output_axes = in.integers("scan_output_axes", rows.size(), 0);
  const Integers output_directions = in.integers("scan_output_directions", rows.size(), 0);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = move_axis(output_directions[i] != 0 ? ops::flip(rows[i], 0) : rows[i], 0,
                        ops::axis_of(rows[i], output_axes[i]));
  }
  return results;
}

Edges scan(Call& in) {
  if (in.opset() >= 9) return scan_tensors(in, in.scope(), in.inputs(), "scan_input_directions");

  // In opset 8 everything has a batch axis in front.
  if (in.optional_input(0)) fail(ErrorCode::unsupported, "sequence_lens is not supported");
  const Dim batch = ops::size(in.input(1), 0);
  return ops::repeat(in.graph(), batch, {}, [&](ops::Region& region, const Dim& index, const Edges&) {
    Edges sample = tensors(std::span(in.values()).subspan(1));
    for (Edge& x : sample) x = ops::row(region.capture(x), index);
    Scope scope(in.scope(), region);
    return scan_tensors(in, scope, sample, "directions");
  });
}

Values sequence_map(Call& in) {
  const Dim length = in.sequence(0).length();
  const auto apply = [&](ops::Region& region, const Dim& index) {
    Values arguments;
    for (const Value& input : in.values()) {
      arguments.push_back(region.capture(input));
      if (const auto* list = std::get_if<ops::Sequence>(&arguments.back()))
        arguments.back() = list->at(index);
    }
    return tensors(run_body(in, in.scope(), region, index, arguments));
  };
  const auto append = [&](ops::Region& region, const Dim& index, Values lists) {
    const Edges items = apply(region, index);
    for (std::size_t i = 0; i < lists.size(); ++i) {
      const auto& list = std::get<ops::Sequence>(lists[i]);
      lists[i] = list.insert(list.length(), items[i]);
    }
    return ops::Iteration{.carried = std::move(lists)};
  };

  Values lists;
  for (const proto::ValueInfo& output : in.subgraph("body").outputs) {
    lists.emplace_back(ops::Sequence(in.graph(), element_type(output.type)));
  }
  if (in.sequence(0).is_packed())
    return ops::loop(in.graph(), dim_value(in.graph(), length), {}, lists, append);
  ops::Region here = ops::Region::inline_in(in.graph());
  for (std::int64_t index = 0; index < length.value(); ++index)
    lists = append(here, index, std::move(lists)).carried;
  return lists;
}

constexpr auto table = std::to_array<Operator>({
    {"If", 1, if_then_else,
     "Where the branches differ in rank or kind, a condition on sizes is assumed and any other is "
     "structural."},
    {"Loop", 1, loop, "A carried value may change its dimensions, but not its rank."},
    {"Scan", 8, scan, "No `sequence_lens` in opset 8."},
    {"SequenceMap", 17, sequence_map},
});

}  // namespace

Table control_operators() { return table; }

}  // namespace stoker::onnx
