#include "import/onnx/inputs.h"

#include <fmt/format.h>

#include <algorithm>

namespace stoker::onnx {
namespace {

// Kernels for a dimension without a range are chosen for these sizes.
constexpr std::int64_t usual_batch = 1;
constexpr std::int64_t usual_length = 128;

template <class... Args>
void expect_argument(bool holds, const Declaration& input, fmt::format_string<Args...> format,
                     Args&&... args) {
  if (holds) return;
  fail(ErrorCode::invalid_argument, "input \"{}\": {}", input.name,
       fmt::format(format, std::forward<Args>(args)...));
}

// A name that says nothing of equality comes back empty.
std::string dimension_name(const Declaration& input, int axis) {
  if (axis >= std::ssize(input.dimension_names) || input.is_sequence) return {};
  const std::string& name = input.dimension_names[axis];
  return name == "?" || name == "None" || name == "-1" ? "" : name;
}

bool is_fixed(const Declaration& input, int axis) { return input.shape && (*input.shape)[axis] != dynamic; }

std::string describe_shape(const Declaration& input) {
  std::vector<std::string> parts;
  for (int axis = 0; axis < std::ssize(*input.shape); ++axis) {
    const std::string name = dimension_name(input, axis);
    parts.push_back(is_fixed(input, axis) ? std::to_string((*input.shape)[axis]) : name.empty() ? "?" : name);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

void check_shape(const Declaration& input, const Shape& shape) {
  expect_argument(std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; }), input,
                  "shape [{}] has a negative dimension", fmt::join(shape, ", "));
  // Models are lax about the shapes of a sequence's tensors.
  if (!input.shape || input.is_sequence) return;
  const auto fits = [](std::int64_t declared, std::int64_t size) {
    return declared == dynamic || declared == size;
  };
  expect_argument(std::ranges::equal(*input.shape, shape, fits), input,
                  "shape [{}] does not fit the model's {}", fmt::join(shape, ", "), describe_shape(input));
}

template <class Entries>
void check_names(const Entries& entries, const std::vector<Declaration>& inputs) {
  for (const auto& [name, entry] : entries) {
    if (std::ranges::contains(inputs, name, &Declaration::name)) continue;
    std::vector<std::string> known;
    for (const Declaration& input : inputs) {
      if (!input.has_default) known.push_back(fmt::format("\"{}\"", input.name));
    }
    fail(ErrorCode::invalid_argument, "there is no input \"{}\"; the inputs are {}", name,
         fmt::join(known, ", "));
  }
}

DataType type_of(const Declaration& input) {
  if (!input.type)
    fail(ErrorCode::unsupported, "input \"{}\" is not declared as a tensor of numbers", input.name);
  return *input.type;
}

}  // namespace

InputMaker::InputMaker(ir::Graph& graph, const std::vector<Declaration>& inputs, const ImportOptions& options)
    : graph_(graph), options_(options) {
  check_names(options.shapes, inputs);
  check_names(options.examples, inputs);
  for (const Declaration& input : inputs) {
    if (options.shapes.contains(input.name)) note_range(input, options.shapes.at(input.name));
  }
}

void InputMaker::note_range(const Declaration& input, const ShapeRange& range) {
  for (const Shape* shape : {&range.min, &range.opt, &range.max}) {
    check_shape(input, *shape);
    expect_argument(shape->size() == range.min.size(), input, "the range's shapes differ in rank");
  }
  for (int axis = 0; axis < std::ssize(range.min); ++axis) {
    const Extent extent{range.min[axis], range.opt[axis], range.max[axis]};
    expect_argument(extent.min <= extent.opt && extent.opt <= extent.max, input,
                    "the range {}:{}:{} of axis {} is not minimum, optimum and maximum", extent.min,
                    extent.opt, extent.max, axis);
    if (const std::string name = dimension_name(input, axis); !name.empty()) stated_.emplace(name, extent);
  }
}

bool InputMaker::is_mentioned(const Declaration& input) const {
  return options_.shapes.contains(input.name) || options_.examples.contains(input.name);
}

Dim InputMaker::dimension(const Declaration& input, int axis, const Extent& extent) {
  if (extent.min == extent.max) return extent.min;
  const std::string name = dimension_name(input, axis);
  // Equal stated ranges of the first axis are one batch, whatever the model calls them.
  std::vector<std::pair<std::string, Extent>> keys;
  if (!name.empty()) keys.emplace_back(name, extent);
  if (axis == 0 && extent.max != shape::infinity) keys.emplace_back("", extent);

  const auto known = std::ranges::find_if(keys, [&](const auto& key) { return symbols_.contains(key); });
  const Dim symbol = known != keys.end()
                         ? symbols_.at(*known)
                         : graph_.add_symbol(name.empty() ? fmt::format("{}.{}", input.name, axis) : name,
                                             {extent.min, extent.max}, extent.opt);
  for (const auto& key : keys) symbols_.emplace(key, symbol);
  return symbol;
}

Dims InputMaker::ranged_shape(const Declaration& input, const ShapeRange& range) {
  Dims shape;
  for (int axis = 0; axis < std::ssize(range.min); ++axis) {
    shape.push_back(dimension(input, axis, {range.min[axis], range.opt[axis], range.max[axis]}));
  }
  return shape;
}

Dims InputMaker::declared_shape(const Declaration& input) {
  expect_argument(input.shape.has_value(), input, "the model gives it no shape, so one must be stated");
  Dims shape(input.shape->begin(), input.shape->end());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (is_fixed(input, axis)) continue;
    const std::string name = dimension_name(input, axis);
    // A name's first use settles its optimum, so that later ones share its symbol.
    const Extent unstated{0, axis == 0 ? usual_batch : usual_length, shape::infinity};
    shape[axis] =
        dimension(input, axis, name.empty() ? unstated : stated_.emplace(name, unstated).first->second);
  }
  return shape;
}

ir::Edge InputMaker::from_example(const Declaration& input, const std::string& name, const Example& example) {
  expect_argument(input.type.value_or(example.type) == example.type, input, "type {} is not the model's {}",
                  to_string(example.type), to_string(input.type.value_or(example.type)));
  check_shape(input, example.shape);
  Dims shape(example.shape.begin(), example.shape.end());
  if (example.value) return constant(graph_, {example.type, shape}, *example.value);
  for (const int axis : example.varying_axes) {
    if (!input.is_sequence && is_fixed(input, axis)) continue;
    shape.at(axis) = dimension(input, axis, {0, example.shape.at(axis), shape::infinity});
  }
  return graph_.add_input(name, {example.type, shape});
}

Value InputMaker::from_examples(const Declaration& input, const std::vector<Example>& examples) {
  if (examples.empty() && input.is_optional) return {};
  if (!input.is_sequence) {
    expect_argument(examples.size() == 1, input, "it takes one tensor, not {}", examples.size());
    return from_example(input, input.name, examples.front());
  }
  ir::Edges items;
  for (const Example& example : examples) {
    items.push_back(from_example(input, fmt::format("{}[{}]", input.name, items.size()), example));
  }
  return ops::Sequence(graph_, items.empty() ? type_of(input) : items.front()->type, items);
}

Value InputMaker::make(const Declaration& input) {
  if (options_.examples.contains(input.name)) return from_examples(input, options_.examples.at(input.name));
  if (input.is_sequence) {
    fail(ErrorCode::unsupported, "input \"{}\" is a sequence, which only a Module takes", input.name);
  }
  const DataType type = type_of(input);
  const auto range = options_.shapes.find(input.name);
  return graph_.add_input(
      input.name,
      {type, range == options_.shapes.end() ? declared_shape(input) : ranged_shape(input, range->second)});
}

}  // namespace stoker::onnx
