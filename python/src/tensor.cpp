#include <fmt/format.h>

#include "arrays.h"

namespace stoker::python {
namespace {

nb::object on_host(const Tensor& tensor) {
  return to_numpy(tensor.device().is_cuda() ? without_gil([&] { return tensor.to(cpu()); }) : tensor);
}

nb::object as_array(const Tensor& tensor, nb::handle dtype, nb::handle copy) {
  if (tensor.device().is_cuda() && copy.is(nb::bool_(false)))
    throw nb::value_error("a GPU tensor must be copied");
  return nb::module_::import_("numpy").attr("asarray")(on_host(tensor), dtype, "copy"_a = copy);
}

nb::object to_capsule(const Tensor& tensor, const nb::kwargs& options) {
  const bool copies = options.attr("pop")("copy", nb::none()).is(nb::bool_(true));
  const Tensor given = copies ? without_gil([&] { return tensor.to(tensor.device()); }) : tensor;
  return to_dlpack_producer(given).attr("__dlpack__")(**options);
}

void copy_from(const Tensor& self, nb::handle source, std::uintptr_t stream) {
  const Tensor tensor = to_tensor(source, "source");
  without_gil([&] { self.copy_from(tensor, to_stream(stream)); });
}

std::string describe(const Tensor& tensor) {
  return fmt::format("Tensor({}[{}], {})", to_string(tensor.type()), fmt::join(tensor.shape(), ", "),
                     to_string(tensor.device()));
}

}  // namespace

void define_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor", "An array on the CPU or a GPU, which DLPack passes on without a copy.")
      .def(
          "__init__",
          [](Tensor* self, nb::handle array) { new (self) Tensor(to_tensor(array, "array", Access::write)); },
          "array"_a, "A view of a writable array's memory.")
      .def_static(
          "empty",
          [](const Shape& shape, nb::handle dtype, std::string_view device) {
            return Tensor(to_data_type(dtype, "dtype"), shape, parse_device(device));
          },
          "shape"_a, "dtype"_a, "device"_a = "cpu")
      .def_prop_ro("shape", [](const Tensor& self) { return to_tuple(self.shape()); })
      .def_prop_ro("dtype", [](const Tensor& self) { return to_string(self.type()); })
      .def_prop_ro("device", [](const Tensor& self) { return to_string(self.device()); })
      .def("data_ptr", [](const Tensor& self) { return reinterpret_cast<std::uintptr_t>(self.data()); })
      .def(
          "to",
          [](const Tensor& self, std::string_view device, std::uintptr_t stream) {
            return self.to(parse_device(device), to_stream(stream));
          },
          "device"_a, "stream"_a = 0, ReleasesGil(), "A dense copy, made after the work on `stream`.")
      .def("copy_from", copy_from, "source"_a, "stream"_a = 0)
      .def("numpy", on_host, "A view of a host tensor, or a copy of a GPU's.")
      .def("__array__", as_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", to_capsule)
      .def("__dlpack_device__",
           [](const Tensor& self) { return to_dlpack_producer(self).attr("__dlpack_device__")(); })
      .def("__repr__", describe);
}

}  // namespace stoker::python
