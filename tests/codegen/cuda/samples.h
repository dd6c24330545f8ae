#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "support/sketch.h"

namespace stoker::test {

/// A small graph that reaches one kernel or rule of the CUDA target.
struct Sample {
  std::string name;
  std::function<ir::Edges(Sketch&)> outputs;
  /// Whether a lower precision changes how it is computed.
  bool has_contraction = false;

  void draw(Sketch& sketch) const { sketch.finish(outputs(sketch)); }
};

inline void PrintTo(const Sample& sample, std::ostream* out) {
  *out << sample.name;
}  // NOLINT: GoogleTest's name

const std::vector<Sample>& samples();

}  // namespace stoker::test
