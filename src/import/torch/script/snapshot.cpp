#include "import/torch/script/snapshot.h"

#include <algorithm>

namespace stoker::torch::script {
namespace {

// Copying parts is much quicker than evaluating them.
constexpr std::int64_t parts_per_step = 8;

Edge contents_of(const Value& tensor) { return tensor.as<Tensor>()->storage()->contents; }

Value shallow_copy(const Value& holder) {
  return holder.is<Tensor>() ? Value(contents_of(holder)) : with_parts(holder, parts_of(holder));
}

bool matches(const Value& holder, const Value& copy) {
  if (holder.is<Tensor>()) return contents_of(holder) == contents_of(copy);
  return std::ranges::equal(parts_of(holder), parts_of(copy), are_identical);
}

}  // namespace

Snapshot::Snapshot(Machine& machine, const Values& roots) : machine_(machine) {
  for (Values pending = roots; !pending.empty();) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (const Identity identity = identity_of(value)) {
      if (!identities_.insert(identity).second) continue;
      holders_.push_back(value);
      original_.push_back(shallow_copy(value));
    }
    if (!has_parts(value)) continue;
    Values parts = parts_of(value);
    machine.spend(1 + std::ssize(parts) / parts_per_step);
    std::ranges::move(parts, std::back_inserter(pending));
  }
}

Values Snapshot::present() const {
  Values state = original_;
  for (std::size_t i = 0; i < state.size(); ++i) {
    if (!matches(holders_[i], state[i])) state[i] = shallow_copy(holders_[i]);
  }
  return state;
}

bool Snapshot::has_changed() const {
  for (const Value& holder : holders_) machine_.aliases.check(holder);
  return !std::ranges::equal(holders_, original_, matches);
}

void Snapshot::assign(const Values& state) const {
  for (std::size_t i = 0; i < state.size(); ++i) {
    const Value& holder = holders_[i];
    if (!holder.is<Tensor>()) {
      set_parts(holder, parts_of(state[i]));
    } else if (!matches(holder, state[i])) {
      machine_.tracer.write(holder.as<Tensor>()->storage(), contents_of(state[i]));
    }
  }
}

void Snapshot::restore() const {
  for (std::size_t i = 0; i < holders_.size(); ++i) {
    if (!holders_[i].is<Tensor>()) set_parts(holders_[i], parts_of(original_[i]));
  }
}

}  // namespace stoker::torch::script
