#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace stoker::cli {

/// The flags of TensorRT's trtexec, as they were typed, with its defaults.
struct TrtexecFlags {
  std::filesystem::path onnx, save_engine, load_engine;
  std::string device;

  bool fp16 = false, bf16 = false, no_tf32 = false, strongly_typed = false;
  std::string layer_precisions;
  std::string shapes, min_shapes, opt_shapes, max_shapes;
  std::string input_formats, output_formats;
  std::string workspace, pool_sizes;
  int optimization_level = 3;

  bool skips_inference = false;
  std::string inputs;
  double warm_up_milliseconds = 200;
  double seconds = 3;
  int iterations = 10;
  bool dumps_profile = false, dumps_layers = false, dumps_output = false;
  std::filesystem::path output_file;

  /// All the rest.
  std::vector<std::string> others;
};

void trtexec_command(const TrtexecFlags& flags);

}  // namespace stoker::cli
