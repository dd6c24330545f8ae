#include <nanobind/stl/variant.h>
#include <stoker/engine.h>
#include <stoker/io_binding.h>

#include <mutex>
#include <set>

#include "arrays.h"
#include "sequences.h"

namespace stoker::python {
namespace {

/// An `IoBinding` that knows whether its inputs are NumPy's, and so what kind of outputs to give.
class ArrayBinding {
 public:
  ArrayBinding(Context& context, nb::handle inputs, nb::handle outputs) : io_(context) {
    for_each_named(inputs, "inputs",
                   [&](const std::string& name, nb::handle array) { bind_input(name, array); });
    if (nb::len(inputs) > 0 && foreign_inputs_.empty()) {
      const Engine engine = context.engine();
      for (const Binding& output : engine.outputs()) io_.bind_output(output.name, cpu());
    }
    for_each_named(outputs, "outputs",
                   [&](const std::string& name, nb::handle target) { bind_output(name, target); });
  }

  void bind_input(const std::string& name, nb::handle array) {
    const auto turn = take_turn();
    io_.bind_input(name, to_tensor(array, name));
    if (belongs_to_numpy(array)) {
      foreign_inputs_.erase(name);
    } else {
      foreign_inputs_.insert(name);
    }
  }

  void bind_output(const std::string& name, nb::handle target) {
    const auto turn = take_turn();
    if (nb::isinstance<nb::str>(target)) {
      io_.bind_output(name, parse_device(nb::cast<std::string_view>(target)));
    } else {
      io_.bind_output(name, to_tensor(target, name, Access::write));
    }
  }

  void bind_count(const std::string& name, nb::handle count) {
    const auto turn = take_turn();
    io_.bind_count(name, to_tensor(count, name, Access::write));
  }

  void clear_inputs() {
    const auto turn = take_turn();
    io_.clear_inputs();
    foreign_inputs_.clear();
  }
  void clear_outputs() {
    const auto turn = take_turn();
    io_.clear_outputs();
  }

  void run(std::uintptr_t stream) {
    const auto turn = take_turn();
    io_.run(to_stream(stream));
  }

  void run_async(std::uintptr_t stream) {
    const auto turn = take_turn();
    io_.run_async(to_stream(stream));
  }

  std::vector<double> profile(std::uintptr_t stream) {
    const auto turn = take_turn();
    return io_.profile(to_stream(stream));
  }

  nb::dict outputs() {
    const auto turn = take_turn();
    return to_results(io_.outputs(), foreign_inputs_.empty());
  }

 private:
  /// Runs release the GIL, so another thread could otherwise replace the arrays that one is using.
  std::unique_lock<std::mutex> take_turn() {
    std::unique_lock turn(in_use_, std::try_to_lock);
    if (!turn) refuse("another thread is using this binding");
    return turn;
  }

  std::mutex in_use_;
  IoBinding io_;
  std::set<std::string> foreign_inputs_;
};

/// A batch size, or each input's shape.
using Sizes = std::optional<std::variant<std::int64_t, std::vector<Shape>>>;

InputShapes to_input_shapes(const Sizes& sizes) {
  return sizes ? std::visit([](const auto& given) { return InputShapes(given); }, *sizes) : InputShapes();
}

nb::list output_shapes(Context& context, const Sizes& sizes) {
  nb::list shapes;
  for (const Shape& shape : context.output_shapes(to_input_shapes(sizes))) shapes.append(to_tuple(shape));
  return shapes;
}

}  // namespace

void define_context(nb::module_& module) {
  nb::class_<ArrayBinding>(module, "IoBinding", "Named inputs and outputs, bound once and run many times.")
      .def("bind_input", &ArrayBinding::bind_input, "name"_a, "array"_a,
           "Each run reads what the array holds then.")
      .def("bind_output", &ArrayBinding::bind_output, "name"_a, "target"_a,
           "`target` is an array to write to, or the name of a device to allocate on.")
      .def("bind_count", &ArrayBinding::bind_count, "name"_a, "count"_a,
           "Each run leaves the number of a counted output's rows in `count`, one int64 on the engine's "
           "device.")
      .def("clear_inputs", &ArrayBinding::clear_inputs)
      .def("clear_outputs", &ArrayBinding::clear_outputs)
      .def("run", &ArrayBinding::run, "stream"_a = 0, ReleasesGil(), "Runs on `stream`, and waits for it.")
      .def("run_async", &ArrayBinding::run_async, "stream"_a = 0, ReleasesGil(), "Queues a run on `stream`.")
      .def("profile", &ArrayBinding::profile, "stream"_a = 0, ReleasesGil(),
           "Runs, and gives the microseconds that each of the engine's steps adds.")
      .def("outputs", &ArrayBinding::outputs, "The outputs of the latest run, in the model's order.");

  nb::class_<Context>(module, "Context", "What one caller needs to run an engine. One thread at a time.")
      .def(
          "bind",
          [](Context& self, nb::handle inputs, nb::handle outputs) {
            return new ArrayBinding(self, inputs, outputs);
          },
          "inputs"_a = nb::dict(), "outputs"_a = nb::dict())
      .def("output_shapes", output_shapes, "shapes"_a = nb::none(),
           "For a batch size, or a list of the inputs' shapes.")
      .def(
          "prepare", [](Context& self, const Sizes& sizes) { self.prepare(to_input_shapes(sizes)); },
          "shapes"_a = nb::none(), ReleasesGil(),
          "Does the work that the first run with these shapes would do.")
      .def("check", &Context::check, "Raises an error that a finished `run_async` met on the device.")
      .def("cancel", &Context::cancel, "Ends the run that is in a loop now. Any thread may call it.")
      .def("trim", &Context::trim, ReleasesGil(), "Frees the memory that has grown with the runs.");
}

}  // namespace stoker::python
