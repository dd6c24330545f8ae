#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <stoker/export.h>

namespace stoker {

enum class ErrorCode : std::uint8_t {
  invalid_argument = 1,  ///< A name, type, shape, pointer or option that the call cannot take.
  invalid_model,         ///< A model file that is malformed, or a graph that is inconsistent.
  invalid_plan,          ///< A plan that is damaged, cut short, too new or made for another GPU.
  unsupported,           ///< Valid, but beyond what Stoker does.
  io,                    ///< A file could not be opened, read or written.
  device,                ///< A GPU, its driver or one of its libraries is missing or failed.
  out_of_memory,         ///< The host or the device has no room.
  run_failed,            ///< A check inside the model failed, such as an index out of range.
  cancelled,             ///< `Context::cancel` or a `CancelScope` ended the work.
  internal,              ///< A bug in Stoker.
};

/// What every Stoker call throws when it fails. The message names the cause.
class STOKER_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace stoker
