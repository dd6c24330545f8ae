#pragma once

#include <fmt/core.h>
#include <stoker/error.h>

#include <utility>

namespace stoker {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `work`. An `Error` that it throws gains the prefix that `where()` returns, such as a file or node.
template <class Where, class Work>
decltype(auto) with_context(Where&& where, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", where(), error.what());
  }
}

}  // namespace stoker
