#include "ops/selection.h"

#include <array>
#include <bit>

#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/resize.h"

namespace stoker::torch {
namespace {

using enum DataType;

Edges values_at(Edge x, Edge positions, int axis) { return {gather(x, positions, axis), positions}; }

Edge sorted_positions(Call& in) { return sort(in.self(), in.axis("dim", -1), in.flag("descending")); }
Edges sorted(Call& in) { return values_at(in.self(), sorted_positions(in), in.axis("dim", -1)); }

Edges top(Call& in) {
  const int axis = in.axis("dim", -1);
  return values_at(
      in.self(), ops::top_positions(in.self(), axis, in.extents("k").at(0), in.flag("largest", true)), axis);
}

Edges at_rank(Call& in, Edge x, int axis, const Dim& rank) {
  const Edge position = ops::unsqueeze(ops::index_axis(sort(x, axis, false), axis, rank), {axis});
  Edges results = values_at(x, position, axis);
  for (Edge& result : results) result = in.flag("keepdim") ? result : ops::squeeze(result, {axis});
  return results;
}

Edges kth_value(Call& in) { return at_rank(in, in.self(), in.axis("dim", -1), in.dim("k") - 1); }

Value median(Call& in) {
  const Edge x = in.has("dim") ? in.self() : ops::flatten(in.self());
  const int axis = in.axis("dim", 0);
  const Edges results = at_rank(in, x, axis, (ops::size(x, axis) - 1) / 2);
  // NaN sorts last, and any makes the median one too.
  const Edges last = at_rank(in, x, axis, ops::size(x, axis) - 1);
  const auto pick = [&](int index) { return select(ops::is_nan(last[0]), last[index], results[index]); };
  return in.has("dim") ? Value(Tuple{{pick(0), pick(1)}}) : Value(pick(0));
}

Edge quantile(Call& in) {
  using ops::operator~;
  support_only(in.text("interpolation", "linear") == "linear", "this interpolation");
  const Edge x = in.has("dim") ? move_axis(in.self(), in.axis(), 0) : ops::flatten(in.self());
  const Edge ordered = gather(x, sort(x, 0, false), 0);
  const Edge q = in.as("q", x->type);
  require(~ops::any(~ops::equal(ops::clamp(q, 0, 1), q)), "q must be from 0 to 1");
  const Edge rank = q * ops::dim_like(x, ops::size(x, 0) - 1);
  const auto at = [&](Edge whole) { return ops::take(ordered, cast(whole, int64), 0); };
  const Edge low = at(ops::floor(rank)), high = at(ops::ceil(rank));
  const Edge share = ops::unsqueeze(rank - ops::floor(rank), ops::axis_range(rank->rank(), low->rank()));
  // NaN sorts last, and any makes every quantile one too.
  const Edge last = ops::index_axis(ordered, 0, -1);
  const Edge result = select(ops::is_nan(last), last, low + (high - low) * share);
  if (!in.flag("keepdim")) return result;
  return reshape(result,
                 ops::join(rank->shape, in.has("dim") ? ir::with_size(in.tensor().shape(), in.axis(), 1)
                                                      : Dims(in.tensor().rank(), 1)));
}

template <bool IsConsecutive>
Edges unique(Call& in) {
  const Edge x = in.has("dim") ? in.self() : ops::flatten(in.self());
  const int axis = in.axis("dim", 0);
  const ops::Groups groups = IsConsecutive ? ops::group_neighbours(x, axis, ops::Nans::distinct)
                                           : ops::group_equal(x, axis, true, ops::Nans::distinct);
  const Edge membership = in.has("dim") ? groups.membership : reshape(groups.membership, in.tensor().shape());
  return {ops::take(x, groups.firsts, axis), membership, groups.counts};
}

Edge is_in(Call& in) {
  const DataType type = in.result_type({"self", "test_elements"});
  const Edge matches =
      ops::equal(ops::unsqueeze(in.as("self", type), {-1}), ops::flatten(in.as("test_elements", type)));
  const Edge found = ops::squeeze(reduce(Reduction::max, matches, {-1}), {-1});
  return in.flag("invert") ? ops::operator~(found) : found;
}

// A binary search, which settles the bits of each position from the highest down.
Edge search(Call& in) {
  using ops::operator&;
  using ops::operator~;
  support_only(!in.has("sorter"), "a sorter");
  const DataType type = in.result_type({"self", "sorted"});
  const Edge list = in.as("sorted", type);
  const Edge x = list->rank() == 1 ? ops::flatten(in.as("self", type)) : in.as("self", type);
  const bool is_right = in.flag("right") || in.text("side") == "right";
  const Dim length = ops::size(list, -1);
  Edge position = ops::zeros(in.graph(), int64, x->shape);
  for (int bit = std::min<int>(std::bit_width<std::uint64_t>(length.bounds().max), 32); bit-- > 0;) {
    const Edge further = position + dim_value(in.graph(), std::int64_t{1} << bit);
    const Edge passed = gather(list, ops::minimum(further, ops::dim_like(further, length)) - 1, -1);
    const Edge is_behind = ~(is_right ? ops::less(x, passed) : ops::less_equal(x, passed));
    position =
        select(ops::less_equal(further, ops::dim_like(further, length)) & is_behind, further, position);
  }
  return cast(reshape(position, in.edge("self")->shape), in.flag("out_int32") ? int32 : int64);
}

Edge count_bins(Call& in) {
  const Edge x = in.as("self", int64);
  const Dim needed = in.tracer().dim_of(reduce(Reduction::max, ops::pad_axis(x, 0, 0, 1, -1), {0})) + 1;
  const Edge weights = in.has("weights") ? in.as("weights", in.tensor("weights").type() == fp32 ? fp32 : fp64)
                                         : number_like(x, 1);
  return scatter(ops::zeros(in.graph(), weights->type, {max(max(needed, in.dim("minlength", 0)), 0)}), x,
                 weights, 0, Reduction::sum);
}

Edge histogram(Call& in) {
  using ops::operator&;
  const Edge x = ops::as_real(ops::flatten(in.self()));
  Edge low = number_like(x, in.real("min", 0)), high = number_like(x, in.real("max", 0));
  if (in.real("min", 0) == in.real("max", 0)) {
    const Edge least = reduce(Reduction::min, x, {0}), greatest = reduce(Reduction::max, x, {0});
    const Edge margin = cast(ops::equal(least, greatest), x->type);
    low = least - margin;
    high = greatest + margin;
  }
  const Dim bins = in.dim("bins", 100);
  require(in.graph(), less(0, bins), "there must be bins");
  const Edge bin = ops::clamp_index(ops::floor((x - low) * ops::dim_like(x, bins) / (high - low)), bins);
  const Edge is_within = ops::less_equal(low, x) & ops::less_equal(x, high);
  return cast(scatter(ops::zeros(in.graph(), int64, {bins}), bin, cast(is_within, int64), 0, Reduction::sum),
              in.tensor().type());
}

constexpr std::string_view sorting = "self dim descending * stable";

constexpr auto table = std::to_array<Operator>({
    {"_unique2", "self sorted return_inverse return_counts", unique<false>, "Sized by data."},
    {"argsort", sorting, sorted_positions},
    {"bincount", "self weights minlength", count_bins, "Sized by data."},
    {"bucketize", "self sorted * out_int32 right", search},
    {"histc", "self bins min max", histogram},
    {"isin", "self test_elements * assume_unique invert", is_in},
    {"kthvalue", "self k dim keepdim", kth_value},
    {"median", "self dim keepdim", median},
    {"quantile", "self q dim keepdim * interpolation", quantile, "With linear interpolation."},
    {"searchsorted", "sorted self * out_int32 right side sorter", search, "Without a `sorter`."},
    {"sort", sorting, sorted, "Always stable."},
    {"topk", "self k dim largest sorted", top},
    {"unique_consecutive", "self return_inverse return_counts dim", unique<true>, "Sized by data."},
    {"unique_dim", "self dim sorted return_inverse return_counts", unique<false>, "Sized by data."},
});

}  // namespace

Table selection_operators() { return table; }

}  // namespace stoker::torch
