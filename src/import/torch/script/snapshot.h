#pragma once

#include <set>

#include "import/torch/script/machine.h"

namespace stoker::torch::script {

/// Everything that can be changed through some values, as it is now: tensors' storages, lists, dicts and
/// instances. Its state is a list with a shallow copy of each.
class Snapshot {
 public:
  Snapshot(Machine& machine, const Values& roots);

  bool holds(const Identity& identity) const { return identities_.contains(identity); }
  const Values& original() const { return original_; }
  /// The present state. What has not changed is identical to its original.
  Values present() const;
  bool has_changed() const;

  void assign(const Values& state) const;
  /// Undoes what a region has done, but for its writes to tensors, which the tracer undoes.
  void restore() const;

 private:
  Machine& machine_;
  Values holders_, original_;
  std::set<Identity> identities_;
};

}  // namespace stoker::torch::script
