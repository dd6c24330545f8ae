#pragma once

// What every C function does at the edge: check pointers, read options, and turn exceptions into statuses.

#include <stoker/c_api.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.h"

namespace stoker::c_api {

/// Keeps the message of the exception that is being handled, and gives its status.
stoker_status record_exception() noexcept;

template <class Work>
stoker_status guard(Work&& work) noexcept try {
  work();
  return STOKER_OK;
} catch (...) {
  return record_exception();
}

template <class T>
T* require(T* pointer, std::string_view name) {
  if (!pointer) fail(ErrorCode::invalid_argument, "{} is null", name);
  return pointer;
}

template <class T>
std::span<T> require_array(T* first, std::size_t count, std::string_view name) {
  return {count > 0 ? require(first, name) : first, count};
}

inline std::span<const std::byte> require_bytes(const void* data, std::size_t size) {
  return require_array(static_cast<const std::byte*>(data), size, "data");
}

/// Sets `*result` to what `make` gives, or to null after a failure.
template <class Handle, class Make>
stoker_status create(Handle** result, Make&& make) noexcept {
  return guard([&] {
    *require(result, "the place for the result") = nullptr;
    *result = make();
  });
}

/// Reads a struct from any release's header. What an older one lacks is zero, and what a newer one adds
/// must be.
template <class Options>
Options read_options(const Options* given) {
  constexpr std::size_t largest = 4096;
  Options options{};
  if (!given) return options;
  const std::size_t size = given->struct_size;
  if (size < sizeof size || size > largest)
    fail(ErrorCode::invalid_argument, "struct_size is {}: set it to the struct's own size", size);
  const std::span bytes(reinterpret_cast<const char*>(given), size);
  const std::size_t known = std::min(size, sizeof options);
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; }))
    fail(ErrorCode::unsupported, "an option is set that Stoker {} does not have", stoker_version());
  std::memcpy(&options, given, known);
  return options;
}

}  // namespace stoker::c_api
