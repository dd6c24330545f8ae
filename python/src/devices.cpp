#include <stoker/device.h>

#include "common.h"

namespace stoker::python {

void define_devices(nb::module_& module) {
  nb::class_<GpuInfo>(module, "GpuInfo")
      .def_ro("name", &GpuInfo::name)
      .def_ro("architecture", &GpuInfo::architecture)
      .def_ro("multiprocessors", &GpuInfo::multiprocessors)
      .def_ro("total_bytes", &GpuInfo::total_bytes)
      .def_ro("free_bytes", &GpuInfo::free_bytes);

  module.def("gpu_count", gpu_count, "0 where there is no driver or no GPU.");
  module.def("gpu_info", gpu_info, "index"_a = 0);
  module.def(
      "default_device", [] { return to_string(default_device()); },
      "The calling thread's current GPU where there is one, else the CPU.");

  nb::class_<OwnedStream>(module, "Stream", "A CUDA stream of its own. For the CPU it does nothing.")
      .def(
          "__init__",
          [](OwnedStream* self, std::string_view device) { new (self) OwnedStream(parse_device(device)); },
          "device"_a)
      .def("__index__", [](const OwnedStream& self) { return reinterpret_cast<std::uintptr_t>(self.get()); })
      .def("synchronize", &OwnedStream::synchronize, ReleasesGil());
}

}  // namespace stoker::python
