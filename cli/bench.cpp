// `stoker bench`.

#include <stoker/device.h>

#include <numeric>

#include "inputs.h"
#include "options.h"
#include "profile.h"
#include "text.h"
#include "timing.h"

namespace stoker::cli {
namespace {

bool is_at_optimum(const Engine& engine, const NamedTensors& inputs) {
  return std::ranges::all_of(
      engine.inputs(), [&](const Binding& input) { return inputs[input.name].shape() == input.range.opt; });
}

std::int64_t batch_of(const Engine& engine, const NamedTensors& inputs) {
  for (const Binding& input : engine.inputs()) {
    if (!input.dims.empty() && input.dims[0] == dynamic) return inputs[input.name].shape()[0];
  }
  return engine.batch().opt;
}

Json shapes_of(const NamedTensors& inputs) {
  Json shapes = Json::object();
  for (const auto& [name, tensor] : inputs) shapes[name] = tensor.shape();
  return shapes;
}

/// Runs once to learn the outputs' shapes, and keeps their buffers so that no timed run allocates.
IoBinding bind_all(Context& context, const NamedTensors& inputs, Stream stream) {
  const Engine engine = context.engine();
  IoBinding io(context);
  for (const auto& [name, tensor] : inputs)
    io.bind_input(name, tensor.device() == engine.device() ? tensor : tensor.to(engine.device()));
  io.run(stream);
  const NamedTensors outputs = io.outputs();
  for (const Binding& output : engine.outputs()) {
    if (!output.is_sized_by_data) io.bind_output(output.name, outputs[output.name]);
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

void bench_engine(const Arguments& arguments, const Engine& engine, const NamedTensors& inputs) {
  const OwnedStream stream(engine.device());
  Context context = engine.create_context({.memory_limit = arguments.memory_limit});
  IoBinding io = bind_all(context, inputs, stream);

  const auto run = [&] { io.run(stream); };
  time_calls(1, arguments.warm_up_seconds, run);
  const std::vector<double> times =
      time_calls(arguments.runs.value_or(1), arguments.seconds.value_or(arguments.runs ? 0 : 1), run);
  const std::int64_t batch = batch_of(engine, inputs);
  Json report{{"device", to_string(engine.device())},
              {"precision", to_string(engine.info().precision)},
              {"batch", batch},
              {"shapes", shapes_of(inputs)},
              {"runs", times.size()},
              {"median_us", percentile(times, 0.5)},
              {"p99_us", percentile(times, 0.99)},
              {"min_us", percentile(times, 0)},
              {"mean_us", std::reduce(times.begin(), times.end()) / times.size()},
              {"samples_per_second", batch * runs_per_second(io, stream, (times.size() + 1) / 2)}};

  std::optional<Profile> profile;
  if (arguments.profile || !arguments.trace.empty()) {
    // A plan counts its steps' work only at the optimum.
    const bool has_floors = arguments.profile && is_at_optimum(engine, inputs);
    profile.emplace(engine, io, stream,
                    has_floors ? std::optional(roofline_of(engine, arguments.threads)) : std::nullopt);
  }
  if (!arguments.trace.empty()) write_json(arguments.trace, profile->to_trace());
  if (arguments.json) {
    if (arguments.profile) report["profile"] = profile->to_json();
    return print_json(report);
  }
  print_report(report);
  if (arguments.profile) profile->print();
}

void bench_command(const Arguments& arguments) {
  const auto [engine, files] = open_with_files(arguments);
  bench_engine(arguments, engine, choose_inputs(arguments, engine, files));
}

}  // namespace stoker::cli
