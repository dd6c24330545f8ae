#include <stoker/module.h>

#include <algorithm>

#include "options.h"
#include "sequences.h"
#include "source.h"
#include "value.h"

namespace stoker::python {
namespace {

void open_module(Module* self, nb::handle model, const nb::kwargs& arguments) {
  const BuildOptions options = read_options(arguments);
  new (self) Module(with_source(model, [&](auto& source) { return Module::load(source, options); }));
}

nb::dict run(const Module& module, nb::handle inputs, std::uintptr_t stream) {
  Converter converter(module);
  const NamedValues values = converter.to_named_values(inputs);
  return to_results(without_gil([&] { return module.run_values(values, to_stream(stream)); }),
                    converter.as_numpy());
}

nb::object call(const Module& module, std::string_view method, const nb::args& arguments,
                std::uintptr_t stream, const nb::kwargs& keywords) {
  Converter converter(module);
  const Values positional = method == "forward" ? converter.to_values(arguments, module.input_names())
                                                : converter.to_values(arguments);
  const NamedValues named = keywords.size() == 0 ? NamedValues() : converter.to_named_values(keywords);
  return converter.to_python(
      without_gil([&] { return module.call(method, positional, named, to_stream(stream)); }));
}

nb::object forward(const Module& module, const nb::args& arguments, std::uintptr_t stream,
                   const nb::kwargs& keywords) {
  return call(module, "forward", arguments, stream, keywords);
}

nb::object call_on(Object& self, std::string_view method, const nb::args& arguments, std::uintptr_t stream,
                   const nb::kwargs& keywords) {
  Converter converter(self.module, self.as_numpy);
  const Values positional = converter.to_values(arguments);
  const NamedValues named = converter.to_named_values(keywords);
  // Other threads may read the object meanwhile.
  Value changed = self.value;
  const Value result =
      without_gil([&] { return self.module.call_on(changed, method, positional, named, to_stream(stream)); });
  self.value = changed;
  return converter.to_python(result);
}

nb::object attribute(const Object& self, const std::string& name) {
  if (!std::ranges::contains(self.value.attributes(), name, &NamedValues::value_type::first))
    throw nb::attribute_error(
        fmt::format("{} has no attribute \"{}\"", self.value.class_name(), name).c_str());
  return Converter(self.module, self.as_numpy).to_python(self.value[name]);
}

}  // namespace

void define_module(nb::module_& module) {
  nb::class_<Object>(module, "Object", "An instance of a TorchScript class, which a module has returned.")
      .def_prop_ro("class_name", [](const Object& self) { return self.value.class_name(); })
      .def("call", call_on, nb::arg(), "arguments"_a, "stream"_a = 0, "keywords"_a)
      .def("__getattr__", attribute)
      .def(
          "__eq__", [](const Object& a, const Object& b) { return a.value == b.value; }, nb::is_operator())
      .def("__repr__", [](const Object& self) { return to_string(self.value); });

  nb::class_<Module>(module, "Module",
                     "A model opened without shapes, which builds an engine for each kind of call.")
      .def("__init__", open_module, "model"_a, "options"_a)
      .def_prop_ro("device", [](const Module& self) { return to_string(self.device()); })
      .def_prop_ro("input_names", &Module::input_names)
      .def_prop_ro("method_names", &Module::method_names)
      .def_prop_ro("build_count", &Module::build_count, ReleasesGil())
      .def("run", run, "inputs"_a, "stream"_a = 0)
      .def("call", call, nb::arg(), "arguments"_a, "stream"_a = 0, "keywords"_a)
      .def("__call__", forward, "arguments"_a, "stream"_a = 0, "keywords"_a);
}

}  // namespace stoker::python
