#pragma once

// FlatBuffers leaves out an empty vector or string, and then gives null for it.

#include <array>
#include <cstdint>
#include <string_view>

#include "plan/plan_generated.h"

namespace stoker::plan {

using Actions = flatbuffers::Vector<flatbuffers::Offset<Action>>;

template <class T>
const flatbuffers::Vector<T>& items(const flatbuffers::Vector<T>* vector) {
  alignas(8) static constexpr std::array<std::uint32_t, 2> empty{};
  return vector ? *vector : *reinterpret_cast<const flatbuffers::Vector<T>*>(empty.data());
}

/// For elements that need 8 bytes. FlatBuffers' verifier checks the alignment of a vector's length alone.
template <class T>
bool is_aligned(const flatbuffers::Vector<T>* vector) {
  return items(vector).size() == 0 || reinterpret_cast<std::uintptr_t>(vector->Data()) % 8 == 0;
}

inline std::string_view text(const flatbuffers::String* string) {
  return string ? std::string_view(string->c_str(), string->size()) : std::string_view();
}

/// By its place among the inputs and then the outputs.
inline const Binding& binding_at(const Plan& plan, std::size_t index) {
  const auto& inputs = items(plan.inputs());
  return index < inputs.size() ? *inputs[index] : *plan.outputs()->Get(index - inputs.size());
}

inline std::string_view message_at(const Plan& plan, std::uint32_t index) {
  return index < items(plan.messages()).size() ? text(plan.messages()->Get(index)) : "a check failed";
}

}  // namespace stoker::plan
