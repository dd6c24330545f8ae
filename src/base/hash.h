#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace stoker {

/// XXH3's 64-bit hash. Plans store it, so it never changes.
std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed = 0);

/// XXH3's 128-bit hash, which may stand for the bytes themselves.
std::pair<std::uint64_t, std::uint64_t> wide_hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed);

/// Folds `value` into a running hash, for tables in memory.
constexpr std::uint64_t hash_combine(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

}  // namespace stoker
