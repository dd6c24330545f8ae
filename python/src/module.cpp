#include <stoker/module.h>

#include "call.h"
#include "options.h"
#include "source.h"

namespace stoker::python {
namespace {

void open_module(Module* self, nb::handle model, const nb::kwargs& arguments) {
  const BuildOptions options = read_options(arguments);
  new (self) Module(with_source(model, [&](auto& source) { return Module::load(source, options); }));
}

Runner runner(const Module& module, std::uintptr_t stream) {
  return [&module, stream](const NamedTensors& inputs) { return module.run(inputs, to_stream(stream)); };
}

}  // namespace

void define_module(nb::module_& module) {
  nb::class_<Module>(module, "Module",
                     "A model opened without shapes, which builds an engine for each kind of call.")
      .def("__init__", open_module, "model"_a, "options"_a)
      .def_prop_ro("device", [](const Module& self) { return to_string(self.device()); })
      .def_prop_ro("input_names", &Module::input_names)
      .def_prop_ro("build_count", &Module::build_count, ReleasesGil())
      .def(
          "run",
          [](const Module& self, nb::handle inputs, std::uintptr_t stream) {
            return call_by_name(inputs, runner(self, stream));
          },
          "inputs"_a, "stream"_a = 0)
      .def(
          "__call__",
          [](const Module& self, const nb::args& inputs, std::uintptr_t stream) {
            return call_by_position(inputs, self.input_names(), runner(self, stream));
          },
          "inputs"_a, "stream"_a = 0);
}

}  // namespace stoker::python
