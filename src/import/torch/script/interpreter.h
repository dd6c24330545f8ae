#pragma once

#include <exception>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "import/torch/script/file.h"
#include "import/torch/script/regions.h"

namespace stoker::torch::script {

/// Statements that the host must decide, since an If or a Loop would be wrong for them.
using HostDecided = std::set<const Statement*>;

/// Runs TorchScript on what is known, and adds nodes to the tracer's graph for the rest.
class Interpreter {
 public:
  Interpreter(const File& file, Machine& machine, const HostDecided& host_decided)
      : file_(file), machine_(machine), host_decided_(host_decided) {}

  /// One value for each parameter.
  Values arrange(const Function& function, Arguments arguments);
  Value call(const Function& function, Arguments arguments);
  Value call_method(const Value& object, std::string_view name, Arguments arguments);
  /// For an expression that has no variables.
  Value evaluate_constant(const Expression& expression);
  Value enumerator(const std::string& class_name, const std::string& name);

  /// Fails with a list of the operators that it has met and lacks, if there are any.
  void report_missing_operators() const;

  /// CONSTANTS.
  Values constants;
  /// Where each module is in the model, which names the nodes that it makes.
  std::unordered_map<const Instance*, std::string> paths;

 private:
  struct Frame {
    const Source* source;
    /// Its variables.
    List slots;
    /// As `Machine::position`.
    std::uint64_t position = 0;

    Value& operator[](int slot) const { return (*slots.items)[slot]; }
    void forget_variables_of(const Statement& compound) const;
  };

  /// What an operator that is missing gives. The evaluation goes on, but only to find the others.
  struct Unknown final : Object {
    std::string type_name() const override { return "the result of an unsupported operator"; }
  };

  // ---- statements.cpp

  void execute(const Block& block, Frame& frame);
  void execute(const Statement& statement, Frame& frame);
  void dispatch(const Statement& statement, Frame& frame);
  void assign(const Expression& target, const Value& value, Frame& frame);
  void if_else(const Statement& statement, Frame& frame);
  void loop(const Statement& statement, Frame& frame);
  void iterate(const Statement& statement, const Dim& index, Frame& frame);
  void with(const Statement& statement, Frame& frame);
  /// Gives the reason why `emit` cannot make its region, or null if it has.
  std::exception_ptr attempt(const Statement& statement, Frame& frame,
                             const std::function<void(const Site&)>& emit);
  bool decide(const Value& condition, const std::exception_ptr& failure);

  // ---- expressions.cpp

  Value evaluate(const Expression& expression, Frame& frame);
  Value dispatch(const Expression& expression, Frame& frame);
  Values evaluate_each(std::span<const Expression> expressions, Frame& frame);
  Arguments evaluate_arguments(const Expression& call, Frame& frame);
  Value global(const std::string& name);
  Value attribute(const Value& object, const std::string& name);
  Value subscript(const Expression& expression, Frame& frame);
  Value make_dict(const Expression& expression, Frame& frame);
  Value evaluate_call(const Expression& call, Frame& frame);
  std::optional<Value> special_form(const Expression& call, Frame& frame);
  Value call_operator(const std::string& name, const Expression& call, Frame& frame);
  void mark_position(const void* place, const Frame& frame);

  const File& file_;
  Machine& machine_;
  const HostDecided& host_decided_;
  /// The first line that calls each.
  std::map<std::string, std::string> missing_;
};

}  // namespace stoker::torch::script
