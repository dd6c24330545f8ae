#include <stoker/cancel_scope.h>

#include <utility>

namespace stoker {
namespace {

thread_local const CancelScope* innermost = nullptr;

}  // namespace

CancelScope::CancelScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(std::exchange(innermost, this)) {}

CancelScope::~CancelScope() { innermost = outer_; }

bool CancelScope::is_cancelled() {
  for (const CancelScope* scope = innermost; scope; scope = scope->outer_) {
    if (scope->should_stop_ && scope->should_stop_()) return true;
  }
  return false;
}

}  // namespace stoker
