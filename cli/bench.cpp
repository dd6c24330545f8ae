// `stoker bench`.

#include <stoker/device.h>

#include <numeric>

#include "elements.h"
#include "options.h"
#include "profile.h"
#include "text.h"
#include "timing.h"

namespace stoker::cli {
namespace {

bool has_batch(const Binding& input) { return !input.dims.empty() && input.dims[0] == dynamic; }

/// The inputs that `--input` gave, and made-up ones for the rest, in the engine's order and on its device.
std::vector<Tensor> choose_inputs(const Arguments& arguments, const Engine& engine) {
  const NamedTensors given = read_inputs(arguments, engine);
  const std::map<std::string, ShapeRange> shapes = build_options(arguments).shapes;
  for (const auto& [name, range] : shapes) {
    if (const auto binding = engine.binding(name); !binding || !binding->is_input) {
      refuse("--shape: the plan has no input \"{}\"", name);
    }
  }
  if (const BatchRange range = engine.batch();
      arguments.batch && (arguments.batch < range.min || arguments.batch > range.max)) {
    refuse("--batch {} is outside this plan's range {}..{}", *arguments.batch, range.min, range.max);
  }

  std::vector<Tensor> inputs;
  for (const Binding& input : engine.inputs()) {
    Shape shape = shapes.contains(input.name) ? shapes.at(input.name).opt : input.range.opt;
    if (arguments.batch && has_batch(input) && !shape.empty()) shape[0] = *arguments.batch;
    const Tensor host = given.contains(input.name) ? given.at(input.name) : sample_tensor(input.type, shape);
    inputs.push_back(host.to(engine.device()));
  }
  return inputs;
}

void require_optimum(const Engine& engine, const std::vector<Tensor>& inputs) {
  for (const Binding& input : engine.inputs()) {
    if (inputs[input.index].shape() == input.range.opt) continue;
    refuse("--profile counts work at the optimum, where \"{}\" is {}; build with --shape for another size",
           input.name, format_shape(input.range.opt));
  }
}

std::int64_t batch_of(const Engine& engine, const std::vector<Tensor>& inputs) {
  for (const Binding& input : engine.inputs()) {
    if (has_batch(input)) return inputs[input.index].shape()[0];
  }
  return engine.batch().opt;
}

Json shapes_of(const Engine& engine, const std::vector<Tensor>& inputs) {
  Json shapes = Json::object();
  for (const Binding& input : engine.inputs()) shapes[input.name] = inputs[input.index].shape();
  return shapes;
}

/// Runs once to learn the outputs' shapes, and keeps their buffers so that no timed run allocates.
IoBinding bind_all(Context& context, const std::vector<Tensor>& inputs, Stream stream) {
  const Engine engine = context.engine();
  IoBinding io(context);
  for (const Binding& input : engine.inputs()) io.bind_input(input.name, inputs[input.index]);
  io.run(stream);
  for (const auto& [name, tensor] : io.outputs()) {
    if (!engine.binding(name)->is_sized_by_data) io.bind_output(name, tensor);
  }
  return io;
}

/// With runs queued back to back, so that a GPU never waits for the host.
double runs_per_second(IoBinding& io, const OwnedStream& stream, std::size_t runs) {
  const std::vector<double> total = time_calls(1, 0, [&] {
    for (std::size_t run = 0; run < runs; ++run) io.run_async(stream);
    stream.synchronize();
  });
  return 1e6 * runs / total[0];
}

void print_report(const Json& report) {
  const auto time = [&](const char* key) { return format_microseconds(report[key].get<double>()); };
  fmt::print("{}, {}, batch {}, {} runs\n", report["device"].get<std::string>(),
             report["precision"].get<std::string>(), report["batch"].get<std::int64_t>(),
             report["runs"].get<std::size_t>());
  for (const auto& [name, shape] : report["shapes"].items()) {
    fmt::print("Input {}: {}\n", printable(name), format_shape(shape.get<Shape>()));
  }
  fmt::print("Latency: median {}, 99th percentile {}, least {}\n", time("median_us"), time("p99_us"),
             time("min_us"));
  fmt::print("Throughput: {:.1f} samples/s\n", report["samples_per_second"].get<double>());
}

}  // namespace

void bench_command(const Arguments& arguments) {
  const Engine engine = open_engine(arguments);
  const std::vector<Tensor> inputs = choose_inputs(arguments, engine);
  if (arguments.profile) require_optimum(engine, inputs);
  const OwnedStream stream(engine.device());
  Context context = engine.create_context();
  IoBinding io = bind_all(context, inputs, stream);

  const auto run = [&] { io.run(stream); };
  time_calls(1, arguments.warm_up_seconds, run);
  const std::vector<double> times =
      time_calls(arguments.runs.value_or(1), arguments.runs ? 0 : arguments.seconds, run);
  const std::int64_t batch = batch_of(engine, inputs);
  Json report{{"device", to_string(engine.device())},
              {"precision", to_string(engine.info().precision)},
              {"batch", batch},
              {"shapes", shapes_of(engine, inputs)},
              {"runs", times.size()},
              {"median_us", percentile(times, 0.5)},
              {"p99_us", percentile(times, 0.99)},
              {"min_us", percentile(times, 0)},
              {"mean_us", std::reduce(times.begin(), times.end()) / times.size()},
              {"samples_per_second", batch * runs_per_second(io, stream, (times.size() + 1) / 2)}};

  std::optional<Profile> profile;
  if (arguments.profile) profile.emplace(engine, io, stream, arguments.threads);
  if (arguments.json) {
    if (profile) report["profile"] = profile->to_json();
    return print_json(report);
  }
  print_report(report);
  if (profile) profile->print();
}

}  // namespace stoker::cli
