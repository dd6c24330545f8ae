#include <algorithm>
#include <array>

#include "import/onnx/operators.h"
#include "ops/known.h"

namespace stoker::onnx {
namespace {

using ops::Sequence;

Dim position(Call& in, int index, const Dim& otherwise) {
  return in.optional_input(index) ? ops::size_from(in.input(index)) : otherwise;
}

Values empty(Call& in) { return {Sequence(in.graph(), in.type("dtype", DataType::fp32))}; }
Values construct(Call& in) { return {Sequence(in.graph(), in.input(0)->type, in.inputs())}; }
Values insert(Call& in) {
  return {in.sequence(0).insert(position(in, 2, in.sequence(0).length()), in.input(1))};
}
Values erase(Call& in) { return {in.sequence(0).erase(position(in, 1, -1))}; }
Edge at(Call& in) { return in.sequence(0).at(ops::size_from(in.input(1))); }
Edge length(Call& in) { return dim_value(in.graph(), in.sequence(0).length()); }

Edge concatenate(Call& in) {
  const int axis = static_cast<int>(std::clamp<std::int64_t>(in.integer("axis"), -1024, 1024));
  return in.flag("new_axis") ? in.sequence(0).stack(axis) : in.sequence(0).concatenate(axis);
}

Values split(Call& in) {
  const Edge lengths = in.optional_input(1);
  return {Sequence::split(in.input(0), in.axis(in.input(0)->rank(), 0),
                          lengths ? lengths : dim_value(in.graph(), 1),
                          !lengths && !in.flag("keepdims", true))};
}

// An optional is what it holds, or nothing.

bool is_filled(Call& in) { return !std::holds_alternative<std::monostate>(in.value(0)); }

Values optional(Call& in) { return {in.value(0)}; }
Edge has_element(Call& in) { return integer(in.graph(), DataType::boolean, is_filled(in) ? 1 : 0); }

Values get_element(Call& in) {
  expect(is_filled(in), "the optional is empty");
  return {in.value(0)};
}

constexpr auto table = std::to_array<Operator>({
    {"ConcatFromSequence", 11, concatenate},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, get_element},
    {"OptionalHasElement", 15, has_element},
    {"SequenceAt", 11, at, "A position that only the run knows needs tensors of one rank."},
    {"SequenceConstruct", 11, construct},
    {"SequenceEmpty", 11, empty},
    {"SequenceErase", 11, erase},
    {"SequenceInsert", 11, insert},
    {"SequenceLength", 11, length},
    {"SplitToSequence", 11, split},
});

}  // namespace

Table sequence_operators() { return table; }

}  // namespace stoker::onnx
