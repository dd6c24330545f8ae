#include <fmt/format.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/variant.h>
#include <stoker/build.h>
#include <stoker/io_binding.h>

#include <algorithm>
#include <mutex>
#include <ranges>

#include "call.h"
#include "options.h"
#include "source.h"

namespace stoker::python {
namespace {

/// An engine that runs without a context of the caller's: it keeps one for each call that is under way at
/// once.
class CallableEngine : public PlanInfo {
 public:
  explicit CallableEngine(const Engine& engine) : PlanInfo(engine.info()), engine_(engine) {
    for (const Binding& input : inputs()) input_names_.push_back(input.name);
  }

  const Engine& engine() const { return engine_; }

  nb::dict run(nb::handle inputs, std::uintptr_t stream) {
    return call_by_name(inputs, input_names_, runner(stream));
  }
  nb::object call(const nb::args& inputs, std::uintptr_t stream, const nb::kwargs& named) {
    return call_by_position(inputs, named, input_names_, runner(stream));
  }

 private:
  Runner runner(std::uintptr_t stream) {
    return [this, stream](const NamedTensors& inputs) { return run_tensors(inputs, to_stream(stream)); };
  }

  NamedTensors run_tensors(const NamedTensors& inputs, Stream stream) {
    const bool on_gpu =
        std::ranges::any_of(inputs, [](const auto& input) { return input.second.device().is_cuda(); });
    IoBinding io = take_binding();
    try {
      for (const auto& [name, tensor] : inputs) io.bind_input(name, tensor);
      for (const Binding& output : outputs()) io.bind_output(output.name, on_gpu ? engine_.device() : cpu());
      io.run(stream);
    } catch (const Error& error) {
      // A refused call has queued nothing, and must not cost the context, which holds the plan's state.
      if (error.code() == ErrorCode::invalid_argument) give_back(std::move(io));
      throw;
    }
    NamedTensors results = io.outputs();
    give_back(std::move(io));
    return results;
  }

  void give_back(IoBinding io) {
    io.clear_inputs();
    io.clear_outputs();
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(io));
  }

  IoBinding take_binding() {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      IoBinding io = std::move(idle_.back());
      idle_.pop_back();
      return io;
    }
    Context context = engine_.create_context();
    return IoBinding(context);
  }

  Engine engine_;
  std::vector<std::string> input_names_;
  std::mutex mutex_;
  std::vector<IoBinding> idle_;
};

CallableEngine* build_engine(nb::handle model, const nb::kwargs& arguments) {
  const BuildOptions options = read_options(arguments);
  return new CallableEngine(
      with_content(model, [&](const auto& content) { return build(content, options); }));
}

Engine load_plan(nb::handle plan, std::optional<std::string_view> device, int threads) {
  LoadOptions options{.threads = threads};
  if (device) options.device = parse_device(*device);
  return with_source(plan, [&](auto& source) { return Engine::load(source, options); });
}

CallableEngine* load_engine(nb::handle plan, std::optional<std::string_view> device, int threads) {
  return new CallableEngine(load_plan(plan, device, threads));
}

PlanInfo inspect_plan(nb::handle plan) {
  return with_source(plan, [](auto& source) { return Engine::inspect(source); });
}

nb::bytes serialize(const CallableEngine& self) {
  const std::size_t size = self.engine().serialized_bytes();
  PyObject* const unset = PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size));
  if (!unset) throw nb::python_error();
  auto bytes = nb::steal<nb::bytes>(unset);
  const std::span content(reinterpret_cast<std::byte*>(PyBytes_AS_STRING(unset)), size);
  without_gil([&] { self.engine().serialize(content); });
  return bytes;
}

std::optional<Binding> find_binding(const CallableEngine& self,
                                    const std::variant<std::int64_t, std::string>& key) {
  return std::visit([&](const auto& name_or_index) { return self.engine().binding(name_or_index); }, key);
}

std::string describe(const CallableEngine& self) {
  const auto names = std::views::transform(&Binding::name);
  return fmt::format("Engine({}, {}: {} -> {})", self.target, to_string(self.precision),
                     fmt::join(self.inputs() | names, ", "), fmt::join(self.outputs() | names, ", "));
}

}  // namespace

void define_engine(nb::module_& module) {
  nb::class_<CallableEngine, PlanInfo>(module, "Engine",
                                       "One compiled plan with its weights. Threads may share it.")
      .def_prop_ro("device", [](const CallableEngine& self) { return to_string(self.engine().device()); })
      .def_prop_ro("can_run", [](const CallableEngine& self) { return self.engine().can_run(); })
      .def("__repr__", describe)
      .def("binding", find_binding, "key"_a, "By name or index, or None where there is none.")
      .def(
          "save",
          [](const CallableEngine& self, const std::filesystem::path& path) { self.engine().save(path); },
          "path"_a, ReleasesGil())
      .def("serialize", serialize)
      .def("__getstate__",
           [](const CallableEngine& self) {
             return nb::make_tuple(serialize(self), to_string(self.engine().device()));
           })
      .def("__setstate__",
           [](CallableEngine* self, const nb::tuple& state) {
             new (self) CallableEngine(load_plan(state[0], nb::cast<std::string>(state[1]), 0));
           })
      .def(
          "create_context",
          [](const CallableEngine& self, std::optional<std::size_t> memory_limit) {
            return self.engine().create_context({.memory_limit = memory_limit});
          },
          nb::kw_only(), "memory_limit"_a = nb::none(), ReleasesGil())
      .def("run", &CallableEngine::run, "inputs"_a, "stream"_a = 0,
           "Takes the inputs by name, waits, and gives a dict of the outputs in the model's order.")
      .def("__call__", &CallableEngine::call, "inputs"_a, "stream"_a = 0, "named"_a,
           "Takes the inputs in order or by name, waits, and gives one output alone or several as a tuple.");

  module.def("build", build_engine, "model"_a, "options"_a,
             "Compiles a model from a path, bytes or a binary file.");
  module.def(
      "load", load_engine, "plan"_a, nb::kw_only(), "device"_a = nb::none(), "threads"_a = 0,
      "Loads a plan from a path, bytes or a binary file. A CUDA plan holds code: trust it like a library.");
  module.def("inspect", inspect_plan, "plan"_a, "Reads a plan's description without loading it.");
}

}  // namespace stoker::python
