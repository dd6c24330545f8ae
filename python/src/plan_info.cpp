#include <fmt/format.h>
#include <nanobind/stl/map.h>
#include <stoker/plan_info.h>

#include "common.h"

namespace stoker::python {
namespace {

std::vector<Binding> to_vector(std::span<const Binding> bindings) {
  return {bindings.begin(), bindings.end()};
}

void define_binding(nb::module_& module) {
  nb::class_<Binding>(module, "Binding", "An input or an output of a plan. A dimension that varies is -1.")
      .def_ro("name", &Binding::name)
      .def_ro("index", &Binding::index)
      .def_ro("is_input", &Binding::is_input)
      .def_prop_ro("dtype", [](const Binding& self) { return to_string(self.type); })
      .def_prop_ro("shape", [](const Binding& self) { return to_tuple(self.dims); })
      .def_prop_ro("sample_shape", [](const Binding& self) { return to_tuple(self.sample_dims); })
      .def_prop_ro("range",
                   [](const Binding& self) {
                     return nb::make_tuple(to_tuple(self.range.min), to_tuple(self.range.opt),
                                           to_tuple(self.range.max));
                   })
      .def_ro("elements_per_sample", &Binding::elements_per_sample)
      .def_ro("bytes_per_sample", &Binding::bytes_per_sample)
      .def_ro("is_sized_by_data", &Binding::is_sized_by_data)
      .def_ro("counted_axis", &Binding::counted_axis)
      .def(
          "__eq__", [](const Binding& self, const Binding& other) { return self == other; },
          nb::is_operator())
      .def("__hash__", [](const Binding& self) { return self.index; })
      .def("__repr__", [](const Binding& self) {
        return fmt::format("Binding({}: {}[{}])", self.name, to_string(self.type),
                           fmt::join(self.dims, ", "));
      });
}

}  // namespace

void define_plan_info(nb::module_& module) {
  define_binding(module);

  nb::class_<StepInfo>(module, "Step",
                       "One piece of work for the device, with its cost at the optimum shapes.")
      .def_ro("kind", &StepInfo::kind)
      .def_ro("nodes", &StepInfo::nodes)
      .def_ro("operations", &StepInfo::operations)
      .def_ro("bytes", &StepInfo::bytes)
      .def("__repr__", [](const StepInfo& self) {
        return fmt::format("Step({}: {})", self.kind, fmt::join(self.nodes, ", "));
      });

  nb::class_<PlanInfo>(module, "PlanInfo", "What a plan says of itself.")
      .def_ro("target", &PlanInfo::target)
      .def_prop_ro("precision", [](const PlanInfo& self) { return to_string(self.precision); })
      .def_ro("bindings", &PlanInfo::bindings)
      .def_prop_ro("inputs", [](const PlanInfo& self) { return to_vector(self.inputs()); })
      .def_prop_ro("outputs", [](const PlanInfo& self) { return to_vector(self.outputs()); })
      .def_prop_ro(
          "batch",
          [](const PlanInfo& self) { return nb::make_tuple(self.batch.min, self.batch.opt, self.batch.max); })
      .def_ro("weight_bytes", &PlanInfo::weight_bytes)
      .def_ro("scratch_bytes", &PlanInfo::scratch_bytes)
      .def_ro("is_async", &PlanInfo::is_async)
      .def_ro("has_state", &PlanInfo::has_state)
      .def_ro("libraries", &PlanInfo::libraries)
      .def_ro("metadata", &PlanInfo::metadata)
      .def_ro("steps", &PlanInfo::steps);
}

}  // namespace stoker::python
