#include "import/torch/export/sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/torch/aten.h"
#include "import/torch/export/formula.h"

namespace stoker::torch {
namespace {

using schema::Input;
using schema::Program;
using schema::Size;
using Kind = schema::Argument::Kind;

template <class... Args>
void expect_argument(bool holds, const Input& input, fmt::format_string<Args...> format, Args&&... args) {
  if (holds) return;
  fail(ErrorCode::invalid_argument, "input \"{}\": {}", input.argument.name,
       fmt::format(format, std::forward<Args>(args)...));
}

// What fails at the sizes in hand is the caller's mistake. Other sizes are checked by the run.
void demand(Tracer& tracer, const Dim& condition, const std::string& message) {
  if (condition.hint() == 0) fail(ErrorCode::invalid_argument, "{}", message);
  require(tracer.graph(), condition, message);
}

std::vector<const Input*> given_inputs(const Program& program) {
  std::vector<const Input*> inputs;
  for (const Input& input : program.inputs) {
    if (input.stored_name.empty()) inputs.push_back(&input);
  }
  return inputs;
}

/// What the program's symbols stand for.
class Symbols {
 public:
  /// A size that follows from one unknown symbol, as slope * symbol + offset.
  struct Line {
    std::string symbol;
    Dim slope, offset;

    Dim solve(const Dim& size) const { return (size - offset) / slope; }
  };

  Symbols(Tracer& tracer, const Program& program) : tracer_(tracer), program_(program) {}

  /// Nothing if all of its symbols are bound.
  std::optional<Line> unknown_in(const Size& size) const {
    std::string unknown;
    const Dim offset = evaluate(size, 0, unknown);
    if (unknown.empty()) return std::nullopt;
    const Dim slope = evaluate(size, 1, unknown) - offset;
    if (!slope.is_constant() || slope.value() < 1)
      fail(ErrorCode::unsupported, "a size of {} is not supported", size.formula);
    return Line{unknown, slope, offset};
  }

  Dim operator()(const Size& size) const {
    if (bound_.contains(size.formula)) return bound_.at(size.formula);
    std::string unknown;
    return evaluate(size, 0, unknown);
  }

  /// PyTorch exports as if no size were below 2, but lets a smaller one run.
  shape::Bounds range_of(const std::string& symbol) const {
    shape::Bounds range = program_.ranges.contains(symbol) ? program_.ranges.at(symbol) : shape::Bounds{};
    if (range.min == 2) range.min = 1;
    return range;
  }

  /// It also takes a whole formula.
  void bind(const std::string& symbol, const Dim& value) { bound_.emplace(symbol, value); }

 private:
  Dim evaluate(const Size& size, int stand_in, std::string& unknown) const {
    if (size.formula.empty()) return size.example;
    return tracer_.dim_of(evaluate_formula(tracer_, size.formula, [&](const std::string& name) -> Value {
      if (bound_.contains(name)) return bound_.at(name);
      if (!unknown.empty() && unknown != name)
        fail(ErrorCode::unsupported, "a size of {} is not supported", size.formula);
      unknown = name;
      return stand_in;
    }));
  }

  Tracer& tracer_;
  const Program& program_;
  std::map<std::string, Dim> bound_;
};

// ---- Declaring

void declare_symbols(Graph& graph, Symbols& symbols, const Input& input, const ShapeRange* stated) {
  for (std::size_t axis = 0; axis < input.sizes.size(); ++axis) {
    const std::optional<Symbols::Line> line = symbols.unknown_in(input.sizes[axis]);
    if (!line) continue;
    const auto size_at = [&](std::int64_t value) {
      constexpr std::int64_t largest = std::int64_t{1} << 40;
      return value > largest ? shape::infinity
                             : (line->slope * std::max(value, -largest) + line->offset).hint();
    };
    const shape::Bounds own = symbols.range_of(line->symbol);
    const shape::Bounds range = stated != nullptr ? shape::Bounds{stated->min[axis], stated->max[axis]}
                                                  : shape::Bounds{size_at(own.min), size_at(own.max)};
    const std::int64_t optimum = stated != nullptr ? stated->opt[axis] : input.sizes[axis].example;
    expect(range.min <= range.max, "the range of {} is empty", line->symbol);
    // A run reads the graph's symbols from dimensions, so it is the size that gets one, even if it is 2 * n.
    const Dim size = range.min == range.max
                         ? range.min
                         : graph.add_symbol(fmt::format("{}.{}", input.argument.name, axis), range, optimum);
    symbols.bind(line->symbol, line->solve(size));
    symbols.bind(input.sizes[axis].formula, size);
  }
}

void check_stated(const Input& input, const ShapeRange& range) {
  for (const Shape* shape : {&range.min, &range.opt, &range.max})
    expect_argument(shape->size() == input.sizes.size(), input, "shape [{}] must have rank {}",
                    fmt::join(*shape, ", "), input.sizes.size());
  for (std::size_t axis = 0; axis < range.min.size(); ++axis) {
    expect_argument(
        0 <= range.min[axis] && range.min[axis] <= range.opt[axis] && range.opt[axis] <= range.max[axis],
        input, "the range {}:{}:{} of axis {} is not minimum, optimum and maximum", range.min[axis],
        range.opt[axis], range.max[axis], axis);
  }
}

// A stated range may only narrow what the program and the other inputs allow.
void check_agreement(const Input& input, const Dims& shape, const ShapeRange& range) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const shape::Bounds bounds = shape[axis].bounds();
    expect_argument(bounds.min == range.min[axis] && bounds.max == range.max[axis], input,
                    "axis {} must range over {}..{}, as the export and the other inputs have it", axis,
                    bounds.min, bounds.max);
  }
}

// ---- Admitting

void check_constant(Tracer& tracer, const Value& expected, const Value& given, std::size_t position) {
  bool is_same = given.is<None>() && expected.is<None>();
  if (given.is<std::string>() && expected.is<std::string>())
    is_same = *given.as<std::string>() == *expected.as<std::string>();
  const std::string message = fmt::format("argument {} must be the {} that the program was exported with",
                                          position, expected.type_name());
  if (given.is_number() && expected.is_number()) {
    const Edge same = tracer.edge_of(call_operator(tracer, "aten::eq", {{given, expected}}));
    const std::optional<Dims> known = known_dims(same);
    return known ? demand(tracer, known->front(), message) : require(same, message);
  }
  demand(tracer, is_same ? 1 : 0, message);
}

Dims sizes_of(Tracer& tracer, const Input& input, const Value& given) {
  if (input.argument.kind == Kind::integer) {
    expect_argument(given.type_name() == "int", input, "it must be an int, not {}", given.type_name());
    return {tracer.dim_of(given)};
  }
  const auto* tensor = given.as<Tensor>();
  expect_argument(tensor != nullptr, input, "it must be a tensor, not {}", given.type_name());
  expect_argument(tensor->type() == input.type, input, "type {} is not the model's {}",
                  to_string(tensor->type()), to_string(input.type));
  expect_argument(tensor->shape().size() == input.sizes.size(), input, "its rank is {}, not {}",
                  tensor->rank(), input.sizes.size());
  return tensor->shape();
}

Value admit(Tracer& tracer, Symbols& symbols, const Input& input, const Value& given) {
  Dims sizes = sizes_of(tracer, input, given);
  // Whatever is checked of a size that comes from data is left to the run.
  const auto check = [&](const Dim& condition, const std::string& what) {
    const std::string message =
        fmt::format("input \"{}\": {}, as the program was exported", input.argument.name, what);
    given.is<Scalar>() ? require(tracer.graph(), condition, message) : demand(tracer, condition, message);
  };
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (const std::optional<Symbols::Line> line = symbols.unknown_in(input.sizes[axis])) {
      const Dim value = line->solve(sizes[axis]);
      const auto [least, most] = symbols.range_of(line->symbol);
      const Dim is_within = (least > -shape::infinity ? less_equal(least, value) : 1) *
                            (most < shape::infinity ? less_equal(value, most) : 1);
      check(is_within, fmt::format("size {} of axis {} is outside its range", sizes[axis].hint(), axis));
      symbols.bind(line->symbol, value);
    }
    const Dim expected = symbols(input.sizes[axis]);
    check(equal(sizes[axis], expected), fmt::format("axis {} must have size {}", axis, to_string(expected)));
    sizes[axis] = expected;
  }
  if (input.argument.kind == Kind::integer) return sizes.front();
  return sizes == given.as<Tensor>()->shape() ? given : Value(reshape(tracer.edge_of(given), sizes));
}

}  // namespace

Values declare_inputs(Tracer& tracer, const Program& program,
                      const std::map<std::string, ShapeRange>& shapes) {
  const std::vector<const Input*> inputs = given_inputs(program);
  Symbols symbols(tracer, program);
  for (const auto& [name, range] : shapes) {
    std::vector<std::string_view> names;
    for (const Input* input : inputs)
      names.push_back(input->argument.kind == Kind::tensor ? std::string_view(input->argument.name) : "");
    const auto index = std::ranges::find(names, name) - names.begin();
    if (name.empty() || index == std::ssize(inputs)) {
      std::erase(names, "");
      fail(ErrorCode::invalid_argument, "there is no input \"{}\"; the inputs are \"{}\"", name,
           fmt::join(names, "\", \""));
    }
    check_stated(*inputs[index], range);
    declare_symbols(tracer.graph(), symbols, *inputs[index], &range);
  }

  Values values;
  for (const Input* input : inputs) {
    const schema::Argument& argument = input->argument;
    if (argument.kind != Kind::tensor) {
      values.push_back(argument.kind == Kind::constant
                           ? argument.constant
                           : Scalar{tracer.graph().add_input(argument.name, {DataType::int64, {}})});
      continue;
    }
    declare_symbols(tracer.graph(), symbols, *input, nullptr);
    Dims shape;
    for (const Size& size : input->sizes) shape.push_back(symbols(size));
    if (shapes.contains(argument.name)) check_agreement(*input, shape, shapes.at(argument.name));
    values.emplace_back(tracer.graph().add_input(argument.name, {input->type, shape}));
  }
  return values;
}

Values admit_inputs(Tracer& tracer, const Program& program, Values given) {
  const std::vector<const Input*> inputs = given_inputs(program);
  expect(inputs.size() == given.size(), "the graph has {} inputs, but its signature {}", inputs.size(),
         given.size());
  Symbols symbols(tracer, program);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->argument.kind == Kind::constant) {
      check_constant(tracer, inputs[i]->argument.constant, given[i], i);
    } else {
      given[i] = admit(tracer, symbols, *inputs[i], given[i]);
    }
  }
  return given;
}

void check_guards(Tracer& tracer, const Program& program, const Dict& arguments) {
  for (const std::string& guard : program.guards) {
    Dim holds = 1;
    try {
      holds = tracer.dim_of(
          evaluate_formula(tracer, guard, [&](const std::string& /*name*/) { return arguments; }));
    } catch (const Error& error) {
      // Such a guard is on strides or on Python objects, which mean nothing here.
      if (error.code() != ErrorCode::unsupported) throw;
    }
    demand(tracer, holds, fmt::format("the program was exported for inputs where {}", guard));
  }
}

}  // namespace stoker::torch
