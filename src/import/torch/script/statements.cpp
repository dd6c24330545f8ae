// The interpreter's functions and statements.

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "import/torch/script/builtins.h"
#include "import/torch/script/interpreter.h"

namespace stoker::torch::script {
namespace {

// A loop that the host can count is unrolled, unless it is long in both of these ways.
constexpr std::int64_t long_loop_iterations = 32;
constexpr std::int64_t long_loop_nodes = 2000;

// The first iterations often give a value its kind or rank, after which the rest can be a Loop.
constexpr int most_loop_attempts = 3;

constexpr std::int64_t steps_per_failure = 1000;

/// Gives a variable its value back, however the scope ends.
template <class Type>
struct Restoring {
  explicit Restoring(Type& variable) : variable(variable), value(variable) {}
  ~Restoring() { variable = std::move(value); }
  Restoring(const Restoring&) = delete;
  Restoring& operator=(const Restoring&) = delete;

  Type& variable;
  Type value;
};

bool is_long(const Dim& count, std::int64_t done, std::int64_t nodes) {
  if (done == 0) return false;
  const std::int64_t expected = count == shape::infinity ? done : count.hint();
  return expected > long_loop_iterations && nodes > 0 && expected > long_loop_nodes * done / nodes;
}

Value is_below(Tracer& tracer, std::int64_t index, const Dim& count) {
  if (count.is_constant()) return index < count.value();
  return tracer.number(dim_values(tracer.graph(), {DataType::boolean, {}}, {less(index, count)}));
}

}  // namespace

// ---- Functions

void Interpreter::Frame::forget_variables_of(const Statement& compound) const {
  std::fill(slots.items->begin() + compound.first_slot, slots.items->begin() + compound.end_slot,
            unassigned());
}

Values Interpreter::arrange(const Function& function, Arguments arguments) {
  const std::vector<Parameter>& parameters = function.parameters;
  Values values = std::move(arguments.positional);
  expect(values.size() <= parameters.size(), "{} is given too many arguments", function.name);
  values.resize(parameters.size(), unassigned());
  for (auto& [keyword, value] : arguments.keywords) {
    const auto found = std::ranges::find(parameters, keyword, &Parameter::name);
    expect(found != parameters.end(), "{} has no parameter {}", function.name, keyword);
    values[found - parameters.begin()] = std::move(value);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_unassigned(values[i])) continue;
    expect(parameters[i].default_value.has_value(), "{} lacks its argument {}", function.name,
           parameters[i].name);
    values[i] = evaluate_constant(*parameters[i].default_value);
  }
  return values;
}

Value Interpreter::call(const Function& function, Arguments arguments) {
  const Nesting level = machine_.nest();
  machine_.spend(function.slot_count);
  const Restoring origin(machine_.tracer.graph().origin);
  const auto path =
      paths.find(arguments.positional.empty() ? nullptr : object_as<Instance>(arguments.positional.front()));
  if (path != paths.end()) origin.variable = path->second;
  Frame frame{.source = function.source, .position = machine_.position};
  *frame.slots.items = arrange(function, std::move(arguments));
  frame.slots.items->resize(function.slot_count, unassigned());
  execute(function.body, frame);
  return frame[function.result_slot];
}

Value Interpreter::call_method(const Value& object, std::string_view name, Arguments arguments) {
  if (object_as<Unknown>(object) != nullptr) return object;
  const Class* owner =
      object_as<Instance>(object) != nullptr ? file_.find_class(object.type_name()) : nullptr;
  const Function* method = owner != nullptr ? owner->find_method(name) : nullptr;
  if (method == nullptr)
    fail(ErrorCode::unsupported, "the file has no code for {}.{}", object.type_name(), name);
  arguments.positional.insert(arguments.positional.begin(), object);
  return call(*method, std::move(arguments));
}

void Interpreter::report_missing_operators() const {
  if (missing_.empty()) return;
  std::string text = "the model calls operators that are not supported:";
  for (const auto& [name, line] : missing_) text += fmt::format("\n  {} at {}", name, line);
  throw FinishedError(ErrorCode::unsupported, text);
}

// ---- Statements

void Interpreter::execute(const Block& block, Frame& frame) {
  const Nesting level = machine_.nest();
  for (const Statement& statement : block) execute(statement, frame);
}

void Interpreter::execute(const Statement& statement, Frame& frame) {
  machine_.spend(1);
  try {
    dispatch(statement, frame);
  } catch (const Error& error) {
    if (!missing_.empty()) {
      machine_.spend(steps_per_failure);
      if (statement.target) assign(*statement.target, make_object<Unknown>(), frame);
      return;
    }
    if (dynamic_cast<const FinishedError*>(&error) != nullptr) throw;
    const std::string& origin = machine_.tracer.graph().origin;
    throw FinishedError(error.code(),
                        fmt::format("{}{}: {}", origin.empty() ? "" : fmt::format("module \"{}\": ", origin),
                                    frame.source->location(statement.offset), error.what()));
  }
}

void Interpreter::dispatch(const Statement& statement, Frame& frame) {
  switch (statement.kind) {
    case Statement::Kind::assignment: {
      const Value value = evaluate(statement.value, frame);
      if (statement.target) assign(*statement.target, value, frame);
      return;
    }
    case Statement::Kind::if_else: return if_else(statement, frame);
    case Statement::Kind::for_range:
    case Statement::Kind::while_loop: return loop(statement, frame);
    case Statement::Kind::with: return with(statement, frame);
  }
}

void Interpreter::assign(const Expression& target, const Value& value, Frame& frame) {
  if (target.kind == Expression::Kind::variable) {
    frame[target.slot] = value;
  } else if (target.kind == Expression::Kind::attribute) {
    const Value object = evaluate(target.operands.front(), frame);
    expect(object_as<Instance>(object) != nullptr, "{} has no attributes", object.type_name());
    machine_.aliases.note_write(machine_.keep(object));
    object_as<Instance>(object)->set(target.name, value);
  } else {
    mark_position(&target, frame);
    const std::size_t count = target.operands.size();
    const Values items =
        object_as<Unknown>(value) != nullptr ? Values(count, value) : Operands(machine_, {value}).items();
    if (items.size() != count)
      raise("ValueError", fmt::format("expected {} values to unpack, not {}", count, items.size()));
    for (std::size_t i = 0; i < count; ++i) assign(target.operands[i], items[i], frame);
  }
}

void Interpreter::with(const Statement& statement, Frame& frame) {
  const Value manager = evaluate(statement.value, frame);
  mark_position(&statement.body, frame);
  const Value entered = call_method(manager, "__enter__", {});
  if (statement.target) assign(*statement.target, entered, frame);
  execute(statement.body, frame);
  mark_position(&statement.otherwise, frame);
  call_method(manager, "__exit__", {Values(3)});
}

// ---- Control flow

std::exception_ptr Interpreter::attempt(const Statement& statement, Frame& frame,
                                        const std::function<void(const Site&)>& emit) {
  // What an earlier iteration left in its variables must not become its results.
  frame.forget_variables_of(statement);
  try {
    if (host_decided_.contains(&statement))
      fail(ErrorCode::unsupported,
           "it chooses a tensor or a list that is later changed in place, so it takes a Module");
    emit({&statement, {frame.slots, Tuple{constants}}});
    return nullptr;
  } catch (const Error&) {
    machine_.spend(steps_per_failure);
    return std::current_exception();
  }
}

bool Interpreter::decide(const Value& condition, const std::exception_ptr& failure) {
  if (failure && !machine_.can_settle(condition)) std::rethrow_exception(failure);
  return machine_.decide(condition);
}

void Interpreter::if_else(const Statement& statement, Frame& frame) {
  const Value condition = evaluate(statement.value, frame);
  const Action if_true = [&] { execute(statement.body, frame); };
  const Action if_false = [&] { execute(statement.otherwise, frame); };
  if (object_as<Unknown>(condition) != nullptr || (!missing_.empty() && !Machine::is_known(condition))) {
    if_true();
    return if_false();
  }
  std::optional<bool> side;
  std::exception_ptr failure;
  if (!Machine::is_known(condition)) {
    failure = attempt(statement, frame, [&](const Site& site) {
      side = emit_branch(machine_, site, condition, if_true, if_false);
    });
    if (!failure && !side) return;
    if (failure) side = machine_.guess(condition);
  }
  mark_position(&statement, frame);
  (side ? *side : decide(condition, failure)) ? if_true() : if_false();
}

void Interpreter::iterate(const Statement& statement, const Dim& index, Frame& frame) {
  if (statement.target) assign(*statement.target, index, frame);
  execute(statement.body, frame);
  frame.forget_variables_of(statement);
}

void Interpreter::loop(const Statement& statement, Frame& frame) {
  const bool is_counted = statement.kind == Statement::Kind::for_range;
  const auto condition = [&] { return is_counted ? Value(true) : evaluate(statement.value, frame); };
  const Value start = evaluate(statement.value, frame);
  if (object_as<Unknown>(start) != nullptr) return iterate(statement, 0, frame);
  const Dim count = is_counted ? machine_.tracer.dim_of(start) : shape::infinity;
  const Restoring outer(frame.position);
  const std::int64_t work_before = machine_.work;
  std::exception_ptr failure;
  for (std::int64_t done = 0, attempts = 0;; ++done) {
    frame.position = hash_combine(outer.value, done + 1);
    const Value goes_on = is_counted ? is_below(machine_.tracer, done, count) : condition();
    if (are_identical(goes_on, false)) break;
    const std::int64_t nodes = machine_.work - work_before;
    if (attempts < most_loop_attempts &&
        (!Machine::is_known(goes_on) || !count.is_constant() || is_long(count, done, nodes))) {
      ++attempts;
      failure = attempt(statement, frame, [&](const Site& site) {
        emit_loop(machine_, site, is_counted ? count - done : count, condition,
                  [&](const Dim& index) { iterate(statement, done + index, frame); });
      });
      if (!failure) break;
    }
    mark_position(&statement, frame);
    if (!decide(goes_on, failure)) break;
    iterate(statement, done, frame);
  }
}

}  // namespace stoker::torch::script
