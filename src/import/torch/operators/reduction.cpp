#include "ops/reduction.h"

#include <array>

#include "import/torch/operators.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

using enum DataType;

// None and an empty list both mean all.
Axes reduced_axes(Call& in) {
  const Axes axes = in.axes();
  return axes.empty() ? ops::axis_range(0, in.tensor().rank()) : axes;
}

Edge finish(Call& in, Edge reduced) {
  return in.flag("keepdim") ? reduced : ops::squeeze(reduced, reduced_axes(in));
}

// Integers add up as int64.
Edge to_accumulate(Call& in) {
  return in.as("self", in.type(is_float(in.tensor().type()) ? in.tensor().type() : int64));
}
Edge as_real(Call& in) { return in.as("self", in.type(float_type(in.tensor().type()))); }

template <Reduction Kind>
Edge total(Call& in) {
  return finish(in, reduce(Kind, to_accumulate(in), reduced_axes(in)));
}

template <Reduction Kind>
Edge extreme(Call& in) {
  return finish(in, reduce(Kind, in.self(), reduced_axes(in)));
}

template <Reduction Kind>
Edge truth(Call& in) {
  const Edge result = finish(in, reduce(Kind, in.as("self", boolean), reduced_axes(in)));
  return in.tensor().type() == uint8 ? cast(result, uint8) : result;
}

Edges both_extremes(Call& in) { return {extreme<Reduction::min>(in), extreme<Reduction::max>(in)}; }
Edge average(Call& in) { return finish(in, mean(as_real(in), reduced_axes(in))); }
Edge sum_of_numbers(Call& in) {
  const Edge x = to_accumulate(in);
  return finish(in, ops::sum(select(ops::is_nan(x), number_like(x, 0), x), reduced_axes(in)));
}

Edge mean_of_numbers(Call& in) {
  const Edge total = sum_of_numbers(in);
  return total / finish(in, ops::sum(cast(ops::equal(in.self(), in.self()), total->type), reduced_axes(in)));
}

Edge log_sum_exp(Call& in) { return finish(in, ops::log_sum_exp(as_real(in), reduced_axes(in))); }
Edge count_nonzero(Call& in) {
  return finish(in, ops::sum(cast(in.as("self", boolean), int64), reduced_axes(in)));
}

template <Reduction Kind>
Edge position_of_extreme(Call& in) {
  const Edge x = in.as("self", in.tensor().type() == boolean ? uint8 : in.tensor().type());
  if (in.has("dim") && x->rank() > 0) return finish(in, arg_reduce(Kind, x, in.axis()));
  return finish(in, reshape(arg_reduce(Kind, ops::flatten(x), 0), Dims(x->rank(), 1)));
}

template <Reduction Kind>
Edges extreme_and_position(Call& in) {
  return {extreme<Kind>(in), position_of_extreme<Kind>(in)};
}

Value are_equal(Call& in) {
  const Edge a = in.self(), b = in.edge("other");
  bool fits = a->rank() == b->rank();
  for (int axis = 0; fits && axis < a->rank(); ++axis)
    fits = in.tracer().assume(equal(a->shape[axis], b->shape[axis]));
  if (!fits) return false;
  const DataType type = in.result_type({"self", "other"});
  return in.tracer().number(
      reduce(Reduction::min, ops::flatten(ops::equal(cast(a, type), cast(b, type))), {0}));
}

// ---- Moments and norms

template <bool IsRoot>
Edge spread(Call& in) {
  const Edge x = ops::widen(in.self());
  const Axes axes = reduced_axes(in);
  Edge result = ops::variance(x, axes);
  if (const double correction = in.real("correction", in.flag("unbiased", true) ? 1 : 0); correction != 0) {
    Dim count = 1;
    for (const int axis : axes) count = count * x->shape[axis];
    result = result * (ops::dim_like(x, count) / ops::maximum(ops::dim_like(x, count) - correction, 0));
  }
  return finish(in, cast(IsRoot ? ops::sqrt(result) : result, in.tensor().type()));
}

template <bool IsRoot>
Edges spread_and_mean(Call& in) {
  return {spread<IsRoot>(in), average(in)};
}

Edge norm(Call& in) {
  const bool is_frobenius = in.value("ord").is<std::string>() && in.text("ord") == "fro";
  return finish(in, ops::lp_norm(as_real(in), reduced_axes(in), is_frobenius ? 2 : in.real("ord", 2)));
}

Edge vector_or_matrix_norm(Call& in) {
  const bool is_plain = !in.has("ord") || in.value("ord").is<std::string>() || reduced_axes(in).size() == 1;
  support_only(is_plain, "a matrix norm other than Frobenius's");
  return norm(in);
}

Edge matrix_norm(Call& in) {
  support_only(!in.value("ord").is_number() && in.text("ord", "fro") == "fro",
               "a matrix norm other than Frobenius's");
  const Value last_two = List({-2, -1});
  Call over_matrices = in.has("dim") ? in : in.with("dim", last_two);
  return norm(over_matrices);
}

Edge cosine_similarity(Call& in) {
  const Edge a = ops::expand(ops::widen(in.self()), in.tensor("other").shape());
  const Edge b = broadcast(in.as("other", a->type), a->shape);
  const Axes axes{ops::axis_of(a, in.integer("dim", 1))};
  const auto unit = [&](Edge x) { return x / ops::maximum(ops::l2_norm(x, axes), in.real("eps", 1e-8)); };
  return cast(ops::squeeze(ops::sum(unit(a) * unit(b), axes), axes), in.tensor().type());
}

Edge pairwise_distance(Call& in) {
  const DataType type = float_type(in.result_type({"self", "other"}));
  const Edge lengths =
      ops::lp_norm(in.as("self", type) - in.as("other", type) + in.real("eps", 1e-6), {-1}, in.real("p", 2));
  return in.flag("keepdim") ? lengths : ops::squeeze(lengths, {-1});
}

Edge distances(Call& in) {
  const Edge differences = ops::unsqueeze(in.self(), {-2}) - ops::unsqueeze(in.edge("other"), {-3});
  return ops::squeeze(ops::lp_norm(differences, {-1}, in.real("p", 2)), {-1});
}

// ---- Along one axis, keeping it

template <Edge (*Function)(Edge, int)>
Edge normalized(Call& in) {
  const Edge x = in.flag("half_to_float") ? ops::widen(in.self()) : as_real(in);
  return reshape(Function(with_rank(x, std::max(x->rank(), 1)), in.axis()), x->shape);
}

Edge safe_softmax(Edge x, int axis) {
  return move_axis(ops::attention_weights(move_axis(x, axis, -1)), -1, axis);
}

template <Reduction Kind>
Edge running(Call& in) {
  const Edge x = to_accumulate(in);
  return x->rank() == 0 ? x : cumulate(Kind, x, in.axis());
}

template <Reduction Kind>
Edges running_extreme(Call& in) {
  const Edge x = in.self();
  const Edge extremes = cumulate(Kind, x, in.axis());
  const Edge is_record = ir::map(Opcode::bit_or, {ops::equal(x, extremes), ops::is_nan(x)});
  return {extremes,
          cumulate(Reduction::max, ops::keep_if(is_record, ops::positions(x, in.axis())), in.axis())};
}

Edge differences(Call& in) {
  const int axis = in.axis("dim", -1);
  Edges parts;
  for (const Call::Name name : {"prepend", "self", "append"}) {
    if (in.has(name)) parts.push_back(in.as(name, in.result_type({"prepend", "self", "append"})));
  }
  const std::int64_t order = in.integer("n", 1);
  Edge x = order == 0 ? in.self() : concat(parts, axis);
  support_only(order <= 64, "an order over 64");
  for (std::int64_t i = 0; i < order; ++i) {
    const Edge later = ops::slice_range(x, axis, 1, x->shape[axis]);
    x = ir::map(x->type == boolean ? Opcode::bit_xor : Opcode::sub,
                {later, slice_axis(x, axis, 0, later->shape[axis])});
  }
  return x;
}

constexpr std::string_view over_axes = "self dim keepdim * dtype";
constexpr std::string_view moments = "self unbiased:bool | self dim unbiased keepdim * correction";

constexpr auto table = std::to_array<Operator>({
    {"_log_softmax", "self dim half_to_float", normalized<ir::log_softmax>},
    {"_safe_softmax", "self dim dtype", normalized<safe_softmax>},
    {"_softmax", "self dim half_to_float", normalized<ir::softmax>},
    {"all _is_all_true", over_axes, truth<Reduction::min>},
    {"amax", over_axes, extreme<Reduction::max>},
    {"amin", over_axes, extreme<Reduction::min>},
    {"aminmax", over_axes, both_extremes},
    {"any _is_any_true", over_axes, truth<Reduction::max>},
    {"argmax", over_axes, position_of_extreme<Reduction::max>},
    {"argmin", over_axes, position_of_extreme<Reduction::min>},
    {"cdist _cdist_forward", "self other p compute_mode", distances},
    {"cosine_similarity", "self other dim eps", cosine_similarity},
    {"count_nonzero", "self dim", count_nonzero},
    {"cummax", "self dim", running_extreme<Reduction::max>},
    {"cummin", "self dim", running_extreme<Reduction::min>},
    {"cumprod", "self dim * dtype", running<Reduction::product>},
    {"cumsum", "self dim * dtype", running<Reduction::sum>},
    {"diff", "self n dim prepend append", differences},
    {"equal", "self other", are_equal},
    {"frobenius_norm", over_axes, norm},
    {"linalg_matrix_norm", "self ord dim keepdim * dtype", matrix_norm, "Only Frobenius's."},
    {"linalg_norm", "self ord dim keepdim * dtype", vector_or_matrix_norm, "For matrices, only Frobenius's."},
    {"linalg_vector_norm norm", "self ord dim keepdim * dtype", norm},
    {"log_softmax special_log_softmax", "self dim dtype", normalized<ir::log_softmax>},
    {"logsumexp special_logsumexp", over_axes, log_sum_exp},
    {"max", "self dim:int keepdim", extreme_and_position<Reduction::max>},
    {"max", "self", extreme<Reduction::max>},
    {"mean", over_axes, average},
    {"min", "self dim:int keepdim", extreme_and_position<Reduction::min>},
    {"min", "self", extreme<Reduction::min>},
    {"nanmean", over_axes, mean_of_numbers},
    {"nansum", over_axes, sum_of_numbers},
    {"pairwise_distance", "self other p eps keepdim", pairwise_distance},
    {"prod", over_axes, total<Reduction::product>},
    {"softmax special_softmax", "self dim dtype", normalized<ir::softmax>},
    {"std", moments, spread<true>},
    {"std_mean", moments, spread_and_mean<true>},
    {"sum", over_axes, total<Reduction::sum>},
    {"var", moments, spread<false>},
    {"var_mean", moments, spread_and_mean<false>},
});

}  // namespace

Table reduction_operators() { return table; }

}  // namespace stoker::torch
