#pragma once

// The kinds of node. Each comment gives the operands and the meaning; verify.cpp holds the exact rules.
// A result's type and shape belong to the node, so an attribute that they imply is not repeated here.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "scalar/opcode.h"
#include "shape/dim.h"

namespace stoker::ir {

class Graph;
using scalar::Opcode;
using Axes = std::vector<int>;

// ---- Sources

/// The graph's input at `index`.
struct Input {
  int index;
  bool operator==(const Input&) const = default;
};

/// Dense, row-major elements.
struct Constant {
  Bytes bytes;
  bool operator==(const Constant& other) const;
};

/// The int64s 0, 1, 2 and so on. Rank 1.
struct Iota {
  bool operator==(const Iota&) const = default;
};

/// A small integer or bool tensor whose elements are known from the symbols.
struct DimValue {
  Dims elements;
  bool operator==(const DimValue&) const = default;
};

// ---- Elementwise

/// Each operand is a scalar or has the result's rank, and repeats along its dimensions that are a literal 1.
struct Map {
  Opcode opcode;
  bool operator==(const Map&) const = default;
};

// ---- Movement

/// (x). The same elements in row-major order.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};

/// (x). The result's axis i is x's axis order[i].
struct Transpose {
  Axes order;
  bool operator==(const Transpose&) const = default;
};

/// (x), of the result's rank. At run time each dimension of x is either the result's or 1.
struct Broadcast {
  bool operator==(const Broadcast&) const = default;
};

/// (x). result[i] = x[starts + i * steps], always within x. A step may be negative.
struct Slice {
  Dims starts;
  std::vector<std::int64_t> steps;
  bool operator==(const Slice&) const = default;
};

/// (x, scalar fill). result[i] = x[i - before] where that is within x, else the fill.
struct Pad {
  Dims before;
  bool operator==(const Pad&) const = default;
};

/// (parts...).
struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

// ---- Indexing. Indices are int32 or int64, a negative one counts from the end, and one that is out of
// range fails the run without touching memory.

/// (x, indices), both of the result's rank. result[.., j, ..] = x[.., indices[.., j, ..], ..]. Along the
/// other axes either operand repeats where its dimension is a literal 1.
struct Gather {
  int axis;
  bool operator==(const Gather&) const = default;
};

enum class Reduction : std::uint8_t { sum, product, min, max };

/// What a reduction applies to each pair.
constexpr Opcode opcode_of(Reduction reduction) {
  constexpr std::array opcodes{Opcode::add, Opcode::mul, Opcode::min, Opcode::max};
  return opcodes.at(std::to_underlying(reduction));
}

/// (x, indices, updates). A copy of x where result[.., indices[.., j, ..], ..] takes updates[.., j, ..].
/// Off the axis, updates has x's dimensions, and indices has those or a literal 1.
struct Scatter {
  int axis;
  /// Combines updates in rising order of j. Without it, the last update of an element is kept.
  std::optional<Reduction> reduction;
  bool operator==(const Scatter&) const = default;
};

// ---- Reductions. Half types accumulate in fp32. min and max pass NaN on, and mean "all" and "any" of bools.

/// (x). The axes, in rising order, stay with size 1.
struct Reduce {
  Reduction reduction;
  Axes axes;
  bool operator==(const Reduce&) const = default;
};

/// (x). The int64 position of the first min or max along the axis, which stays with size 1. NaN wins.
struct ArgReduce {
  Reduction reduction;
  int axis;
  bool operator==(const ArgReduce&) const = default;
};

/// (x). The inclusive running reduction along the axis.
struct Cumulate {
  Reduction reduction;
  int axis;
  bool operator==(const Cumulate&) const = default;
};

/// How a window slides along one axis: tap t of output i is at i * stride + t * dilation - before.
struct Sliding {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  bool operator==(const Sliding&) const = default;
};

/// (x). Reduces the taps that fall within x, with one `Sliding` for each axis.
struct Window {
  Reduction reduction;
  std::vector<Sliding> axes;
  bool operator==(const Window&) const = default;
};

/// (x). The int64 positions that sort x stably along the axis, with NaN as the greatest value.
struct Sort {
  int axis;
  bool descending;
  bool operator==(const Sort&) const = default;
};

/// (boxes [B, N, 4] as low y, low x, high y, high x; scores [B, C, N]; scalar threshold), all fp32. For each
/// image and class, the int64 positions [B, C, most] that greedy non-maximum suppression keeps, best first,
/// and then -1. Of equal scores the first is the better, and only those above minus infinity count. A box
/// goes if its intersection with a kept one is positive, and that over their union is above the threshold.
struct Nms {
  bool operator==(const Nms&) const = default;
};

// ---- Contractions. Operands have the result's type, except that floats of different widths may mix.

/// (a [batch..., M, K], b [batch..., K, N] or [K, N]). A batch dimension that is a literal 1 repeats.
struct MatMul {
  /// b is [batch..., N, K] instead. This is a form of the CUDA target's own, which no pass sees.
  bool transposes_b = false;
  bool operator==(const MatMul&) const = default;
};

/// (x [N, spatial..., C], weights [O, taps..., C / groups]) gives [N, spatial..., O], with zero padding.
/// Channels come last on every target, and a pass cancels the transposes that this needs.
struct Conv {
  std::vector<Sliding> axes;
  std::int64_t groups = 1;
  /// A weight of 0 cancels even an infinity or a NaN. This is a form of the CUDA target's own, for weights
  /// that it has padded.
  bool skips_zeros = false;
  bool operator==(const Conv&) const = default;
};

// ---- Composites. `expand` in composite.h defines the first three in terms of the nodes above.

/// (x).
struct Softmax {
  int axis;
  bool gives_logarithm = false;
  bool operator==(const Softmax&) const = default;
};

/// (x). Subtracts the mean along the axis if `center`, then divides by sqrt(mean of squares + epsilon).
struct Normalize {
  int axis;
  double epsilon;
  bool center;
  bool operator==(const Normalize&) const = default;
};

/// (q [B, H, S, D], k [B, G, T, D], v [B, G, T, E], optional bias [B or 1, H or 1, S or 1, T or 1]) gives
/// softmax(scale * q k' + bias) v, as [B, H, S, E]. Head h reads group h / (H / G). A row whose scores are
/// all minus infinity gives zeros. A bias at or below `scalar::hiding_bias` replaces its score.
struct Attention {
  double scale;
  /// Query s sees keys up to s only.
  bool causal = false;
  bool operator==(const Attention&) const = default;
};

/// (x [..., m, P]) gives the discrete Fourier transforms of its lines, as [..., n, Q]. The last axis holds a
/// real number, or a real and an imaginary part. The type is fp32 or fp64, and `passes::expand_fourier`
/// defines it.
struct Fourier {
  /// A forward transform gives the first n of m bins. An inverse has the length n, which it divides by. If
  /// its result is real, it takes only the first n / 2 + 1 bins, whose conjugates are the rest.
  bool is_inverse;
  bool operator==(const Fourier&) const = default;
};

// ---- The host's nodes. They stay in their order, whether or not their results are used.

/// (bool scalar). Fails the run unless it is true. No result.
struct Assert {
  std::string message;
  bool operator==(const Assert&) const = default;
};

/// (int64 [n]). Waits for the operand and sets the n symbols to its elements. No result.
struct ReadDim {
  Dims symbols;
  bool operator==(const ReadDim&) const = default;
};

struct TensorType {
  DataType type;
  Dims shape;
  bool operator==(const TensorType&) const = default;
};

/// (bool scalar, arguments...). Runs one branch on the arguments. A dimension of `results` is either that
/// of both branches' outputs or one of the `fresh` symbols, which the node sets.
struct If {
  std::shared_ptr<const Graph> then_branch, else_branch;
  std::vector<TensorType> results;
  Dims fresh;
  bool operator==(const If&) const = default;
};

/// (int64 scalar limit, bool scalar condition, carried..., arguments...). Runs the body, which maps
/// (carried..., arguments...) to (bool scalar condition, carried..., rows...), until the condition is
/// false or the limit is reached.
///
/// The results are the last carried values, then each of the rows stacked along a new first axis.
struct Loop {
  std::shared_ptr<const Graph> body;
  int carried;
  /// A symbol: inside the body, the iterations so far; after the loop, how many ran.
  Dim count;
  /// Symbols that stand for the dimensions of the body's carried inputs that change. The node sets them.
  Dims fresh;
  bool operator==(const Loop&) const = default;
};

/// (If or Loop). One of its results.
struct Result {
  int index;
  bool operator==(const Result&) const = default;
};

using Op = std::variant<Input, Constant, Iota, DimValue, Map, Reshape, Transpose, Broadcast, Slice, Pad,
                        Concat, Gather, Scatter, Reduce, ArgReduce, Cumulate, Window, Sort, Nms, MatMul, Conv,
                        Softmax, Normalize, Attention, Fourier, Assert, ReadDim, If, Loop, Result>;

}  // namespace stoker::ir
