#pragma once

#include <stoker/io_binding.h>

#include "json.h"
#include "roofline.h"

namespace stoker::cli {

/// Each step's time, and with a roofline its work and how near that comes to the device's peak.
class Profile {
 public:
  Profile(const Engine& engine, IoBinding& io, Stream stream, std::optional<Roofline> roofline);

  Json to_json() const;
  /// One run in the Trace Event Format, which Perfetto opens.
  Json to_trace() const;
  void print() const;

 private:
  Device device_;
  std::optional<Roofline> roofline_;
  std::vector<StepInfo> steps_;
  std::vector<double> microseconds_;
};

}  // namespace stoker::cli
