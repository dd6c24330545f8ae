#pragma once

#include <map>
#include <vector>

#include "import/torch/script/objects.h"

namespace stoker::torch::script {

struct Statement;

/// Thrown to start the evaluation again, with this statement decided on the host and not by the graph.
struct Restart {
  const Statement* site;
};

/// An If or a Loop gives a copy where PyTorch gives one of several tensors or lists. That is right until one
/// of them is changed in place and another is then read, which this finds.
class Aliases {
 public:
  /// `copy` may stand for `source`.
  void join(const Identity& copy, const Identity& source, const Statement* site);
  void note_write(const Value& value);
  /// Throws a `Restart` if it may have missed a write.
  void check(const Value& value) const;

 private:
  struct Link {
    Identity to;
    const Statement* site;
  };
  using Links = std::multimap<Identity, Link>;
  using Sites = std::map<Identity, const Statement*>;

  static void spread(const Links& links, Sites& reached);

  Links sources_, copies_;
  Sites stale_;
};

}  // namespace stoker::torch::script
