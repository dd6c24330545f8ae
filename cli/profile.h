#pragma once

#include <stoker/io_binding.h>

#include "json.h"
#include "roofline.h"

namespace stoker::cli {

/// Each step's time beside the device's roofline.
class Profile {
 public:
  Profile(const Engine& engine, IoBinding& io, Stream stream, int threads);

  Json to_json() const;
  void print() const;

 private:
  Roofline roofline_;
  std::vector<StepInfo> steps_;
  std::vector<double> microseconds_;
};

}  // namespace stoker::cli
