#include "import/torch/stored_tensor.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/torch/strides.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

constexpr std::size_t most_axes = 64;

// How many elements lie from the first to the last.
std::int64_t checked_span(const StoredTensor& tensor) {
  bool is_bad =
      tensor.sizes.size() != tensor.strides.size() || tensor.sizes.size() > most_axes || tensor.offset < 0;
  std::int64_t span = 1, count = 1;
  for (std::size_t axis = 0; !is_bad && axis < tensor.sizes.size(); ++axis) {
    const std::int64_t size = tensor.sizes[axis];
    std::int64_t reach = 0;
    is_bad = size < 0 || tensor.strides[axis] < 0 ||
             __builtin_mul_overflow(std::max<std::int64_t>(size - 1, 0), tensor.strides[axis], &reach) ||
             __builtin_add_overflow(span, reach, &span) || __builtin_mul_overflow(count, size, &count);
  }
  if (!is_bad && count == 0) return 0;
  const auto capacity = static_cast<std::int64_t>(tensor.storage.size() / size_of(tensor.type));
  if (is_bad || span > capacity - tensor.offset) {
    fail(ErrorCode::invalid_model,
         "a tensor of shape [{}], strides [{}] and offset {} does not lie within its storage of {} elements",
         fmt::join(tensor.sizes, ", "), fmt::join(tensor.strides, ", "), tensor.offset, capacity);
  }
  return span;
}

}  // namespace

StoredTensor as_pairs(StoredTensor complex) {
  // What cannot be doubled stays invalid.
  const auto doubled = [](std::int64_t count) {
    return count < 0 || count >= shape::infinity / 2 ? -1 : 2 * count;
  };
  complex.offset = doubled(complex.offset);
  std::ranges::transform(complex.strides, complex.strides.begin(), doubled);
  complex.sizes.push_back(2);
  complex.strides.push_back(1);
  complex.holds_pairs = true;
  return complex;
}

void validate(const StoredTensor& tensor) { checked_span(tensor); }

Edge to_constant(Graph& graph, const StoredTensor& tensor) {
  const std::int64_t span = checked_span(tensor);
  const Dims shape(tensor.sizes.begin(), tensor.sizes.end());
  if (span == 0) return constant(graph, {tensor.type, shape}, {});
  const std::size_t size = size_of(tensor.type);
  const Bytes bytes = tensor.storage.part(tensor.offset * size, span * size);
  const Dims strides(tensor.strides.begin(), tensor.strides.end());
  if (strides == contiguous_strides(shape)) return constant(graph, {tensor.type, shape}, bytes);
  return read_strided(constant(graph, {tensor.type, {span}}, bytes), 0, shape, strides);
}

}  // namespace stoker::torch
