// Operators whose results may share a complex tensor's storage. They are views of its pairs.

#include <array>
#include <ranges>

#include "import/torch/aten.h"
#include "import/torch/complex.h"
#include "import/torch/operators.h"
#include "import/torch/types.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

const ComplexTensor& self(Call& in) { return *in.value("self").as<ComplexTensor>(); }
int rank(Call& in) { return self(in).pairs.rank() - 1; }

// ---- To and from real tensors

template <Part Which>
Value view_of_part(Call& in) {
  return part_of(in.tracer(), in.value("self"), Which);
}

Value to_pairs(Call& in) { return call_operator(in.tracer(), "aten::alias", {{self(in).pairs}}); }

Value from_pairs(Call& in) {
  expect(in.tensor().rank() > 0 && is_float(in.tensor().type()) &&
             in.tracer().assume(equal(in.tensor().shape().back(), 2)),
         "the last axis must hold two floats");
  return ComplexTensor{*call_operator(in.tracer(), "aten::narrow", {{in.tensor(), -1, 0, 2}}).as<Tensor>()};
}

// ---- Conjugates and conversions

Edge conjugate_pairs(Edge pairs) {
  const Complex x = Complex::from_pairs(pairs);
  return Complex{x.real, -x.imaginary}.pairs();
}

Value conjugate(Call& in) {
  const auto& [pairs, is_conjugate] = self(in);
  const View view{conjugate_pairs, [](Edge /*source*/, Edge elements) { return conjugate_pairs(elements); }};
  return ComplexTensor{{pairs, view, pairs.shape(), pairs.strides()}, !is_conjugate};
}

Value resolve_conjugate(Call& in) {
  return self(in).is_conjugate ? call_operator(in.tracer(), "aten::clone", {{self(in)}}) : self(in);
}

Value converted(Call& in) {
  const std::optional<DataType> type =
      in.has("dtype") || in.has("other") ? requested_part_type(in) : self(in).pairs.type();
  support_only(type.has_value(), "a conversion of a complex tensor to a real type");
  const bool copies = in.flag("copy", in.name().ends_with("_copy") || in.name() == "aten::clone");
  const Value pairs =
      call_operator(in.tracer(), "aten::to", {{self(in).pairs, to_scalar_type(*type), false, copies}});
  return pairs.as<Tensor>()->storage() == self(in).pairs.storage() ? self(in)
                                                                   : ComplexTensor{*pairs.as<Tensor>()};
}

// ---- Views that leave the last axis of the pairs where it is

Value viewed(Call& in, Values arguments, std::optional<Call::Name> name = {}) {
  arguments.insert(arguments.begin(), self(in).pairs);
  const Value result = call_operator(in.tracer(), name.value_or(in.name()), {std::move(arguments)});
  const auto wrap = [&](const Value& view) -> Value {
    const Tensor& pairs = *view.as<Tensor>();
    return ComplexTensor{pairs, self(in).is_conjugate && pairs.storage() == self(in).pairs.storage()};
  };
  if (result.items() == nullptr) return wrap(result);
  return List(*result.items() | std::views::transform(wrap) | std::ranges::to<Values>());
}

Value axis(Call& in, Call::Name name, std::optional<std::int64_t> otherwise = {}) {
  return ir::normalize_axis(in.integer(name, otherwise), rank(in));
}

List with_last(Dims numbers, int last) {
  numbers.emplace_back(last);
  return List(Values(numbers.begin(), numbers.end()));
}

Value unchanged(Call& in) { return viewed(in, {}, "aten::alias"); }
Value resized(Call& in) { return viewed(in, {with_last(in.dims("size"), 2)}); }
Value swapped(Call& in) {
  const int named = std::max(rank(in), 1);
  return viewed(in,
                {ir::normalize_axis(in.integer("dim0", named < 2 ? 0 : -2), named),
                 ir::normalize_axis(in.integer("dim1", -1), named)},
                "aten::transpose");
}
Value adjoint(Call& in) { return call_operator(in.tracer(), "aten::conj", {{swapped(in)}}); }
Value divided(Call& in) { return viewed(in, {in.value("sizes"), axis(in, "dim", 0)}); }
Value flattened(Call& in) {
  return rank(in) == 0 ? viewed(in, {0}, "aten::unsqueeze")
                       : viewed(in, {axis(in, "start_dim", 0), axis(in, "end_dim", -1)});
}
Value unsqueezed(Call& in) { return viewed(in, {ir::normalize_axis(in.integer("dim"), rank(in) + 1)}); }

Dims axes(Call& in, Call::Name name) {
  Dims all;
  for (const std::int64_t each : in.integers(name)) all.emplace_back(ir::normalize_axis(each, rank(in)));
  return all;
}

Value permuted(Call& in) { return viewed(in, {with_last(axes(in, "dims"), rank(in))}); }
Value moved(Call& in) {
  return viewed(in, {with_last(axes(in, "source"), -1), with_last(axes(in, "destination"), -1)});
}
Value reversed(Call& in) {
  const Axes order = ops::axis_range(0, rank(in));
  return viewed(in, {with_last(Dims(order.rbegin(), order.rend()), -1)}, "aten::permute");
}
// The last axis is never squeezed, since it has two elements.
Value squeezed(Call& in) {
  return viewed(in, in.has("dim") && rank(in) > 0 ? Values{with_last(axes(in, "dim"), -1)} : Values());
}

Value resized_like(Call& in) {
  const Tensor* other = in.value("other").tensor_or_pairs();
  expect(other != nullptr, "the other is no tensor");
  Dims shape = other->shape();
  if (is_complex(in.value("other"))) shape.pop_back();
  return viewed(in, {with_last(shape, 2)}, in.name().substr(0, in.name().rfind('_')));
}

Value contiguous(Call& in) {
  // The formats from 2 on put the channels last.
  if (in.integer("memory_format", 0) < 2) return viewed(in, {});
  const auto call = [&](Call::Name name, Values arguments) {
    return call_operator(in.tracer(), name, {std::move(arguments)});
  };
  const Value packed = call("aten::contiguous", {call("aten::movedim", {self(in).pairs, 1, -2})});
  return ComplexTensor{*call("aten::movedim", {packed, -2, 1}).as<Tensor>()};
}

Value along_axis(Call& in) {
  Values arguments{axis(in, "dim", 0)};
  for (const auto& [name, value] : in.arguments()) {
    if (name != "self" && name != "dim") arguments.push_back(*value);
  }
  return viewed(in, std::move(arguments));
}

constexpr std::string_view one = "self:ComplexTensor";

constexpr auto table = std::to_array<Operator>({
    {"alias detach", one, unchanged},
    {"chunk split split_with_sizes", "self:ComplexTensor sizes dim", divided},
    {"clone _to_copy lift_fresh_copy", "self:ComplexTensor * dtype", converted},
    {"conj _conj", one, conjugate},
    {"contiguous", "self:ComplexTensor * memory_format", contiguous},
    {"expand_as reshape_as view_as", "self:ComplexTensor other", resized_like},
    {"expand reshape view _unsafe_view", "self:ComplexTensor size:List * implicit", resized},
    {"flatten", "self:ComplexTensor start_dim end_dim", flattened},
    {"imag", one, view_of_part<Part::imaginary>},
    {"mH matrix_H adjoint", one, adjoint},
    {"movedim moveaxis", "self:ComplexTensor source destination", moved},
    {"narrow select slice unbind unflatten", "self:ComplexTensor dim a b c", along_axis},
    {"numpy_T", one, reversed},
    {"permute", "self:ComplexTensor dims", permuted},
    {"real", "self", view_of_part<Part::real>},
    {"resolve_conj", one, resolve_conjugate},
    {"squeeze", "self:ComplexTensor dim", squeezed},
    {"to type_as",
     "self:ComplexTensor other:ComplexTensor non_blocking copy memory_format | "
     "self:ComplexTensor other:Tensor non_blocking copy memory_format | "
     "self:ComplexTensor dtype:int non_blocking copy memory_format | "
     "self:ComplexTensor device:Device dtype non_blocking copy memory_format | "
     "self:ComplexTensor dtype layout device pin_memory non_blocking copy memory_format",
     converted},
    {"transpose swapaxes swapdims t mT", "self:ComplexTensor dim0 dim1", swapped},
    {"unsqueeze", "self:ComplexTensor dim", unsqueezed},
    {"view_as_complex", "self", from_pairs},
    {"view_as_real", one, to_pairs},
});

}  // namespace

Table complex_view_operators() { return table; }

}  // namespace stoker::torch
