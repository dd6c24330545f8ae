#pragma once

#include <stoker/build_options.h>
#include <stoker/tensor.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "ir/builder.h"

namespace stoker::test {

/// A graph under construction, with seeded values for its inputs.
class Sketch {
 public:
  /// A dimension that is `size` in this run, and may be from 1 to `most`.
  Dim varying(std::int64_t size, std::int64_t most = shape::infinity) { return graph.add_symbol("n", {1, most}, size); }
  ir::Edge input(const Dims& shape, DataType type = DataType::fp32, double low = -1, double high = 1);
  ir::Edge weights(const Dims& shape, double bound = 1, DataType type = DataType::fp32);

  /// A convolution of `x` with a bias, whose outputs are about as large as its inputs.
  ir::Edge conv(ir::Edge x, std::int64_t outputs, const std::vector<ir::Sliding>& axes, std::int64_t groups = 1);
  ir::Edge linear(ir::Edge x, std::int64_t outputs);

  ir::Graph graph;
  std::vector<Tensor> inputs;

 private:
  std::uint32_t seed_ = 0;
};

/// A small graph that reaches one kernel or rule of the CUDA target.
struct Sample {
  std::string name;
  std::function<ir::Edges(Sketch&)> outputs;
  /// Whether a lower precision changes how it is computed.
  bool has_contraction = false;

  void draw(Sketch& sketch) const;
};

inline void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.name; }  // NOLINT: GoogleTest's name

const std::vector<Sample>& samples();

}  // namespace stoker::test
