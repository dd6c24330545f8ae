#pragma once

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

  // How it is timed.
  std::optional<std::int64_t> batch;
  double seconds = 1;
  double warm_up_seconds = 0.2;
  std::optional<int> runs;
  bool profile = false;
};

void build_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);

}  // namespace stoker::cli
