#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "import/torch/aten.h"
#include "import/torch/script/aliases.h"
#include "import/torch/script/nesting.h"

namespace stoker::torch::script {

/// An error that needs nothing added about where it happened.
class FinishedError : public Error {
 public:
  using Error::Error;
};

/// Python's `raise`.
[[noreturn]] void raise(std::string_view type, std::string_view message);

/// Thrown to end the graph here: its run gives `number`, and the evaluation starts again with that answer.
struct Question {
  Value number;
  /// It names the place in the execution, so it holds whichever sizes are symbolic.
  std::int64_t key;
};

using Answers = std::map<std::int64_t, Value>;

/// How an evaluation may learn a number that depends on data.
struct Means {
  /// Without them it asks no questions.
  const Answers* answers = nullptr;
  /// Whether a condition on sizes may be taken to go as it does for typical ones, with a check.
  bool may_guess = true;
  bool has_guessed = false;
};

/// What every part of one evaluation shares: its bounds, its memory, and its ways to learn a number.
class Machine {
 public:
  Machine(Tracer& tracer, Means& means) : tracer(tracer), means(means) {}
  /// Empties the lists, dicts and instances that it has kept.
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // ---- Bounds

  /// A step is some tens of nanoseconds, or of bytes.
  void spend(std::int64_t steps);
  /// For making one copy of a value.
  void spend_on(const Value& value, std::int64_t copies = 1);
  Nesting nest();
  /// Takes each new list, dict and instance, so that neither a cycle leaks nor a long chain overflows the
  /// stack.
  Value keep(Value value);

  // ---- Operators

  Value apply(std::string_view name, const Arguments& arguments);
  Value apply(std::string_view name, std::initializer_list<Value> operands) {
    return apply(name, Arguments{operands});
  }

  // ---- Numbers that the evaluation cannot go on without

  bool is_in_region() const { return &tracer.graph() != &tracer.root(); }
  bool may_ask() const { return means.answers != nullptr && !is_in_region(); }
  /// An int or a bool as an expression, if the sizes of the graph's inputs determine it.
  std::optional<Dim> from_inputs(const Value& number);
  bool can_settle(const Value& number) { return is_known(number) || may_ask() || from_inputs(number); }
  /// A copy whose numbers and strings are constants. One that follows from the inputs' sizes is assumed to be
  /// as it is now, and any other is a `Question`. `part` tells apart the values that one position settles.
  Value settle(const Value& value, std::uint64_t part = 0);
  /// The same for its strings alone.
  Value settle_text(const Value& value, std::uint64_t part = 0);
  std::int64_t integer(const Value& number, std::uint64_t part = 0);
  bool decide(const Value& condition);
  /// For a condition on sizes that depend on data, such as whether anything was detected.
  std::optional<bool> guess(const Value& condition);

  /// False for a number that only the run knows.
  static bool is_known(const Value& number);

  Tracer& tracer;
  Means& means;
  Aliases aliases;
  /// How many nodes the operators have added for the run to compute.
  std::int64_t work = 0;
  /// A hash of the calls and iterations that led to what is being evaluated.
  std::uint64_t position = 0;

 private:
  Value settle_parts(const Value& value, std::uint64_t part, bool has_numbers);
  Value settle_number(const Value& number, std::uint64_t part);

  std::int64_t steps_ = 0;
  int depth_ = 0;
  std::unordered_map<const void*, Value> kept_;
};

}  // namespace stoker::torch::script
