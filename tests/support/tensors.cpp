#include "support/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

#include "base/data_type.h"
#include "plan/describe.h"

namespace stoker::test {
namespace {

constexpr std::int64_t guard_bytes = 1024;
constexpr std::uint8_t guard_value = 0xFF;

}  // namespace

Tensor make_tensor(DataType type, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(type, shape);
  if (std::ssize(values) != tensor.elements()) throw std::logic_error("the values do not fill the shape");
  auto* to = static_cast<std::byte*>(tensor.data());
  for (std::size_t i = 0; i < values.size(); ++i) write_element(type, to + i * size_of(type), values[i]);
  return tensor;
}

Tensor random_tensor(DataType type, const Shape& shape, std::uint32_t seed, double low, double high) {
  std::mt19937 random(seed);
  std::vector<double> values(plan::dense_bytes(DataType::uint8, shape));
  for (double& value : values) {
    const double unit = std::ldexp(random(), -32);
    value = type == DataType::boolean ? std::round(unit) : low + unit * (high - low);
    if (is_integer(type)) value = std::floor(value);
  }
  return make_tensor(type, shape, values);
}

std::vector<double> values_of(const Tensor& tensor) {
  const Tensor host = tensor.to(cpu());
  const auto* from = static_cast<const std::byte*>(host.data());
  std::vector<double> values(host.elements());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = read_element<double>(host.type(), from + i * size_of(host.type()));
  return values;
}

double relative_error(const std::vector<double>& actual, const std::vector<double>& expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::isfinite(actual[i]) && std::isfinite(expected[i])) {
      error += std::pow(actual[i] - expected[i], 2);
      norm += std::pow(expected[i], 2);
    } else if (actual[i] != expected[i] && !(std::isnan(actual[i]) && std::isnan(expected[i]))) {
      return INFINITY;
    }
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  return actual.shape() == expected.shape() ? relative_error(values_of(actual), values_of(expected))
                                            : INFINITY;
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         std::memcmp(a.to(cpu()).data(), b.to(cpu()).data(), a.bytes()) == 0;
}

GuardedTensor::GuardedTensor(DataType type, const Shape& shape, Device device, std::size_t offset) {
  const std::int64_t start = guard_bytes + static_cast<std::int64_t>(offset);
  const std::int64_t bytes = start + plan::dense_bytes(type, shape) + guard_bytes;
  whole_ = Tensor::from_vector(std::vector(bytes, guard_value), {bytes}).to(device);
  tensor_ = Tensor::borrow(whole_.data<std::uint8_t>() + start, type, shape, device, {},
                           std::make_shared<Tensor>(whole_));
}

GuardedTensor::GuardedTensor(const Tensor& contents, Device device, std::size_t offset)
    : GuardedTensor(contents.type(), contents.shape(), device, offset) {
  tensor_.copy_from(contents);
}

bool GuardedTensor::is_intact() const {
  const Tensor host = whole_.to(cpu());
  const std::span bytes(host.data<std::uint8_t>(), host.bytes());
  const std::size_t start = static_cast<std::uint8_t*>(data()) - whole_.data<std::uint8_t>();
  const auto is_guard = [](std::uint8_t byte) { return byte == guard_value; };
  return std::ranges::all_of(bytes.first(start), is_guard) &&
         std::ranges::all_of(bytes.last(guard_bytes), is_guard);
}

}  // namespace stoker::test
