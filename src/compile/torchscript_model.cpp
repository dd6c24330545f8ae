// TorchScript files as a `Model`.

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "compile/held_state.h"
#include "compile/model.h"
#include "compile/same_graph.h"
#include "compile/torch_values.h"
#include "compile/torchscript_signature.h"

namespace stoker::compile {
namespace {

namespace script = torch::script;

script::NamedValues convert(const NamedValues& values, TorchInputs& inputs) {
  script::NamedValues converted;
  for (const auto& [name, value] : values) converted.emplace_back(name, inputs.convert(value));
  return converted;
}

script::Evaluation::Revise replacing(const script::NamedValues& state) {
  return [&state](const std::string& path, const torch::Value& stored) {
    const auto found = std::ranges::find(state, path, &script::NamedValues::value_type::first);
    return found == state.end() ? stored : found->second;
  };
}

NamedValues known_changes(const Program& program) {
  NamedValues changes;
  for (const auto& [path, recipe] : program.changes) changes.emplace_back(path, make_value(recipe, {}));
  return changes;
}

// An answer is a question's key and its number.
script::Answers answers_of(const Call& call) {
  script::Answers answers;
  for (const Value& answer : call.answers) answers.emplace(answer[0].as_int(), to_torch_constant(answer[1]));
  return answers;
}

/// Gives `evaluate` a new tracer until it asks for no restart.
template <class Evaluate>
Program with_restarts(Evaluate evaluate) {
  constexpr int most_restarts = 32;
  script::HostDecided host_decided;
  for (int restarts = 0; restarts <= most_restarts; ++restarts) {
    const auto graph = std::make_shared<ir::Graph>();
    torch::Tracer tracer(*graph);
    try {
      Program program = evaluate(tracer, host_decided);
      program.graph = graph;
      return program;
    } catch (const script::Restart& restart) {
      host_decided.insert(restart.site);
    }
  }
  fail(ErrorCode::unsupported, "over {} branches choose a tensor that is later changed in place",
       most_restarts);
}

class TorchScriptModel final : public Model {
 public:
  TorchScriptModel(const torch::Archive& archive, const std::filesystem::path& path)
      : Model(path),
        file_(archive),
        prefix_(path.empty() ? "" : path.string() + ": "),
        class_(*file_.find_class(file_.class_name())) {}

  std::vector<std::string> method_names() const override { return names_of(class_); }

  std::vector<std::string> input_names() const override {
    std::vector<std::string> names;
    if (const script::Function* forward = class_.find_method("forward")) {
      for (const script::Parameter& parameter : parameters_of(*forward)) names.push_back(parameter.name);
    }
    return names;
  }

  std::shared_ptr<ir::Graph> import(const ParseOptions& options) const override {
    if (!options.inputs.empty() || !options.outputs.empty())
      fail(ErrorCode::unsupported, "a TorchScript file has no inner names to take as inputs or outputs");
    expect_unchanged();
    return naming_file([&] { return program_for_plan(options); }).graph;
  }

  void bind(Call& call, std::span<const Value> positional) const override {
    // The code of another class may have yet to be read.
    if (!call.class_name.empty()) expect_unchanged();
    bind_arguments(method_of(call), positional, call);
  }

  Program specialize(const Call& call, std::span<const Leaf> leaves) const override {
    expect_unchanged();
    return naming_file([&] {
      const script::Answers answers = answers_of(call);
      script::Means means{&answers, call.may_guess};
      try {
        return program_for_call(call, leaves, means);
      } catch (const Error&) {
        if (!means.has_guessed) throw;
        means = {&answers, false};
        return program_for_call(call, leaves, means);
      }
    });
  }

 private:
  static std::vector<std::string> names_of(const script::Class& code) {
    std::vector<std::string> names;
    for (const script::Function& method : code.methods) names.push_back(method.name);
    return names;
  }

  const script::Function& method_of(const Call& call) const {
    const script::Class* code = call.class_name.empty() ? &class_ : file_.find_class(call.class_name);
    if (code == nullptr) fail(ErrorCode::invalid_argument, "the model has no class {}", call.class_name);
    if (const script::Function* method = code->find_method(call.method)) return *method;
    fail(ErrorCode::invalid_argument, "{} has no method \"{}\", only \"{}\"",
         call.class_name.empty() ? "the model" : call.class_name, call.method,
         fmt::join(names_of(*code), "\", \""));
  }

  Program program_for_call(const Call& call, std::span<const Leaf> leaves, script::Means& means) const {
    Program program = with_restarts([&](torch::Tracer& tracer, const script::HostDecided& host_decided) {
      TorchInputs inputs(tracer, leaves, file_.float_type());
      const script::NamedValues arguments = convert(call.arguments, inputs);
      const script::NamedValues state = convert(call.state, inputs);
      script::Evaluation evaluation(file_, tracer, means, host_decided);
      try {
        return program_of(tracer,
                          call.class_name.empty()
                              ? evaluation.call_module(call.method, arguments, replacing(state))
                              : evaluation.call_object(call.class_name, state, call.method, arguments),
                          call.wants_tensors);
      } catch (const script::Question& question) {
        const torch::Tuple answer{{question.key, question.number}};
        return Program{.result = add_outputs(tracer, answer, "question", false), .is_question = true};
      }
    });
    program.has_guesses = means.has_guessed;
    return program;
  }

  script::NamedValues declare(const ParseOptions& options, torch::Tracer& tracer) const {
    return declare_arguments(method_of({}), options, file_.traced_inputs(), file_.float_type(),
                             tracer.root());
  }

  /// `state` holds no tensor.
  Program program_from_state(const ParseOptions& options, const NamedValues& state) const {
    const std::vector<Leaf> leaves = named_leaves({.state = state});
    return with_restarts([&](torch::Tracer& tracer, const script::HostDecided& host_decided) {
      TorchInputs inputs(tracer, leaves);
      const script::NamedValues constants = convert(state, inputs);
      script::Means means;
      script::Evaluation evaluation(file_, tracer, means, host_decided);
      return program_of(
          tracer, evaluation.call_module("forward", declare(options, tracer), replacing(constants)), true);
    });
  }

  /// Its `changes` are those of attributes that are not held, and then its graph is of no use.
  Program program_holding(const ParseOptions& options, const std::set<std::string>& held) const {
    return with_restarts([&](torch::Tracer& tracer, const script::HostDecided& host_decided) {
      HeldState state(tracer);
      script::Means means;
      script::Evaluation evaluation(file_, tracer, means, host_decided);
      auto [result, changes] = evaluation.call_module(
          "forward", declare(options, tracer), [&](const std::string& path, const torch::Value& stored) {
            return held.contains(path) ? state.hold(path, stored) : stored;
          });
      Program program{.result = add_outputs(tracer, result, "output", true)};
      for (const auto& [path, value] : changes) {
        if (held.contains(path)) state.update(path, value);
        if (!held.contains(path)) program.changes.emplace_back(path, Recipe());
      }
      state.finish();
      return program;
    });
  }

  // Models often keep what the first call works out from the shapes, which is no state at all.
  bool only_fills_caches(const Program& first, const ParseOptions& options) const {
    if (first.state_outputs > 0) return false;
    const NamedValues state = known_changes(first);
    const Program second = program_from_state(options, state);
    const auto is_kept = [&](const auto& change) { return std::ranges::contains(state, change); };
    return second.state_outputs == 0 && std::ranges::all_of(known_changes(second), is_kept) &&
           are_same(*first.graph, *second.graph);
  }

  Program program_for_plan(const ParseOptions& options) const {
    Program program = program_from_state(options, {});
    if (program.changes.empty() || only_fills_caches(program, options)) return program;
    // Once some attributes vary, the code may reach changes of others.
    for (std::set<std::string> held; !program.changes.empty(); program = program_holding(options, held)) {
      for (const auto& change : program.changes) held.insert(change.first);
    }
    return program;
  }

  // What the model itself raises is left as it is.
  Program naming_file(const std::function<Program()>& work) const {
    try {
      return work();
    } catch (const Error& error) {
      fail(error.code(), "{}{}", error.code() == ErrorCode::run_failed ? "" : prefix_, error.what());
    }
  }

  script::File file_;
  std::string prefix_;
  const script::Class& class_;
};

}  // namespace

std::unique_ptr<Model> open_torchscript_model(const torch::Archive& archive,
                                              const std::filesystem::path& file) {
  return std::make_unique<TorchScriptModel>(archive, file);
}

}  // namespace stoker::compile
