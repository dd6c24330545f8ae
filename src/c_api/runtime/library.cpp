// Errors, the log, types, devices and streams.

#include <pthread.h>
#include <stoker/device.h>
#include <stoker/log.h>

#include <cstdlib>
#include <cstring>

#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

static_assert(STOKER_ERROR_INTERNAL == static_cast<int>(ErrorCode::internal));
static_assert(STOKER_LOG_WARNING == static_cast<int>(LogLevel::warning));

namespace {

constexpr const char* no_memory = "the host is out of memory";

/// Holds each thread's last message. A `thread_local` string would not do, since calls go on after its
/// destructor: from `atexit`, or from the destructors of the caller's own.
std::optional<pthread_key_t> message_key() {
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, std::free) == 0;
  return has_key ? std::optional(key) : std::nullopt;
}

thread_local bool has_failed = false;

stoker_status record(ErrorCode code, const char* message) noexcept {
  has_failed = true;
  if (const auto key = message_key()) {
    std::free(pthread_getspecific(*key));
    if (char* const copy = strdup(message); pthread_setspecific(*key, copy) != 0) std::free(copy);
  }
  return static_cast<stoker_status>(code);
}

bool is_data_type(stoker_data_type type) { return type >= 0 && type <= STOKER_INT2; }

}  // namespace

stoker_status c_api::record_exception() noexcept try { throw; } catch (const Error& error) {
  return record(error.code(), error.what());
} catch (const std::bad_alloc&) {
  return record(ErrorCode::out_of_memory, no_memory);
} catch (const std::exception& error) {
  return record(ErrorCode::internal, error.what());
} catch (...) {
  return record(ErrorCode::internal, "an exception of an unknown type was thrown");
}

const char* stoker_last_error() {
  if (!has_failed) return "";
  const void* const message = message_key().transform(pthread_getspecific).value_or(nullptr);
  return message ? static_cast<const char*>(message) : no_memory;
}

const char* stoker_version() { return STOKER_VERSION; }

stoker_status stoker_set_log_callback(stoker_log_callback callback, void* user, stoker_log_level least) {
  return guard([&] {
    if (least < 0 || least > STOKER_LOG_WARNING)
      fail(ErrorCode::invalid_argument, "{} is no log level", least);
    const auto forward = [callback, user](LogLevel level, std::string_view message) {
      callback(user, static_cast<stoker_log_level>(level), std::string(message).c_str());
    };
    set_log_callback(callback ? forward : LogCallback(), static_cast<LogLevel>(least));
  });
}

size_t stoker_data_type_size(stoker_data_type type) {
  return is_data_type(type) ? size_of(to_data_type(type)) : 0;
}

// The names are literals, so each ends with a zero.
const char* stoker_data_type_name(stoker_data_type type) {
  return is_data_type(type) ? to_string(to_data_type(type)).data() : nullptr;
}

int32_t stoker_gpu_count() {
  int count = 0;
  guard([&] { count = gpu_count(); });
  return count;
}

stoker_status stoker_synchronize(stoker_device device, stoker_stream stream) {
  return guard([&] { synchronize(to_device(device), stream); });
}

struct stoker_owned_stream {
  OwnedStream stream;
};

stoker_status stoker_owned_stream_create(stoker_device device, stoker_owned_stream** stream) {
  return create(stream, [&] { return new stoker_owned_stream{OwnedStream(to_device(device))}; });
}

stoker_stream stoker_owned_stream_get(const stoker_owned_stream* stream) {
  return stream ? stream->stream.get() : nullptr;
}

stoker_status stoker_owned_stream_synchronize(const stoker_owned_stream* stream) {
  return guard([&] { require(stream, "stream")->stream.synchronize(); });
}

void stoker_owned_stream_free(stoker_owned_stream* stream) { delete stream; }
