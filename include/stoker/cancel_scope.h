#pragma once

#include <functional>

#include <stoker/export.h>

namespace stoker {

/// While it lives, each run on this thread asks `should_stop` before every iteration of a loop, and each
/// build between its stages. They end with a `cancelled` error if that is true. This reaches the runs of a
/// `Module`, whose contexts are its own.
class STOKER_API CancelScope {
 public:
  explicit CancelScope(std::function<bool()> should_stop);
  ~CancelScope();
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;

  /// Whether any of this thread's scopes says to stop.
  static bool is_cancelled();

 private:
  std::function<bool()> should_stop_;
  const CancelScope* outer_;
};

}  // namespace stoker
