#pragma once

// Each pass gives a graph with the same inputs and outputs. compile.cpp lists the order.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace stoker::passes {

/// What the passes that move arithmetic between nodes must respect.
struct Care {
  /// Whether weights will be rounded to halves.
  bool narrows_weights = false;
  /// The origins of nodes that must keep their own precision.
  std::vector<std::string> kept;

  bool keeps(const ir::Node& node) const { return std::ranges::contains(kept, node.origin); }
};

/// Turns Fourier transforms into matrix products, for a target that has no kernel for them.
ir::GraphPtr expand_fourier(const ir::Graph& graph);

/// Computes every float in at least fp32, whatever type the model gave it.
ir::GraphPtr widen_halves(const ir::Graph& graph);

/// Whether contractions are folded. The CUDA target folds them first, since the forms that it then gives
/// those that are left are its own.
enum class Products : std::uint8_t { too, only, none };

/// No value of this size is too large to fold.
inline constexpr std::int64_t always_folded_elements = std::int64_t{1} << 22;

/// Evaluates the small values that depend on constants alone, so that patterns can read them.
ir::GraphPtr fold_small_constants(const ir::Graph& graph);
/// Evaluates all values that depend on constants alone, but for those that are much larger than their
/// sources.
ir::GraphPtr fold_constants(const ir::Graph& graph, Products products = Products::too);

/// Finds GELU, softmax and norms where an exporter wrote them out in pieces.
ir::GraphPtr recover_functions(const ir::Graph& graph);
/// Finds attention among matrix products and softmax.
ir::GraphPtr recover_attention(const ir::Graph& graph, const Care& care);

/// Gives the matrix products of quantized models to the fp32 kernels, in parts so short that every sum is
/// exact, unless it is only cast to fp32. It does the same for convolutions that are as short, or that only
/// gain a bias before such a cast. It needs fp32 results to be stored as such.
ir::GraphPtr multiply_bytes_as_floats(const ir::Graph& graph);

/// What a target's kernel for norms can do, which decides the norms that are taken apart where they would
/// stop a transpose. The GPU's reads any layout, but slowly, and with only one block for each row.
enum class Norms : std::uint8_t { read_dense_rows, read_any_layout };

/// Moves transposes towards the outputs, where most meet their inverses. This keeps a convolutional network
/// channels-last from end to end.
ir::GraphPtr sink_transposes(const ir::Graph& graph, Norms norms);

/// Folds constant scales and shifts, such as batch norms, into the weights and bias of the contraction
/// before.
ir::GraphPtr fold_scales(const ir::Graph& graph, const Care& care);

/// A graph that computes at their bounds what depends on sizes that come from data. Its last outputs are the
/// counters.
struct Counted {
  ir::GraphPtr graph;
  std::vector<ir::OutputCount> counts;
};
/// Does away with every wait for the device, if that can be done: where each size from data is a bounded
/// count of rows, which only go, one by one, to the outputs.
std::optional<Counted> keep_counts_on_device(const ir::Graph& graph);

/// Joins linear layers that read the same input, such as those for queries, keys and values.
ir::GraphPtr merge_projections(const ir::Graph& graph, const Care& care);

/// Moves slices towards the inputs, past layers that treat each row alone. So a transformer that gives only
/// its first or last token does not finish the others.
ir::GraphPtr hoist_slices(const ir::Graph& graph);

/// Cuts long lines into pieces, for the top k and for running sums of integers. A GPU gives each line one
/// block, and so would be mostly idle.
ir::GraphPtr split_long_lines(const ir::Graph& graph);

/// Gives each turn of a small loop several iterations, where the shapes tell how many there are. The host
/// takes longer to queue a turn than a GPU does to run one step of a recurrent layer.
ir::GraphPtr unroll_loops(const ir::Graph& graph);

}  // namespace stoker::passes
