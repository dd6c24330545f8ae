#include "import/torch/types.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/data_type.h"
#include "base/error.h"

namespace stoker::torch {
namespace {

using enum DataType;
using Coded = std::pair<std::int64_t, DataType>;

constexpr auto codes = std::to_array<Coded>({
    {0, uint8},
    {1, int8},
    {2, int16},
    {3, int32},
    {4, int64},
    {5, fp16},
    {6, fp32},
    {7, fp64},
    {11, boolean},
    {15, bf16},
    {23, fp8_e5m2},
    {24, fp8_e4m3fn},
    {25, fp8_e5m2fnuz},
    {26, fp8_e4m3fnuz},
    {27, uint16},
    {28, uint32},
    {29, uint64},
});

constexpr auto complex_codes = std::to_array<Coded>({{8, fp16}, {9, fp32}, {10, fp64}});

std::optional<DataType> find_type(std::span<const Coded> table, std::int64_t code) {
  const auto found = std::ranges::find(table, code, &Coded::first);
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

std::int64_t code_of(std::span<const Coded> table, DataType type, std::string_view kind) {
  const auto found = std::ranges::find(table, type, &Coded::second);
  if (found == table.end()) fail(ErrorCode::unsupported, "PyTorch has no {} {}", kind, to_string(type));
  return found->first;
}

}  // namespace

std::optional<DataType> find_scalar_type(std::int64_t code) { return find_type(codes, code); }
std::optional<DataType> find_part_type(std::int64_t code) { return find_type(complex_codes, code); }
std::int64_t to_scalar_type(DataType type) { return code_of(codes, type, "type"); }
std::int64_t to_complex_type(DataType part) { return code_of(complex_codes, part, "complex type of"); }

DataType from_scalar_type(std::int64_t code) {
  if (const std::optional<DataType> type = find_scalar_type(code)) return *type;
  if (find_part_type(code)) fail(ErrorCode::unsupported, "a complex input or dtype is not supported");
  if (code >= 12 && code <= 17) fail(ErrorCode::unsupported, "quantized tensors are not supported");
  fail(ErrorCode::unsupported, "dtype {} is not supported", code);
}

DataType promote_types(DataType a, DataType b) {
  if (a == b || b == boolean) return a;
  if (a == boolean) return b;
  if (is_narrow(a) || is_narrow(b))
    fail(ErrorCode::invalid_model, "{} and {} have no common type", to_string(a), to_string(b));
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  // Neither holds the other.
  return is_float(a) ? fp32 : size_of(a) == 1 ? int16 : int64;
}

}  // namespace stoker::torch
