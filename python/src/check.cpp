#include <fmt/format.h>
#include <stoker/build.h>
#include <stoker/check.h>

#include "arrays.h"
#include "options.h"
#include "source.h"

namespace stoker::python {
namespace {

CheckReport check_model(nb::handle model, nb::handle arrays, std::optional<double> tolerance,
                        const nb::kwargs& arguments) {
  BuildOptions options = read_options(arguments);
  NamedTensors inputs;
  for_each_named(arrays, "inputs", [&](const std::string& name, nb::handle array) {
    options.shapes.try_emplace(name, inputs.emplace_back(name, to_tensor(array, name)).second.shape());
  });
  ParseOptions fitted{.shapes = options.shapes};
  for (const auto& [name, tensor] : inputs) fitted.types[name] = tensor.type();
  return with_content(model, [&](const auto& content) {
    const Network network = Network::parse(content, fitted);
    return check(build(network, options), network, inputs, {tolerance, options});
  });
}

std::string describe(const Difference& difference) {
  return fmt::format("Difference({}: {:.3g})", difference.name, difference.error);
}

}  // namespace

void define_check(nb::module_& module) {
  nb::class_<Difference>(module, "Difference", "How far an output or a node is from the reference.")
      .def_ro("name", &Difference::name)
      .def_ro("error", &Difference::error)
      .def("__repr__", describe);

  nb::class_<CheckReport>(module, "CheckReport")
      .def_prop_ro("passes", &CheckReport::passes)
      .def_ro("tolerance", &CheckReport::tolerance)
      .def_ro("outputs", &CheckReport::outputs)
      .def_ro("first_node", &CheckReport::first_node);

  module.def("check", check_model, "model"_a, "inputs"_a, "tolerance"_a = nb::none(), "options"_a,
             "Builds a model, compares it with fp32 on the CPU, and finds the first node that diverges.");
}

}  // namespace stoker::python
