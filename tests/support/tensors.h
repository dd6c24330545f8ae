#pragma once

#include <stoker/tensor.h>

#include <cstdint>
#include <vector>

namespace stoker::test {

/// A host tensor with these elements, converted to `type`.
Tensor make_tensor(DataType type, const Shape& shape, const std::vector<double>& values);
/// A host tensor, uniform from `low` up to `high`. Integers are rounded down. Bools are even odds.
Tensor random_tensor(DataType type, const Shape& shape, std::uint32_t seed, double low = -1, double high = 1);

/// The elements of a tensor on any device.
std::vector<double> values_of(const Tensor& tensor);

/// |actual - expected| / |expected| in the L2 norm. Equal infinities and NaNs agree. Any other one, or
/// another count of elements, gives infinity.
double relative_error(const std::vector<double>& actual, const std::vector<double>& expected);
double relative_error(const Tensor& actual, const Tensor& expected);
/// Whether types, shapes and bytes are all equal.
bool same_bits(const Tensor& a, const Tensor& b);

/// A tensor between bytes that nothing may write. At first all its own bytes are 0xFF: NaN, for floats.
class GuardedTensor {
 public:
  /// The tensor starts `offset` bytes after a well-aligned address.
  GuardedTensor(DataType type, const Shape& shape, Device device, std::size_t offset = 0);
  /// With a copy of `contents`.
  GuardedTensor(const Tensor& contents, Device device, std::size_t offset = 0);

  const Tensor& tensor() const { return tensor_; }
  void* data() const { return tensor_.data(); }
  bool is_intact() const;

 private:
  Tensor whole_, tensor_;
};

}  // namespace stoker::test
