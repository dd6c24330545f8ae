#include "arrays.h"

#include <nanobind/ndarray.h>

#include <array>
#include <memory>

namespace stoker::python {
namespace {

/// The types that NumPy has from ml_dtypes, with their names there.
constexpr auto ml_types = std::to_array<std::pair<DataType, const char*>>({
    {DataType::bf16, "bfloat16"},
    {DataType::fp8_e4m3fn, "float8_e4m3fn"},
    {DataType::fp8_e4m3fnuz, "float8_e4m3fnuz"},
    {DataType::fp8_e5m2, "float8_e5m2"},
    {DataType::fp8_e5m2fnuz, "float8_e5m2fnuz"},
    {DataType::fp8_e8m0, "float8_e8m0fnu"},
    {DataType::fp4_e2m1, "float4_e2m1fn"},
    {DataType::uint4, "uint4"},
    {DataType::int4, "int4"},
    {DataType::uint2, "uint2"},
    {DataType::int2, "int2"},
});

DataType bits_type(DataType type) { return size_of(type) == 1 ? DataType::uint8 : DataType::uint16; }

nb::dlpack::dtype dlpack_type(DataType type) {
  using Code = nb::dlpack::dtype_code;
  const Code code = [type] {
    using enum DataType;
    switch (type) {
      case boolean: return Code::Bool;
      case uint8:
      case uint16:
      case uint32:
      case uint64: return Code::UInt;
      case bf16: return Code::Bfloat;
      case fp16:
      case fp32:
      case fp64: return Code::Float;
      case int8:
      case int16:
      case int32:
      case int64: return Code::Int;
      default: refuse("DLPack cannot carry {}; convert the tensor to NumPy", to_string(type));
    }
  }();
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

std::optional<DataType> stoker_type(nb::dlpack::dtype dtype) {
  for (int number = 0; number <= static_cast<int>(DataType::fp64); ++number) {
    if (const auto type = static_cast<DataType>(number); dlpack_type(type) == dtype) return type;
  }
  return std::nullopt;
}

std::optional<Device> stoker_device(int kind, int index) {
  switch (kind) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return cuda(index);
    default: return std::nullopt;
  }
}

nb::module_ numpy() { return nb::module_::import_("numpy"); }

bool is_numpy_array(nb::handle array) {
  return std::string_view(Py_TYPE(array.ptr())->tp_name) == "numpy.ndarray";
}

/// PyTorch's flag, which DLPack drops.
bool is_lazily_negated(nb::handle array) {
  return !is_numpy_array(array) && nb::hasattr(array, "is_neg") && array.attr("is_neg")().is(nb::bool_(true));
}

/// `Array` says whether it must be writable. `type` replaces the array's own.
template <class Array>
std::optional<Tensor> view(nb::handle source, std::optional<DataType> type) {
  const auto array = std::make_shared<Array>();
  if (!nb::try_cast(source, *array, /*convert=*/false)) return std::nullopt;
  if (!type) type = stoker_type(array->dtype());
  const std::optional<Device> device = stoker_device(array->device_type(), array->device_id());
  if (!type || !device) return std::nullopt;
  const std::size_t rank = array->ndim();
  return Tensor::borrow(array->data(), *type, Shape(array->shape_ptr(), array->shape_ptr() + rank), *device,
                        Shape(array->stride_ptr(), array->stride_ptr() + rank), array);
}

std::optional<Tensor> view(nb::handle source, Access access, std::optional<DataType> type = {}) {
  return access == Access::write ? view<nb::ndarray<>>(source, type)
                                 : view<nb::ndarray<nb::ro>>(source, type);
}

/// For what DLPack cannot carry: ml_dtypes' arrays, and scalars and lists.
std::optional<Tensor> view_through_numpy(nb::handle source, Access access) {
  if (access == Access::write && !nb::isinstance(source, numpy().attr("ndarray"))) return std::nullopt;
  nb::object array;
  try {
    array = numpy().attr("asarray")(source);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    return std::nullopt;  // Ragged lists.
  }
  for (const auto& [type, name] : ml_types) {
    if (!array.attr("dtype").attr("name").equal(nb::str(name))) continue;
    return view(array.attr("view")(to_string(bits_type(type))), access, type);
  }
  return view(array, access);
}

template <class Framework>
nb::object share(const Tensor& tensor, DataType type) {
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const int kind = tensor.device().is_cuda() ? nb::device::cuda::value : nb::device::cpu::value;
  return nb::cast(nb::ndarray<Framework>(tensor.data(), shape.size(), shape.data(), owner,
                                         tensor.strides().data(), dlpack_type(type), kind,
                                         tensor.device().index));
}

}  // namespace

Tensor to_tensor(nb::handle array, std::string_view name, Access access) {
  if (nb::isinstance<Tensor>(array)) return nb::cast<Tensor>(array);
  // A NumPy scalar offers its bytes as a buffer, which for some types reads as a row of uint8.
  const bool is_producer = is_numpy_array(array) || nb::hasattr(array, "__dlpack__");
  if (is_producer && is_lazily_negated(array))
    refuse("\"{}\" is a negated view, whose memory holds other values; pass its resolve_neg()", name);
  std::optional<Tensor> tensor = is_producer ? view(array, access) : std::nullopt;
  if (!tensor && belongs_to_numpy(array)) tensor = view_through_numpy(array, access);
  if (tensor) return *std::move(tensor);

  const nb::object dtype = nb::getattr(array, "dtype", nb::none());
  refuse(
      "\"{}\" must be {} array of bools, integers or floats in native byte order, with strides of whole "
      "elements, on the CPU or a CUDA GPU, not {}{}{}",
      name, access == Access::write ? "a writable" : "an", nb::inst_name(array).c_str(),
      dtype.is_none() ? "" : " of ", dtype.is_none() ? "" : nb::str(dtype).c_str());
}

DataType to_data_type(nb::handle type, std::string_view subject) {
  std::string name = nb::str(type).c_str();
  if (nb::isinstance(type, numpy().attr("dtype")) || (type.is_type() && nb::hasattr(type, "dtype"))) {
    name = nb::str(numpy().attr("dtype")(type)).c_str();
  } else if (constexpr std::string_view torch = "torch."; name.starts_with(torch)) {
    name.erase(0, torch.size());
  } else if (!nb::isinstance<nb::str>(type)) {
    refuse("{} must be a type such as \"fp16\" or numpy.float16, not {:.80}", subject, name);
  }
  return parse_data_type(name);
}

bool belongs_to_numpy(nb::handle array) {
  return is_numpy_array(array) || !nb::hasattr(array, "__dlpack__") ||
         nb::isinstance(array, numpy().attr("ndarray"));
}

nb::object to_numpy(const Tensor& tensor) {
  for (const auto& [type, name] : ml_types) {
    if (type != tensor.type()) continue;
    return share<nb::numpy>(tensor, bits_type(type))
        .attr("view")(nb::module_::import_("ml_dtypes").attr(name));
  }
  return share<nb::numpy>(tensor, tensor.type());
}

nb::object to_dlpack_producer(const Tensor& tensor) { return share<nb::array_api>(tensor, tensor.type()); }

nb::object to_object(const Tensor& tensor, bool as_numpy) {
  return as_numpy && !tensor.device().is_cuda() ? to_numpy(tensor) : nb::cast(Tensor(tensor));
}

}  // namespace stoker::python
