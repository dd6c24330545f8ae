// Errors, the log, types, devices and streams.

#include <stoker/device.h>
#include <stoker/log.h>

#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

static_assert(STOKER_ERROR_INTERNAL == static_cast<int>(ErrorCode::internal));
static_assert(STOKER_LOG_WARNING == static_cast<int>(LogLevel::warning));

namespace {

constexpr const char* no_memory = "the host is out of memory";

thread_local std::string kept_message;
thread_local const char* last_error = "";

stoker_status record(ErrorCode code, const char* message) noexcept {
  try {
    last_error = kept_message.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_error = no_memory;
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

const char* stoker_last_error() { return last_error; }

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
