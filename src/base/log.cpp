#include "base/log.h"

#include <memory>
#include <mutex>

namespace stoker {
namespace {

struct Sink {
  LogCallback callback;
  LogLevel least;
};

std::mutex sink_mutex;
std::shared_ptr<const Sink> sink;

std::shared_ptr<const Sink> sink_for(LogLevel level) {
  const std::lock_guard lock(sink_mutex);
  return sink && level >= sink->least ? sink : nullptr;
}

}  // namespace

void set_log_callback(LogCallback callback, LogLevel least) {
  auto replacement = callback ? std::make_shared<const Sink>(Sink{std::move(callback), least}) : nullptr;
  const std::lock_guard lock(sink_mutex);
  sink.swap(replacement);
}

bool is_logged(LogLevel level) { return sink_for(level) != nullptr; }

void write_log(LogLevel level, std::string_view message) {
  if (const auto current = sink_for(level)) current->callback(level, message);
}

}  // namespace stoker
