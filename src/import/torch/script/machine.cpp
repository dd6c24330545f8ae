#include "import/torch/script/machine.h"

#include <algorithm>

#include "base/hash.h"
#include "import/torch/script/text.h"
#include "ops/known.h"

namespace stoker::torch::script {
namespace {

constexpr std::int64_t most_steps = 10'000'000;
constexpr std::int64_t steps_per_node = 20;
constexpr std::int64_t steps_per_value = 3;
constexpr int deepest_nesting = 500;
constexpr std::size_t most_answers = 256;

bool is_input_size(const Graph& graph, const shape::Symbol& symbol) {
  return std::ranges::any_of(graph.inputs(), [&](const ir::Port& input) {
    return std::ranges::any_of(
        input.edge->shape, [&](const Dim& size) { return size.symbol() && size.symbol()->id == symbol.id; });
  });
}

}  // namespace

void raise(std::string_view type, std::string_view message) {
  throw FinishedError(ErrorCode::run_failed, fmt::format("{}{}{}", type, type.empty() ? "" : ": ", message));
}

Machine::~Machine() {
  for (const auto& [identity, value] : kept_) set_parts(value, {});
}

void Machine::spend(std::int64_t steps) {
  steps_ += std::min(steps, most_steps + 1);
  if (steps_ > most_steps)
    fail(ErrorCode::unsupported, "the model's code has not ended after {} steps", most_steps);
}

void Machine::spend_on(const Value& value, std::int64_t copies) {
  const auto* text = value.as<std::string>();
  spend(steps_per_value * std::min(copies, most_steps + 1) *
        (1 + static_cast<std::int64_t>(text != nullptr ? text->size() / sizeof(Value) : 0)));
  if (!value.is<Tuple>()) return;
  const Nesting level = nest();
  for (const Value& item : *value.items()) spend_on(item, copies);
}

Nesting Machine::nest() { return {depth_, deepest_nesting}; }

Value Machine::keep(Value value) {
  if (!has_parts(value) || value.is<Tuple, ComplexTensor>() ||
      !kept_.try_emplace(identity_of(value).get(), value).second)
    return value;
  for (const Value& part : parts_of(value)) spend_on(part);
  return value;
}

Value Machine::apply(std::string_view name, const Arguments& arguments) {
  const auto before = std::ssize(tracer.graph().nodes());
  Value result = call_operator(tracer, name, arguments);
  const auto added = std::ssize(tracer.graph().nodes()) - before;
  spend(1 + steps_per_node * added);
  if (!result.is_number() || result.is<Scalar>()) work += added;
  return keep(std::move(result));
}

bool Machine::is_known(const Value& number) {
  return !number.is<Scalar>() && (!number.is<Dim>() || number.as<Dim>()->is_constant());
}

std::optional<Dim> Machine::from_inputs(const Value& number) {
  if (!number.is_number() || type_of_number(number) == DataType::fp64) return std::nullopt;
  const std::optional<Dims> known = ops::known_sizes(tracer.edge_of(number));
  const auto is_other = [&](const shape::Symbol& symbol) { return !is_input_size(tracer.root(), symbol); };
  return known && !any_symbol(known->front(), is_other) ? std::optional(known->front()) : std::nullopt;
}

Value Machine::settle_number(const Value& number, std::uint64_t part) {
  if (const std::optional<Dim> size = from_inputs(number)) {
    if (!size->is_constant()) ops::assume(tracer.root(), equal(*size, size->hint()));
    return type_of_number(number) == DataType::boolean ? Value(size->hint() != 0) : Value(size->hint());
  }
  if (!may_ask())
    fail(ErrorCode::unsupported,
         "a value that depends on data decides the graph's structure, so it takes a Module");
  const auto key = static_cast<std::int64_t>(hash_combine(position, part));
  if (const auto found = means.answers->find(key); found != means.answers->end()) return found->second;
  if (means.answers->size() >= most_answers)
    fail(ErrorCode::unsupported, "over {} values that depend on data decide the graph's structure",
         most_answers);
  throw Question{number, key};
}

Value Machine::settle_parts(const Value& value, std::uint64_t part, bool has_numbers) {
  spend(1);
  const Nesting level = nest();
  aliases.check(value);
  if (const auto* pending = object_as<PendingText>(value))
    return join_pieces(*settle(Tuple{pending->pieces}, part).items());
  if (has_numbers && !is_known(value)) return settle_number(value, part);
  if (!has_parts(value)) return value;
  Values parts = parts_of(value);
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = settle_parts(parts[i], hash_combine(part, i + 1), has_numbers);
  return keep(with_parts(value, std::move(parts)));
}

Value Machine::settle(const Value& value, std::uint64_t part) { return settle_parts(value, part, true); }

Value Machine::settle_text(const Value& value, std::uint64_t part) {
  return settle_parts(value, part, false);
}

std::int64_t Machine::integer(const Value& number, std::uint64_t part) {
  const Value known = number.is_number() ? settle(number, part) : number;
  if (const auto* flag = known.as<bool>()) return *flag ? 1 : 0;
  expect(known.is<Dim>(), "an int is needed, not {}", number.type_name());
  return known.as<Dim>()->value();
}

std::optional<bool> Machine::guess(const Value& condition) {
  if (!means.may_guess || is_in_region() || from_inputs(condition)) return std::nullopt;
  const std::optional<Dims> known = ops::known_sizes(tracer.edge_of(condition));
  if (!known) return std::nullopt;
  const bool holds = known->front().hint() != 0;
  require(tracer.root(), holds ? known->front() : 1 - known->front(),
          "a size that depends on data has led to a branch that only a Module can take");
  means.has_guessed = true;
  return holds;
}

bool Machine::decide(const Value& condition) { return integer(condition) != 0; }

}  // namespace stoker::torch::script
