// The `stoker` command's flags.

#include <CLI/CLI.hpp>

#include "commands.h"
#include "logging.h"
#include "text.h"
#include "trtexec.h"

namespace stoker::cli {
namespace {

constexpr int failed_check_status = 3;

/// A flag that may be repeated, with one value each time, so that it never swallows the file's name.
void add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
              const std::string& form, const std::string& help) {
  command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

void add_verbose(CLI::App& command) {
  command.add_flag_callback("-v,--verbose", [] { start_logging(true); }, "Print what Stoker does");
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Arguments& arguments,
                      void (*action)(const Arguments&)) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&arguments, action] { action(arguments); });
  command.add_option("FILE", arguments.file, name == "build" ? "A model" : "A model or a plan")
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
  // Given the optional itself, CLI11 would take it for a count and set it to zero.
  command.add_flag_function(
      "--tune,!--no-tune", [&](std::int64_t count) { arguments.tune = count > 0; },
      "Choose GPU kernels by measurement, or not");
  command.add_flag("--driver-only", arguments.driver_only, "Need no NVIDIA library but the driver");
  command.add_option("--threads", arguments.threads, "CPU threads; the default is all")
      ->check(CLI::Range(0, 4096));
  command
      .add_option_function<std::string>(
          "--memory-limit",
          [&arguments](const std::string& text) {
            arguments.memory_limit = parse_size(text, 'B');
            if (!arguments.memory_limit)
              throw CLI::ValidationError("--memory-limit", "it is not a size such as 512MiB or 1.5G");
          },
          "The most memory that a run may work in")
      ->type_name("512MiB");
  command.add_flag("--json", arguments.json, "Print the result as JSON");
  add_verbose(command);
  return command;
}

void add_gpu(CLI::App& command, Arguments& arguments) {
  command.add_option("--gpu", arguments.gpu, "Build for this architecture, with no GPU present")
      ->type_name("sm_87");
}

void add_inputs(CLI::App& command, Arguments& arguments) {
  add_list(command, "-i,--input", arguments.inputs, "NAME=FILE.npy", "An input's values");
}

void add_made_up_inputs(CLI::App& command, Arguments& arguments) {
  add_inputs(command, arguments);
  command.add_option("--batch", arguments.batch, "The batch to run; the default is the optimum")
      ->check(CLI::Range(1, 1 << 30));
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
  add_made_up_inputs(bench, arguments);
  bench.add_option("--seconds", arguments.seconds, "Measure for at least this long; the default is 1")
      ->check(up_to_an_hour);
  bench.add_option("--runs", arguments.runs, "Measure at least this many runs")
      ->check(CLI::Range(1, 100'000'000));
  bench.add_option("--warm-up", arguments.warm_up_seconds, "Seconds to run before measuring")
      ->check(up_to_an_hour)
      ->capture_default_str();
  bench.add_flag("--profile", arguments.profile, "Time each step, beside the device's roofline");
  bench.add_option("--trace", arguments.trace, "Write the steps' times as a trace for Perfetto")
      ->type_name("FILE.json");
}

void add_check(CLI::App& app, Arguments& arguments) {
  CLI::App& check = add_command(app, "check", "Compare with fp32 on the CPU, and find the node that diverges",
                                arguments, [](const Arguments& given) {
                                  if (!check_command(given)) throw CLI::RuntimeError(failed_check_status);
                                });
  add_made_up_inputs(check, arguments);
  check.add_option("--gpu", arguments.gpu, "With no GPU present: imitate one's rounding on the CPU")
      ->type_name("sm_87");
  check.add_option("--model", arguments.model, "For a plan: the model to compare it with")->type_name("FILE");
  check.add_option("--tolerance", arguments.tolerance,
                   "The most relative error; the default suits the precision");
}

void add_trtexec(CLI::App& app, TrtexecFlags& flags) {
  CLI::App& command =
      *app.add_subcommand("trtexec", "Build and time a model with the flags of TensorRT's trtexec");
  command.allow_extras()->option_defaults()->take_last();
  command.callback([&] {
    flags.others = command.remaining();
    trtexec_command(flags);
  });
  const auto option = [&](const std::string& flag, auto& value, const std::string& form,
                          const std::string& help) {
    return command.add_option(flag, value, help)->type_name(form);
  };
  option("--onnx", flags.onnx, "FILE", "The model to build");
  option("--saveEngine", flags.save_engine, "FILE", "The plan to write");
  option("--loadEngine", flags.load_engine, "FILE", "A plan to run in place of a model");
  option("--device", flags.device, "N|cpu", "The default is the GPU where there is one");
  command.add_flag("--fp16", flags.fp16, "Compute in fp16");
  command.add_flag("--bf16", flags.bf16, "Compute in bf16");
  command.add_flag("--noTF32", flags.no_tf32, "Compute in true fp32; the default is TF32");
  command.add_flag("--stronglyTyped", flags.strongly_typed, "Compute in the model's own types");
  option("--layerPrecisions", flags.layer_precisions, "NODE:fp32,...", "Nodes to keep in fp32");
  option("--shapes", flags.shapes, "NAME:1x3x224x224,...", "The shapes to run");
  option("--minShapes", flags.min_shapes, "NAME:SHAPE,...", "The least shapes of the plan's range");
  option("--optShapes", flags.opt_shapes, "NAME:SHAPE,...", "The shapes to choose kernels for");
  option("--maxShapes", flags.max_shapes, "NAME:SHAPE,...", "The largest shapes of the range");
  option("--inputIOFormats", flags.input_formats, "fp16:chw,...",
         "The inputs' types, in order or once for all");
  option("--outputIOFormats", flags.output_formats, "fp16:chw,...", "The same for the outputs");
  option("--workspace", flags.workspace, "MiB", "The most scratch that a run may use");
  option("--memPoolSize", flags.pool_sizes, "workspace:MiB", "The same");
  option("--builderOptimizationLevel", flags.optimization_level, "N", "0 builds without tuning");
  command.add_flag("--skipInference,--buildOnly", flags.skips_inference, "Stop once the plan is built");
  option("--loadInputs", flags.inputs, "NAME:FILE,...", "Files of bare elements");
  option("--warmUp", flags.warm_up_milliseconds, "MS", "How long to run first")
      ->check(CLI::Range(0.0, 3.6e6));
  option("--duration", flags.seconds, "SECONDS", "Measure for at least this long")
      ->check(CLI::Range(0.0, 3600.0));
  option("--iterations", flags.iterations, "N", "Measure at least this many runs")
      ->check(CLI::Range(0, 100'000'000));
  command.add_flag("--dumpProfile", flags.dumps_profile, "Time each step");
  command.add_flag("--dumpLayerInfo", flags.dumps_layers, "List the bindings and the steps");
  command.add_flag("--dumpOutput", flags.dumps_output, "Print the outputs");
  option("--exportOutput", flags.output_file, "FILE.json", "Write the outputs");
  add_verbose(command);
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
  using namespace stoker::cli;
  CLI::App app("Stoker compiles neural networks for NVIDIA GPUs and for CPUs, and runs them.", "stoker");
  Arguments arguments;
  TrtexecFlags trtexec_flags;
  try {
    app.set_version_flag("--version", STOKER_VERSION);
    // With a minimum of one, a mistyped command would be reported as a missing one.
    app.require_subcommand(0, 1);
    add_commands(app, arguments);
    add_check(app, arguments);
    add_trtexec(app, trtexec_flags);
    start_logging(false);
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError::Subcommand(1);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    return 0;
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", printable_lines(error.what()));
    return 1;
  }
}
