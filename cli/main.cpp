// The `stoker` command's flags.

#include <stoker/log.h>

#include <CLI/CLI.hpp>

#include "commands.h"
#include "text.h"

namespace stoker::cli {
namespace {

/// A flag that may be repeated, with one value each time, so that it never swallows the file's name.
void add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
              const std::string& form, const std::string& help) {
  command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

void log_from(LogLevel least) {
  set_log_callback(
      [](LogLevel level, std::string_view message) {
        fmt::print(stderr, "{}{}\n", level == LogLevel::warning ? "warning: " : "", printable_lines(message));
      },
      least);
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Arguments& arguments,
                      void (*action)(const Arguments&)) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&arguments, action] { action(arguments); });
  command.add_option("FILE", arguments.file, name == "build" ? "An ONNX model" : "An ONNX model or a plan")
      ->type_name("")
      ->required();
  command.add_option("--device", arguments.device, "The default is the GPU where there is one")
      ->type_name("cpu|cuda[:N]");
  command.add_option("--precision", arguments.precision, "The default is the model's own")
      ->type_name("fp32|tf32|fp16|bf16");
  add_list(command, "--shape", arguments.shapes, "NAME=1x3x224x224[:OPT:MAX]",
           "An input's shape, or its range");
  add_list(command, "--io-type", arguments.io_types, "NAME=TYPE", "Another type for an input or an output");
  add_list(command, "--keep-fp32", arguments.keep_fp32, "NODE", "A node to keep in fp32");
  command.add_flag("--tune,!--no-tune", arguments.tune, "Choose GPU kernels by measurement, or not");
  command.add_flag("--driver-only", arguments.driver_only, "Need no NVIDIA library but the driver");
  command.add_option("--threads", arguments.threads, "CPU threads; the default is all")
      ->check(CLI::Range(0, 4096));
  command.add_flag("--json", arguments.json, "Print the result as JSON");
  command.add_flag_callback("-v,--verbose", [] { log_from(LogLevel::debug); }, "Print what Stoker does");
  return command;
}

void add_gpu(CLI::App& command, Arguments& arguments) {
  command.add_option("--gpu", arguments.gpu, "Build for this architecture, with no GPU present")
      ->type_name("sm_87");
}

void add_inputs(CLI::App& command, Arguments& arguments) {
  add_list(command, "-i,--input", arguments.inputs, "NAME=FILE.npy", "An input's values");
}

void add_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& build = add_command(app, "build", "Compile a model to a plan", arguments, build_command);
  build.add_option("-o,--output", arguments.plan, "The plan to write")->type_name("PLAN")->required();
  add_gpu(build, arguments);

  CLI::App& run = add_command(app, "run", "Run a model or a plan on .npy files", arguments, run_command);
  add_inputs(run, arguments);
  run.add_option("--output-dir", arguments.output_folder, "Write each output to DIR/NAME.npy")
      ->type_name("DIR");

  CLI::App& inspect =
      add_command(app, "inspect", "Show bindings, memory and steps", arguments, inspect_command);
  inspect.add_flag("--steps", arguments.lists_steps, "List every step");
  add_gpu(inspect, arguments);

  CLI::App& bench = add_command(app, "bench", "Measure latency and throughput", arguments, bench_command);
  const CLI::Range up_to_an_hour(0.0, 3600.0);
  add_inputs(bench, arguments);
  bench.add_option("--batch", arguments.batch, "The batch to run; the default is the optimum")
      ->check(CLI::Range(1, 1 << 30));
  bench.add_option("--seconds", arguments.seconds, "How long to measure")
      ->check(up_to_an_hour)
      ->capture_default_str();
  bench.add_option("--runs", arguments.runs, "Measure this many runs instead")
      ->check(CLI::Range(1, 100'000'000));
  bench.add_option("--warm-up", arguments.warm_up_seconds, "Seconds to run before measuring")
      ->check(up_to_an_hour)
      ->capture_default_str();
  bench.add_flag("--profile", arguments.profile, "Time each step, beside the device's roofline");
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
  using namespace stoker::cli;
  CLI::App app("Stoker compiles neural networks for NVIDIA GPUs and for CPUs, and runs them.", "stoker");
  Arguments arguments;
  try {
    app.set_version_flag("--version", STOKER_VERSION);
    // With a minimum of one, a mistyped command would be reported as a missing one.
    app.require_subcommand(0, 1);
    add_commands(app, arguments);
    log_from(stoker::LogLevel::warning);
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError::Subcommand(1);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", printable_lines(error.what()));
    return 1;
  }
}
