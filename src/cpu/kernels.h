#pragma once

// One function for each operation of plan/cpu.fbs, which gives their meanings and what they ask of layouts.

#include <optional>
#include <span>
#include <vector>

#include "cpu/kernel.h"
#include "cpu/layout.h"
#include "cpu/picker.h"
#include "cpu/sliding.h"
#include "scalar/program.h"

namespace stoker::kernels {

/// A scalar program and the layouts of its inputs. After another operation, the first input is its result.
struct Function {
  scalar::Program program;
  std::vector<Layout> inputs;
  /// Only in a map.
  std::vector<Lookup> lookups;
};

Kernel make_map(const Layout& result, const Function& function);

Kernel make_gather(const Layout& result, const Layout& x, const Layout& indices, int axis);
Kernel make_scatter(const Layout& result, const Layout& indices, const Layout& updates, int axis,
                    std::optional<scalar::Opcode> combine);

Kernel make_reduce(const Layout& x, scalar::Opcode combine, int threads);
Kernel make_cumulate(const Layout& result, const Layout& x, scalar::Opcode combine);
Kernel make_window(const Layout& result, const Layout& x, const std::vector<Sliding>& sliding,
                   scalar::Opcode combine);
Kernel make_arg_reduce(const Layout& result, const Layout& x, bool descending);
Kernel make_sort(const Layout& result, const Layout& x, bool descending);

Kernel make_nms(const Layout& result, const Layout& boxes, const Layout& scores);

Kernel make_softmax(const Layout& result, const Layout& x, bool gives_logarithm);
Kernel make_normalize(const Layout& result, const Layout& x, float epsilon, bool center,
                      const std::optional<Function>& epilogue);
/// `operands` are q, k, v and perhaps a bias.
Kernel make_attention(const Layout& result, std::span<const Layout> operands, float scale, bool causal,
                      bool allow_bf16);

Kernel make_fourier(const Layout& result, const Layout& x, bool is_inverse);

class PackedWeights;

/// What a matmul and a convolution have in common.
struct Contraction {
  Layout result, x, weights;
  std::optional<Function> epilogue;
  bool allow_bf16, has_byte_factors, has_reduced_weights;
  Threads threads;
  /// Where the weights are constant: their address, and where their packed form is kept for all contexts.
  std::byte* constant_weights;
  PackedWeights* packed;
};

Kernel make_matmul(const Contraction& contraction);
Kernel make_conv(const Contraction& contraction, const std::vector<Sliding>& sliding, Index groups);

}  // namespace stoker::kernels
