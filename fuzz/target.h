#pragma once

#include <stoker/error.h>

#include <cstddef>
#include <cstdint>
#include <span>

/// Each target defines this. It may throw any `stoker::Error` but an internal one.
void fuzz(std::span<const std::byte> bytes);

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one source file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    fuzz(std::as_bytes(std::span(data, size)));
  } catch (const stoker::Error& error) {
    if (error.code() == stoker::ErrorCode::internal) throw;
  }
  return 0;
}
