#include <array>

#include "import/torch/aten.h"
#include "import/torch/operators.h"
#include "import/torch/types.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

Value list_or_item(Call& in, const Dims& dims) {
  if (!in.has("dim")) return List({dims.begin(), dims.end()});
  return dims[ir::normalize_axis(in.integer("dim"), static_cast<int>(dims.size()))];
}

Value size(Call& in) { return list_or_item(in, in.tensor().shape()); }
Value stride(Call& in) { return list_or_item(in, in.tensor().strides()); }
Value rank(Call& in) { return in.tensor().rank(); }
Value count(Call& in) { return shape::product(in.tensor().shape()); }
Value length(Call& in) { return ops::size(in.self(), 0); }
Value scalar_type(Call& in) { return to_scalar_type(in.tensor().type()); }
Value promoted_type(Call& in) {
  return to_scalar_type(promote_types(from_scalar_type(in.integer("a")), from_scalar_type(in.integer("b"))));
}

Value element_size(Call& in) { return static_cast<std::int64_t>(size_of(in.tensor().type())); }
Value is_floating_point(Call& in) { return is_float(in.tensor().type()); }
Value device(Call& /*in*/) { return AnyDevice{}; }
Value strided(Call& /*in*/) { return 0; }
Value nothing(Call& /*in*/) { return {}; }

template <bool Answer>
Value always(Call& /*in*/) {
  return Answer;
}

Value is_contiguous(Call& in) {
  // The formats 2 and 3 put the channels last, in ranks 4 and 5.
  const std::int64_t format = in.integer("memory_format", 0);
  if (format < 2) return in.tensor().is_contiguous();
  return in.tensor().rank() - 2 == format &&
         call_operator(in.tracer(), "aten::movedim", {{in.tensor(), 1, -1}}).as<Tensor>()->is_contiguous();
}

Value nested_lists(Tracer& tracer, Edge x) {
  if (x->rank() == 0) return tracer.number(x);
  constexpr std::int64_t longest = 1 << 16;
  // An empty tensor may still have many rows.
  Dim count_within = 1;
  for (const Dim& size : x->shape) count_within = count_within * shape::max(size, 1);
  support_only(count_within.hint() <= longest, "a list of more than 65536 numbers");
  const std::int64_t count = tracer.known_integer(x->shape[0], "the list's length");
  Values items;
  for (std::int64_t i = 0; i < count; ++i) items.push_back(nested_lists(tracer, ops::row(x, i)));
  return List(std::move(items));
}

Value to_list(Call& in) { return nested_lists(in.tracer(), in.self()); }

Value check(Call& in) {
  const std::string message(in.text("assert_msg", "an assertion failed"));
  const Edge condition = reshape(in.as("self", DataType::boolean), {});
  const std::optional<Dims> known = known_dims(condition);
  known ? require(in.graph(), known->front(), message) : require(condition, message);
  return {};
}

Value check_range(Call& in) {
  const Dim size = in.dim("size");
  require(in.graph(), less_equal(in.dim("min", size), size) * less_equal(size, in.dim("max", size)),
          "a size is outside the range that it was exported for");
  return {};
}

constexpr auto table = std::to_array<Operator>({
    {"_assert_async _assert_scalar", "self assert_msg", check},
    {"_assert_tensor_metadata", "a size stride dtype", nothing},
    {"_linalg_check_errors", "info api_name * is_matrix", nothing},
    {"prim::device", "self", device},
    {"dim", "self", rank},
    {"prim::dtype", "self", scalar_type},
    {"element_size", "self", element_size},
    {"is_autocast_enabled is_autocast_cpu_enabled is_grad_enabled", "", always<false>},
    {"prim::is_cuda prim::is_nested prim::is_quantized prim::is_sparse prim::requires_grad", "self",
     always<false>, "False."},
    {"is_contiguous", "self memory_format", is_contiguous},
    {"prim::is_cpu", "self", always<true>, "True on any device."},
    {"is_floating_point", "self", is_floating_point},
    {"prim::layout", "self", strided},
    {"len", "self", length},
    {"numel sym_numel", "self", count},
    {"promote_types", "a b", promoted_type},
    {"size sym_size", "self dim", size},
    {"stride sym_stride", "self dim", stride},
    {"sym_constrain_range sym_constrain_range_for_size", "size * min max", check_range},
    {"prim::tolist", "self dim type", to_list},
});

}  // namespace

Table property_operators() { return table; }

}  // namespace stoker::torch
