#include <algorithm>
#include <array>

#include "import/torch/complex.h"
#include "import/torch/operators.h"
#include "import/torch/strides.h"
#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/random.h"
#include "ops/selection.h"

namespace stoker::torch {
namespace {

using enum DataType;

enum class MemoryFormat : std::uint8_t { contiguous, preserve, channels_last, channels_last_3d };

Dims strides_in(Call& in, MemoryFormat usual) {
  const Tensor& x = in.tensor();
  const auto format = static_cast<MemoryFormat>(in.integer("memory_format", static_cast<int>(usual)) & 3);
  Axes order = format == MemoryFormat::preserve && !x.is_contiguous() ? memory_order(x.strides())
                                                                      : ops::axis_range(0, x.rank());
  if (format >= MemoryFormat::channels_last && x.rank() > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return dense_strides(x.shape(), order);
}

// ---- New tensors. One that is like another takes from that what it is not told.

Value filled(Call& in, const Value& fill, DataType usual) {
  const DataType type = in.type(in.has("self") ? in.tensor().type() : usual);
  if (in.has("size")) return broadcast(in.as_type(fill, type), in.extents("size"));
  return Tensor(broadcast(in.as_type(fill, type), in.tensor().shape()),
                strides_in(in, MemoryFormat::preserve));
}

template <int Fill>
Value uniform(Call& in) {
  return filled(in, Fill, fp32);
}

Value full(Call& in) { return filled(in, in.value("fill_value"), in.result_type({"fill_value"})); }
Edge scalar_tensor(Call& in) { return in.as("s", in.type(fp32)); }
Edge number_to_tensor(Call& in) { return in.edge("a"); }

void collect_numbers(const Value& data, std::size_t axis, Dims& shape, Values& numbers) {
  const Values* items = data.items();
  if (items == nullptr) return numbers.push_back(data);
  constexpr std::size_t most_axes = 64;
  expect(axis < most_axes, "the lists are nested too deeply");
  if (axis == shape.size()) {
    // A list may hold another many times over.
    constexpr std::int64_t most_numbers = 1 << 22;
    shape.emplace_back(std::ssize(*items));
    support_only(shape::product(shape).value() <= most_numbers,
                 "a tensor from lists of over 4 million numbers");
  }
  expect(shape[axis] == std::ssize(*items), "the lists differ in length");
  for (const Value& item : *items) collect_numbers(item, axis + 1, shape, numbers);
}

Edge from_lists(Call& in) {
  Dims shape;
  Values numbers;
  collect_numbers(in.value("data"), 0, shape, numbers);
  if (numbers.empty()) return ops::zeros(in.graph(), in.type(fp32), shape);
  const DataType type = in.type(result_type(numbers));
  Edges elements;
  for (const Value& number : numbers) elements.push_back(in.as_type(number, type));
  return reshape(ops::stack(elements, 0), shape);
}

Edge arange(Call& in) {
  Values bounds{in.has("start") ? in.value("start") : 0, in.value("end"),
                in.has("step") ? in.value("step") : 1};
  for (Value& bound : bounds) bound = in.tracer().number(in.tracer().edge_of(bound));
  const DataType usual = result_type(bounds);
  const auto bound = [&](int index) { return in.as_type(bounds[index], is_float(usual) ? fp64 : int64); };
  if (is_float(usual)) return cast(ops::range(bound(0), bound(1), bound(2)), in.type(usual));
  // The tracer waits once for a size that comes from data, and gives every use the same symbol.
  for (Value& each : bounds) each = in.tracer().dim_of(each);
  return cast(ops::range(bound(0), bound(1), bound(2)), in.type(usual));
}

// An integer result cuts its ends to integers first.
Edge evenly_spaced(Call& in) {
  const DataType ends = is_float(in.type(fp32)) ? fp64 : in.type(fp32);
  const Dim steps = in.extents("steps").at(0);
  const Edge start = cast(in.as("start", ends), fp64);
  const Edge step = (cast(in.as("end", ends), fp64) - start) / ops::dim_like(start, max(steps - 1, 1));
  return start + cast(iota(in.graph(), steps), fp64) * step;
}

Edge linspace(Call& in) { return cast(evenly_spaced(in), in.type(fp32)); }

Edge logspace(Call& in) {
  return cast(ops::power(number(in.graph(), fp64, in.real("base", 10)), evenly_spaced(in)), in.type(fp32));
}

Edge eye(Call& in) {
  const Dims shape{in.extents("n").at(0), in.extents(in.has("m") ? "m" : "n").at(0)};
  return cast(ops::equal(ops::diagonal_numbers(ops::zeros(in.graph(), boolean, shape)), 0), in.type(fp32));
}

Edge shape_as_tensor(Call& in) { return ops::as_vector(in.graph(), in.tensor().shape()); }

template <bool Upper>
Edge triangle_positions(Call& in) {
  const Edge all = ops::full(in.graph(), boolean, {in.extents("row").at(0), in.extents("col").at(0)}, 1);
  return cast(ops::nonzero(ops::triangle(all, dim_value(in.graph(), in.dim("offset", 0)), Upper)),
              in.type(int64));
}

// ---- Random numbers

template <Edge (*Draw)(Graph&, DataType, const Dims&, const Dim&)>
Edge draw(Call& in) {
  // Every iteration of a loop would draw the same.
  support_only(&in.graph() == &in.tracer().root(), "a draw under a condition on data");
  const DataType type = in.type(in.has("self") ? in.tensor().type() : fp32);
  const Edge x = Draw(in.graph(), type, in.has("size") ? in.extents("size") : in.tensor().shape(),
                      in.tracer().next_seed());
  return cast(x, type);
}

// ---- Copies

Value clone(Call& in) {
  if (const auto complex = converted_to_complex(in)) return *complex;
  return Tensor(in.as("self", in.type(in.tensor().type())), strides_in(in, MemoryFormat::preserve));
}

Value contiguous(Call& in) {
  const Dims strides = strides_in(in, MemoryFormat::contiguous);
  const bool is_so =
      in.integer("memory_format", 0) == 0 ? in.tensor().is_contiguous() : strides == in.tensor().strides();
  return is_so ? in.tensor() : Tensor(in.self(), strides);
}

Value to(Call& in) {
  if (const auto complex = converted_to_complex(in)) return *complex;
  const Tensor& x = in.tensor();
  const DataType type = in.has("other") ? in.tensor("other").type() : in.type(x.type());
  const Dims strides = strides_in(in, MemoryFormat::preserve);
  const bool keeps_layout = in.integer("memory_format", 1) == 1 || strides == x.strides();
  return type == x.type() && keeps_layout && !in.flag("copy") ? x : Tensor(in.as("self", type), strides);
}

Edge copy(Call& in) {
  Edge source = in.as("src", in.tensor().type());
  if (const int extra = source->rank() - in.tensor().rank(); extra > 0)
    source = ops::squeeze(source, ops::axis_range(0, extra));
  return broadcast(source, in.tensor().shape());
}

constexpr std::string_view repeats = "The same [numbers](#random-numbers) in every run.";

constexpr std::string_view conversions =
    "self other:Tensor non_blocking copy memory_format | self other:ComplexTensor non_blocking copy "
    "memory_format | "
    "self dtype:int non_blocking copy memory_format | "
    "self device dtype non_blocking copy memory_format";

constexpr auto table = std::to_array<Operator>({
    {"prim::NumToTensor", "a", number_to_tensor},
    {"_shape_as_tensor", "self", shape_as_tensor},
    {"arange", "end * dtype | start end step * dtype", arange},
    {"as_tensor", "self:Tensor * dtype", to},
    {"clone _to_copy lift_fresh_copy", "self * dtype memory_format", clone},
    {"contiguous", "self * memory_format", contiguous},
    {"copy", "self src non_blocking", copy},
    {"empty empty_strided empty_permuted", "size stride * dtype", uniform<0>, "Zeros."},
    {"eye", "n m * dtype", eye},
    {"full", "size fill_value * dtype", full},
    {"full_like fill", "self fill_value * dtype memory_format", full},
    {"linspace", "start end steps * dtype", linspace},
    {"logspace", "start end steps base * dtype", logspace},
    {"new_empty_strided", "self size stride * dtype", uniform<0>, "Zeros."},
    {"new_full", "self size fill_value * dtype", full},
    {"new_ones ones_like", "self size * dtype memory_format", uniform<1>},
    {"new_zeros zeros_like zero new_empty empty_like", "self size * dtype memory_format", uniform<0>},
    {"ones", "size * dtype", uniform<1>},
    {"rand", "size * dtype generator", draw<ops::random_uniform>, repeats},
    {"rand_like", "self * dtype", draw<ops::random_uniform>, repeats},
    {"randn", "size * dtype generator", draw<ops::random_normal>, repeats},
    {"randn_like", "self * dtype", draw<ops::random_normal>, repeats},
    {"scalar_tensor", "s * dtype", scalar_tensor},
    {"tensor as_tensor", "data * dtype", from_lists},
    {"to type_as cpu cuda", conversions, to, "Devices are ignored."},
    {"tril_indices", "row col offset * dtype", triangle_positions<false>},
    {"triu_indices", "row col offset * dtype", triangle_positions<true>},
    {"zeros", "size * dtype", uniform<0>},
});

}  // namespace

Table creation_operators() { return table; }

}  // namespace stoker::torch
