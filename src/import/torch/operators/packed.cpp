#include "import/torch/operators/packed.h"

#include <array>

#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/selection.h"

namespace stoker::torch {
namespace {

using enum DataType;

Dim first_of(Call& in, Edge counts) { return max(in.tracer().dim_of(ops::index_axis(counts, 0, 0)), 0); }

Edges pack_padded(Call& in) {
  const Edge x = swapped_if_batch_first(in, in.self());
  const Edge lengths =
      require_shape(in.as("lengths", int64), {ops::size(x, 1)}, "each sequence needs a length");
  const Edge next = ops::pad_axis(lengths, 0, -1, 1, 1);
  require(ops::operator~(ops::any(ops::less(lengths, next))),
          "the lengths must be positive, and must not rise");
  const Dim longest = first_of(in, lengths);
  require(in.graph(), less_equal(longest, ops::size(x, 0)), "a length exceeds that of the input");
  const Packing packing = Packing::of_lengths(lengths, longest);
  return {packing.pack(slice_axis(x, 0, 0, longest)), packing.batch_sizes()};
}

Edges pad_packed(Call& in) {
  const Edge batch_sizes = in.as("batch_sizes", int64);
  const Packing packing = Packing::of_batch_sizes(batch_sizes, first_of(in, batch_sizes));
  const double fill = in.real("padding_value");
  const Edge padded = packing.unpack(in.self(), fill);
  const Dim missing = max(in.dim("total_length") - ops::size(padded, 0), 0);
  return {swapped_if_batch_first(in, ops::pad_axis(padded, 0, 0, missing, fill)), packing.lengths()};
}

constexpr auto table = std::to_array<Operator>({
    {"_pack_padded_sequence", "self lengths batch_first", pack_padded, "Sized by data."},
    {"_pad_packed_sequence", "self batch_sizes batch_first padding_value total_length", pad_packed,
     "Sized by data."},
});

}  // namespace

Packing Packing::of_lengths(Edge lengths, const Dim& longest) {
  return Packing(ops::less(ops::along(iota(*lengths->graph, longest), 0, 2), lengths));
}

Packing Packing::of_batch_sizes(Edge batch_sizes, const Dim& batch) {
  return Packing(ops::less(iota(*batch_sizes->graph, batch), ops::along(batch_sizes, 0, 2)));
}

Edge Packing::lengths() const { return ops::flatten(ops::sum(cast(is_present_, int64), {0})); }
Edge Packing::batch_sizes() const { return ops::flatten(ops::sum(cast(is_present_, int64), {1})); }

Edge Packing::pack(Edge padded) const {
  return ops::take(ops::flatten(padded, 0, 2), ops::true_positions(ops::flatten(is_present_)), 0);
}

// An absent row repeats the last that is present, and is then replaced.
Edge Packing::unpack(Edge data, double fill) const {
  const Edge rows = cumulate(Reduction::sum, cast(ops::flatten(is_present_), int64), 0) - 1;
  const Edge padded = ops::take(data, reshape(rows, is_present_->shape), 0);
  return ops::keep_if(ops::unsqueeze(is_present_, ops::axis_range(2, padded->rank())), padded, fill);
}

Table packed_operators() { return table; }

}  // namespace stoker::torch
