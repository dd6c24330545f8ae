#pragma once

// A call to a `Module`, and its division into a form, which decides a graph's structure, and leaves, which a
// graph can take as inputs.

#include <stoker/value.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::compile {

struct Call {
  /// The class of the object whose method it is, or empty for the model itself.
  std::string_view class_name;
  std::string_view method = "forward";
  /// In the order of their names, once the call is bound.
  NamedValues arguments;
  /// That object's attributes, or those of the model's that earlier calls have changed, by path.
  NamedValues state;
  /// What the run gave for each `Program` so far that was a question. They hold no tensors.
  Values answers;
  /// Whether each number in the result must be an output of the graph, even if it is known.
  bool wants_tensors = false;
  /// False once a run has failed in a `Program` that has guesses.
  bool may_guess = true;
};

/// Adds arguments that are given by position. Too many are an error.
void add_positional(Call& call, std::span<const std::string> names, std::span<const Value> positional);
/// Sorts the arguments. A name that comes twice is an error.
void sort_arguments(Call& call);

/// A tensor, an int or a double in a call.
struct Leaf {
  /// Its path, such as "x", "sizes[0]", "batch[image]" or "self.count". A graph's input has this name.
  std::string name;
  Value value;
  /// The axes of `input_shape` that the graph should leave symbolic.
  std::vector<int> varying_axes;
  /// For a double: the graph should take it as an input.
  bool varies = false;
  /// For a tensor: it will be cast to the model's own type.
  bool is_converted = false;
};

bool is_leaf(const Value& value);

/// What an engine takes for a leaf. A double is an fp64 scalar. An int n is an empty uint8 tensor of the
/// shape [0, max(n, 0), max(-n, 0)], so that it sets symbols as a size does, and no run waits to read it.
Tensor input_for(const Value& leaf);
Shape input_shape(const Value& leaf);

struct FlatCall {
  /// Equal for calls that differ only in their leaves' values and dimensions.
  std::string form;
  /// Depth first: those of the arguments, and then those of the state. They point into the call.
  std::vector<const Value*> leaves;
  std::size_t argument_leaves = 0;
  /// The state is an object's, which the caller holds, and so goes where arguments and results do.
  bool has_callers_state = false;
};

FlatCall flatten(const Call& call);
/// The same leaves, with names that differ from each other.
std::vector<Leaf> named_leaves(const Call& call);

/// "[0]" for an item, "[key]" for an entry.
std::string subscript_text(const Value& key);

}  // namespace stoker::compile
