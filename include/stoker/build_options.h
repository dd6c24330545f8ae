#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <stoker/types.h>

namespace stoker {

struct BuildOptions {
  /// The default is the calling thread's current GPU where there is one, else the CPU.
  std::optional<Device> device;
  /// The default is the model's own.
  std::optional<Precision> precision;
  /// One shape or a range, by input name. A dynamic dimension that is left out takes any size.
  std::map<std::string, ShapeRange> shapes;
  /// Types that inputs and outputs take in place of the model's, by name.
  std::map<std::string, DataType> io_types;
  /// Whether GPU kernels are chosen by measurement. The default is yes for `build` and no for a `Module`.
  std::optional<bool> tune;
  /// CPU threads. 0 means all that the process may use.
  int threads = 0;
  /// Names of the model's nodes that stay in fp32 under a lower precision.
  std::vector<std::string> keep_fp32;
  /// An architecture such as "sm_87" to build for without that GPU. The engine can then be saved, not run.
  std::string gpu;
  /// Makes sure that the plan needs no NVIDIA library but the driver.
  bool driver_only = false;
  /// Holds a Hopper GPU to the kernels that other GPUs get, so that those can be tested and timed on it.
  bool portable_kernels = false;
};

}  // namespace stoker
