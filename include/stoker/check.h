#pragma once

#include <optional>
#include <string>
#include <vector>

#include <stoker/build_options.h>
#include <stoker/engine.h>
#include <stoker/network.h>
#include <stoker/tensor.h>

namespace stoker {

struct CheckOptions {
  /// The most error that passes. The default is 1e-4 for fp32, 1e-2 for tf32 and fp16, and 5e-2 for bf16,
  /// by the lowest of the precision and the outputs' types.
  std::optional<double> tolerance;
  /// What the engine was built with, so that parts of the network can be built alike.
  BuildOptions build;
};

/// How far a result is from the reference.
struct Difference {
  /// Of an output or a node.
  std::string name;
  /// The relative L2 error of floats, or the share of other elements that differ. It is infinite where the
  /// shapes differ, or where only one side has a NaN or an infinity.
  double error = 0;
};

struct CheckReport {
  double tolerance = 0;
  std::vector<Difference> outputs;
  /// Where an output fails: the node whose result is over the tolerance, though all that is in use before it
  /// is within. There is none if the network passes when it is built again.
  std::optional<Difference> first_node;

  bool passes() const {
    for (const Difference& output : outputs) {
      if (output.error > tolerance) return false;
    }
    return true;
  }
};

/// Compares an engine with its network in fp32 on the CPU. If they differ, it bisects the network to find
/// where, which takes two builds for each doubling of its nodes. For an engine that was built for a named
/// `gpu`, the CPU imitates a GPU's rounding.
STOKER_API CheckReport check(const Engine& engine, const Network& network, const NamedTensors& inputs,
                             const CheckOptions& options = {});

}  // namespace stoker
