#pragma once

#include "import/torch/script/interpreter.h"
#include "import/torch/script/snapshot.h"

namespace stoker::torch::script {

using NamedValues = std::vector<std::pair<std::string, Value>>;

/// One call of a method, into a tracer's graph. It may throw a `Question` or a `Restart`.
class Evaluation {
 public:
  /// All of these must outlast it, and it must outlast its outcome.
  Evaluation(const File& file, Tracer& tracer, Means& means, const HostDecided& host_decided)
      : file_(file), machine_(tracer, means), interpreter_(file, machine_, host_decided) {}

  /// Gives the value that an attribute starts the call with, from the one that it has in the file.
  using Revise = std::function<Value(const std::string& path, const Value& stored)>;

  // The method must exist.

  Outcome call_module(std::string_view method, const NamedValues& arguments, const Revise& revise);
  Outcome call_object(std::string_view class_name, const NamedValues& attributes, std::string_view method,
                      const NamedValues& arguments);

 private:
  using Loaded = std::vector<std::optional<Value>>;

  struct Attribute {
    const Instance* owner;
    std::string name;
  };

  Value load(const Pickle& pickle, Pickle::Id id, Loaded& loaded);
  Values load_each(const Pickle& pickle, const Pickle::Ids& ids, Loaded& loaded);
  Value load(const Pickle& pickle);
  void restore(const Value& object, const Value& state);
  Value find_enumerator(const std::string& class_name, const Value& value);

  void find_attributes(const Instance& module, const std::string& path);
  Value call_with_hooks(const Value& self, std::string_view method, const NamedValues& arguments);
  Outcome watch(const std::function<Value()>& call);

  const File& file_;
  Machine machine_;
  Interpreter interpreter_;
  /// By path, but for those that are modules.
  std::map<std::string, Attribute> attributes_;
};

}  // namespace stoker::torch::script
