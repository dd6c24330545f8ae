#include "logging.h"

#include <stoker/log.h>
#include <unistd.h>

#include <mutex>

#include "text.h"

namespace stoker::cli {
namespace {

std::mutex terminal;
bool shows_progress = false;

// A line that fits 80 columns never wraps, so a carriage return always gets back to its start.
void draw_progress(std::string_view text) {
  const std::scoped_lock lock(terminal);
  if (shows_progress || !text.empty()) fmt::print(stderr, "\r{:<79.79}\r", printable(text));
  shows_progress = !text.empty();
}

void print_line(std::string_view prefix, std::string_view message) {
  draw_progress("");
  fmt::print(stderr, "{}{}\n", prefix, printable_lines(message));
}

}  // namespace

void start_logging(bool is_verbose) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const auto print = [is_verbose](LogLevel level, std::string_view message) {
    if (level == LogLevel::warning) return warn(message);
    if (is_verbose) return print_line("", message);
    if (level == LogLevel::progress) draw_progress(message);
  };
  set_log_callback(print, is_verbose    ? LogLevel::debug
                          : is_terminal ? LogLevel::progress
                                        : LogLevel::warning);
}

void warn(std::string_view message) { print_line("warning: ", message); }

ProgressScope::~ProgressScope() {
  try {
    draw_progress("");
  } catch (const std::system_error&) {
    // The terminal has gone, and its line with it.
  }
}

}  // namespace stoker::cli
