#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <stoker/types.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace stoker {

/// The `DataType` of a C++ arithmetic type.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DataType data_type_of() {
  using enum DataType;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? fp32 : fp64;
  if (std::is_signed_v<T>)
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
}

/// A type, a shape, strides and a device, over owned or borrowed memory. Copies share the memory.
/// Its rank is at most 64.
class STOKER_API Tensor {
 public:
  /// No elements, with the shape [0].
  Tensor() = default;
  /// Allocates a dense, row-major tensor. Its elements are not set.
  Tensor(DataType type, Shape shape, Device device = cpu());

  /// A view of the caller's memory, which must last as long as the tensor is used. `owner` is kept for that
  /// long. `strides` count elements, and none means dense and row-major.
  static Tensor borrow(const void* data, DataType type, Shape shape, Device device = cpu(),
                       Shape strides = {}, std::shared_ptr<const void> owner = {});

  /// A host tensor with a copy of `bytes`, which must be exactly its size.
  static Tensor from_bytes(std::span<const std::byte> bytes, DataType type, Shape shape);
  template <class T>
  static Tensor from_vector(const std::vector<T>& values, Shape shape) {
    return from_bytes(std::as_bytes(std::span(values)), data_type_of<T>(), std::move(shape));
  }

  /// Takes over `managed` without a copy. After an error it is still the caller's.
  static Tensor from_dlpack(DLManagedTensor* managed);
  static Tensor from_dlpack(DLManagedTensorVersioned* managed);
  /// Both share the memory until the receiver calls the result's deleter.
  DLManagedTensor* to_dlpack() const;
  DLManagedTensorVersioned* to_dlpack_versioned() const;

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// In elements.
  const Shape& strides() const { return strides_; }
  Device device() const { return device_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t elements() const { return elements_; }
  /// The size that it has when dense.
  std::size_t bytes() const { return elements_ * size_of(type_); }
  /// Whether it is dense and row-major.
  bool is_contiguous() const { return is_contiguous_; }

  void* data() const { return data_; }
  /// A `T` that is not the tensor's type is an error.
  template <class T>
  T* data() const {
    require_type(data_type_of<T>());
    return static_cast<T*>(data_);
  }

  /// Copies the elements of a tensor of this type and shape, from any device, after the work on `stream`.
  /// It waits for the copy. Strides are honoured on the host, and refused on a GPU.
  void copy_from(const Tensor& source, Stream stream = nullptr) const;
  /// A dense copy on `device`, made as `copy_from` does.
  Tensor to(Device device, Stream stream = nullptr) const;
  template <class T>
  std::vector<T> to_vector(Stream stream = nullptr) const {
    const Tensor host = to(cpu(), stream);
    return std::vector<T>(host.data<T>(), host.data<T>() + elements_);
  }

 private:
  Tensor(const void* data, DataType type, Shape shape, Device device, Shape strides,
         std::shared_ptr<const void> owner);
  void require_type(DataType type) const;

  DataType type_ = DataType::fp32;
  Shape shape_{0};
  Shape strides_{1};
  Device device_;
  std::int64_t elements_ = 0;
  bool is_contiguous_ = true;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// Pairs of a name and a tensor, in order.
class STOKER_API NamedTensors : public std::vector<std::pair<std::string, Tensor>> {
 public:
  using vector::at;
  using vector::vector;
  using vector::operator[];

  bool contains(std::string_view name) const;
  /// An unknown name is an error.
  const Tensor& at(std::string_view name) const;
  const Tensor& operator[](std::string_view name) const { return at(name); }
};

}  // namespace stoker
