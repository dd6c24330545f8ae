#include "import/torch/script/aliases.h"

namespace stoker::torch::script {

void Aliases::join(const Identity& copy, const Identity& source, const Statement* site) {
  sources_.emplace(copy, Link{source, site});
  copies_.emplace(source, Link{copy, site});
}

void Aliases::spread(const Links& links, Sites& reached) {
  std::vector<Identity> pending;
  for (const auto& entry : reached) pending.push_back(entry.first);
  while (!pending.empty()) {
    const auto [first, end] = links.equal_range(pending.back());
    pending.pop_back();
    for (auto link = first; link != end; ++link) {
      if (reached.emplace(link->second.to, link->second.site).second) pending.push_back(link->second.to);
    }
  }
}

void Aliases::note_write(const Value& value) {
  if (sources_.empty()) return;
  const Identity written = identity_of(value);
  Sites reached{{written, nullptr}};
  spread(sources_, reached);
  spread(copies_, reached);
  reached.erase(written);
  stale_.merge(reached);
}

void Aliases::check(const Value& value) const {
  if (stale_.empty()) return;
  if (const auto* complex = value.as<ComplexTensor>()) return check(complex->pairs);
  if (const auto found = stale_.find(identity_of(value)); found != stale_.end()) throw Restart{found->second};
}

}  // namespace stoker::torch::script
