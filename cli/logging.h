#pragma once

#include <string_view>

namespace stoker::cli {

/// Sends warnings, or everything, to standard error. On a terminal, a build's progress is one line that
/// changes.
void start_logging(bool is_verbose);

void warn(std::string_view message);

/// Erases the line of progress when the work in its scope ends, before anything else is printed.
struct ProgressScope {
  ~ProgressScope();
};

}  // namespace stoker::cli
