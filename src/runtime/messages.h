#pragma once

// Pieces of error messages that the runtime's files share.

#include <stoker/plan_info.h>

#include <new>
#include <span>
#include <string>

#include "base/error.h"

namespace stoker::runtime {

/// "[1, 3, ?]".
std::string shape_text(std::span<const std::int64_t> shape);
/// `input "images"`.
std::string binding_text(const Binding& binding);
/// `"boxes", "scores"`.
std::string names_text(std::span<const Binding> bindings);

/// The state behind a handle, which is an error where the handle has been moved from.
template <class Pointer>
const Pointer& require_state(const Pointer& state, std::string_view kind) {
  if (!state) fail(ErrorCode::invalid_argument, "this {} has been moved from", kind);
  return state;
}

/// Runs `work`, with the standard library's lack of memory as an `out_of_memory` error.
template <class Work>
decltype(auto) reporting_memory(Work&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::out_of_memory, "the host is out of memory");
  }
}

}  // namespace stoker::runtime
