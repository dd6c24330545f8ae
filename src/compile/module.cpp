#include <stoker/module.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "compile/build.h"
#include "compile/model.h"
#include "compile/specializations.h"
#include "runtime/messages.h"

namespace stoker {
namespace {

using compile::Call;
using Outcome = compile::Specializations::Outcome;

Bytes read_rest(Reader& reader) {
  constexpr std::size_t piece = 1 << 20;
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  bytes->reserve(reader.size().value_or(0) + piece);
  for (std::size_t count = piece; count == piece;) {
    bytes->resize(bytes->size() + piece);
    count = reader.read(std::span(*bytes).last(piece));
    bytes->resize(bytes->size() - piece + count);
  }
  return {bytes, *bytes};
}

BuildOptions module_options(BuildOptions options) {
  if (!options.shapes.empty() || !options.gpu.empty()) {
    fail(ErrorCode::invalid_argument,
         "a module takes its shapes from each call and runs here: `shapes` and `gpu` are for `build`");
  }
  options.tune = options.tune.value_or(false);
  return compile::settle(std::move(options));
}

Value result_of(const Outcome& outcome) {
  return make_value(outcome.source->program().result, outcome.outputs);
}

NamedValues changed(NamedValues state, const Outcome& outcome) {
  for (const auto& [path, recipe] : outcome.source->program().changes) {
    auto found = std::ranges::find(state, path, &NamedValues::value_type::first);
    if (found == state.end()) found = state.emplace(found, path, Value());
    found->second = make_value(recipe, outcome.outputs);
  }
  return state;
}

}  // namespace

class Module::State {
 public:
  State(std::unique_ptr<compile::Model> opened, const BuildOptions& wanted)
      : model(std::move(opened)),
        options(module_options(wanted)),
        input_names(model->input_names()),
        specializations(*model, options) {}

  /// Calls run side by side until one changes an attribute, and from then on take turns.
  Outcome call_model(Call call, std::span<const Value> positional, Stream stream) {
    bind(call, positional);
    if (!has_state_) {
      if (std::optional<Outcome> outcome = run(call, false, stream)) return *std::move(outcome);
      has_state_ = true;
    }
    const std::lock_guard lock(state_mutex_);
    call.state = state_;
    Outcome outcome = run(call, true, stream).value();
    state_ = changed(std::move(call.state), outcome);
    return outcome;
  }

  void bind(Call& call, std::span<const Value> positional) const {
    model->bind(call, positional);
    sort_arguments(call);
  }

  std::optional<Outcome> run(Call& call, bool may_change_state, Stream stream) {
    for (call.answers.clear();;) {
      try {
        std::optional<Outcome> outcome = specializations.run(call, may_change_state, stream);
        if (!outcome || !outcome->source->program().is_question) return outcome;
        call.answers.push_back(result_of(*outcome));
      } catch (const compile::WrongGuess&) {
        call.may_guess = false;
      }
    }
  }

  const std::unique_ptr<const compile::Model> model;
  const BuildOptions options;
  const std::vector<std::string> input_names;
  compile::Specializations specializations;

 private:
  std::atomic<bool> has_state_ = false;
  std::mutex state_mutex_;
  NamedValues state_;
};

Module Module::load(const std::filesystem::path& path, const BuildOptions& options) {
  return runtime::reporting_memory(
      [&] { return Module(std::make_shared<State>(compile::open_model(path), options)); });
}

Module Module::load(std::span<const std::byte> bytes, const BuildOptions& options) {
  return runtime::reporting_memory(
      [&] { return Module(std::make_shared<State>(compile::open_model(Bytes::copy_of(bytes)), options)); });
}

Module Module::load(Reader& reader, const BuildOptions& options) {
  return runtime::reporting_memory(
      [&] { return Module(std::make_shared<State>(compile::open_model(read_rest(reader)), options)); });
}

Module::State& Module::state() const { return *runtime::require_state(state_, "module"); }

NamedTensors Module::run(const NamedTensors& inputs, Stream stream) const {
  return run_values({inputs.begin(), inputs.end()}, stream);
}

NamedTensors Module::run_values(NamedValues inputs, Stream stream) const {
  Outcome outcome = state().call_model({.arguments = std::move(inputs), .wants_tensors = true}, {}, stream);
  outcome.outputs.resize(outcome.outputs.size() - outcome.source->program().state_outputs);
  return std::move(outcome.outputs);
}

Tensor Module::forward(const std::vector<Tensor>& inputs, Stream stream) const {
  const Value result = call("forward", {inputs.begin(), inputs.end()}, {}, stream);
  if (!result.is_tensor()) {
    fail(ErrorCode::invalid_argument,
         "the result's kind is {}, not tensor: get it with call(\"forward\", ...)", to_string(result.kind()));
  }
  return result.as_tensor();
}

Value Module::call(std::string_view method, const Values& arguments, NamedValues keywords,
                   Stream stream) const {
  return result_of(
      state().call_model({.method = method, .arguments = std::move(keywords)}, arguments, stream));
}

Value Module::call_on(Value& object, std::string_view method, const Values& arguments, NamedValues keywords,
                      Stream stream) const {
  if (object.class_name().empty()) fail(ErrorCode::invalid_argument, "the object's class has no name");
  Call call{object.class_name(), method, std::move(keywords), object.attributes()};
  state().bind(call, arguments);
  const Outcome outcome = state().run(call, true, stream).value();
  object = Value::object(object.class_name(), changed(std::move(call.state), outcome));
  return result_of(outcome);
}

std::vector<std::string> Module::method_names() const { return state().model->method_names(); }

const std::vector<std::string>& Module::input_names() const { return state().input_names; }

Device Module::device() const { return state().options.device.value_or(cpu()); }

int Module::build_count() const { return state().specializations.build_count(); }

}  // namespace stoker
