#pragma once

#include <stoker/tensor.h>

#include <map>
#include <optional>
#include <vector>

#include "ir/builder.h"

namespace stoker::test {

/// A graph under construction, with seeded values for its inputs.
class Sketch {
 public:
  /// A dimension that is `size` in this run, and may be from 1 to `most`. By default that size is its
  /// optimum.
  Dim varying(std::int64_t size, std::int64_t most = shape::infinity,
              std::optional<std::int64_t> optimum = {});
  ir::Edge input(const Dims& shape, DataType type = DataType::fp32, double low = -1, double high = 1);
  ir::Edge weights(const Dims& shape, double bound = 1, DataType type = DataType::fp32);

  /// A convolution of `x` with a bias, whose outputs are about as large as its inputs.
  ir::Edge conv(ir::Edge x, std::int64_t outputs, const std::vector<ir::Sliding>& axes,
                std::int64_t groups = 1);
  ir::Edge linear(ir::Edge x, std::int64_t outputs);

  void finish(const ir::Edges& outputs);

  ir::Graph graph;
  std::vector<Tensor> inputs;

 private:
  Shape sizes_of(const Dims& dims) const;

  std::uint32_t seed_ = 0;
  /// By the id of a symbol.
  std::map<int, std::int64_t> sizes_;
};

}  // namespace stoker::test
