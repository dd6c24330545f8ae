#pragma once

#include <stoker/engine.h>
#include <stoker/tensor.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace stoker::cli {

/// The command line, as it was typed. Each command takes some of these.
struct Arguments {
  /// A model or a plan.
  std::filesystem::path file;
  bool json = false;

  std::string device;
  int threads = 0;
  std::optional<std::size_t> memory_limit;
  std::vector<std::string> shapes;

  // How a model is built.
  std::string precision;
  std::vector<std::string> io_types;
  std::vector<std::string> keep_fp32;
  std::string gpu;
  bool driver_only = false;
  std::optional<bool> tune;

  std::filesystem::path plan;
  std::vector<std::string> inputs;
  std::filesystem::path output_folder;
  bool lists_steps = false;

  // What it is checked against.
  std::filesystem::path model;
  std::optional<double> tolerance;

  // How it is timed. Both `seconds` and `runs` are the least that it takes.
  std::optional<std::int64_t> batch;
  std::optional<double> seconds;
  double warm_up_seconds = 0.2;
  std::optional<int> runs;
  bool profile = false;
  std::filesystem::path trace;
};

void build_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);
/// Whether it passed.
bool check_command(const Arguments& arguments);

// Their parts, which `stoker trtexec` joins.

/// Saves the plan where one is named.
Engine build_and_report(const Arguments& arguments);
void print_description(const PlanInfo& plan, const Arguments& arguments);
void bench_engine(const Arguments& arguments, const Engine& engine, const NamedTensors& inputs);

}  // namespace stoker::cli
