// The C++ and C columns of `python -m bench.interfaces`, as lines of "interface feature microseconds".
//
//   interfaces_bench MODEL PLAN SCRATCH_FILE
//
// The plan is the model's, for the CPU, with one input and one output of fixed shapes.

#include <fmt/core.h>
#include <stoker/c_api.h>
#include <stoker/stoker.h>

#include <cstring>
#include <functional>

#include "caller.h"

namespace {

struct Files {
  const char *model, *plan, *scratch;
};

void report(std::string_view interface, std::string_view feature, const std::function<void()>& work) {
  work();
  std::vector<double> times;
  for (double total = 0; times.size() < 5 || total < 0.15; total += times.back())
    times.push_back(bench::seconds_of(work));
  fmt::print("{} {} {}\n", interface, feature, 1e6 * bench::quantile(times, 0.5));
}

void time_cpp(const Files& files, std::span<const std::byte> model, const stoker::Tensor& x,
              const stoker::Tensor& y) {
  using namespace stoker;
  const BuildOptions options{.device = cpu()};
  const Engine engine = Engine::load(files.plan);
  const std::vector<std::byte> bytes = engine.serialize();
  Context context = engine.create_context();
  IoBinding io(context);
  const Module module = Module::load(files.model, options);

  const auto time = std::bind_front(report, "C++");
  time("build", [&] { build(files.model, options).save(files.scratch); });
  time("build_bytes", [&] { build(model, options); });
  time("serialize", [&] { engine.serialize(); });
  time("load", [&] { Engine::load(files.plan); });
  time("load_bytes", [&] { Engine::load(bytes); });
  time("inspect", [&] { Engine::inspect(files.plan); });
  time("run_bound", [&] { context.infer({x.data()}, {y.data()}); });
  time("run", [&] {
    io.bind_input(engine.inputs()[0].name, x);
    io.run();
    io.outputs();
  });
  time("profile", [&] { context.profile({x.data()}, {y.data()}); });
  time("module", [&] { module.forward({x}); });
  time("check", [&] {
    const Network network = Network::parse(files.model);
    check(build(network, options), network, {{engine.inputs()[0].name, x}});
  });
  time("load_and_run", [&] { Engine::load(files.plan).create_context().infer({x.data()}, {y.data()}); });
}

void require(stoker_status status) {
  if (status != STOKER_OK) throw std::runtime_error(stoker_last_error());
}

/// Calls a function that makes a handle, and frees that when the result goes.
template <class Handle, class Function, class... Arguments>
auto make(void (*free)(Handle*), Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  require(function(arguments..., &handle));
  return std::unique_ptr<Handle, decltype(free)>(handle, free);
}

void time_c(const Files& files, std::span<const std::byte> model, const void* x, void* y) {
  const stoker_build_options options{.struct_size = sizeof options, .device = {STOKER_DEVICE_CPU}};
  const auto load = [&] { return make(stoker_engine_free, stoker_load_file, files.plan, nullptr); };
  const auto engine = load();
  const stoker_plan_info& info = *stoker_engine_info(engine.get());
  const stoker_binding& input = *info.bindings[0];
  const std::size_t size = stoker_engine_serialized_bytes(engine.get());
  const auto serialize = [&] {
    auto to = std::make_unique_for_overwrite<char[]>(size);
    require(stoker_engine_serialize(engine.get(), to.get(), size));
    return to;
  };
  const auto bytes = serialize();
  const auto context = make(stoker_context_free, stoker_context_create, engine.get(), nullptr);
  const auto io = make(stoker_io_free, stoker_io_create, context.get());
  const auto module = make(stoker_module_free, stoker_module_load_file, files.model, &options);
  const auto tensor =
      make(stoker_tensor_free, stoker_tensor_borrow, x, input.type, input.dims, options.device, nullptr);
  std::vector<double> step_times(info.step_count);

  const auto time = std::bind_front(report, "C");
  time("build", [&] {
    require(stoker_engine_save(make(stoker_engine_free, stoker_build_file, files.model, &options).get(),
                               files.scratch));
  });
  time("build_bytes",
       [&] { make(stoker_engine_free, stoker_build_memory, model.data(), model.size(), &options); });
  time("serialize", serialize);
  time("load", load);
  time("load_bytes", [&] { make(stoker_engine_free, stoker_load_memory, bytes.get(), size, nullptr); });
  time("inspect", [&] { make(stoker_plan_info_free, stoker_inspect_file, files.plan); });
  time("run_bound", [&] { require(stoker_context_infer(context.get(), &x, &y, nullptr, nullptr)); });
  time("run", [&] {
    stoker_tensor* output = nullptr;
    require(stoker_io_bind_input(io.get(), input.name, tensor.get()));
    require(stoker_io_run(io.get(), nullptr));
    require(stoker_io_outputs(io.get(), &output, 1));
    stoker_tensor_free(output);
  });
  time("profile",
       [&] { require(stoker_context_profile(context.get(), &x, &y, nullptr, nullptr, step_times.data())); });
  time("module", [&] {
    const auto value = make(stoker_value_free, stoker_value_tensor, tensor.get());
    const stoker_argument argument{.value = value.get()};
    make(stoker_value_free, stoker_module_call, module.get(), "forward", &argument, 1, nullptr);
  });
  time("load_and_run", [&] {
    const auto fresh = make(stoker_context_free, stoker_context_create, load().get(), nullptr);
    require(stoker_context_infer(fresh.get(), &x, &y, nullptr, nullptr));
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: interfaces_bench MODEL PLAN SCRATCH_FILE");
  const Files files{argv[1], argv[2], argv[3]};
  const stoker::PlanInfo info = stoker::Engine::inspect(files.plan);
  const stoker::Tensor x(info.inputs()[0].type, info.inputs()[0].dims);
  const stoker::Tensor y(info.outputs()[0].type, info.outputs()[0].dims);
  std::memset(x.data(), 0, x.bytes());
  std::vector<std::byte> model(std::filesystem::file_size(files.model));
  stoker::FileReader(files.model).read(model);
  time_cpp(files, model, x, y);
  time_c(files, model, x.data(), y.data());
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
