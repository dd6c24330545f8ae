#include "base/cancellation.h"

#include <stoker/cancel_scope.h>

#include <utility>

#include "base/error.h"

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

void stop_build_if_cancelled() {
  if (CancelScope::is_cancelled()) fail(ErrorCode::cancelled, "the build was cancelled");
}

}  // namespace stoker
