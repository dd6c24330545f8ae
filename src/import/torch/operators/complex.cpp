#include "import/torch/operators/complex.h"

#include <algorithm>
#include <array>

#include "import/torch/aten.h"
#include "import/torch/operators.h"
#include "import/torch/types.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

enum Part : std::uint8_t { real, imaginary };

/// Notes the copies that stand where PyTorch has views, so that no write goes unseen.
struct Copies {
  /// Whether one would miss a write to the complex tensor.
  bool exist = false;
  /// Those that are real tensors, and what each held. The complex tensor misses a write to them.
  std::vector<std::pair<StoragePtr, Edge>> real;
};

struct ComplexTensor final : Object {
  std::string type_name() const override { return "ComplexTensor"; }

  /// Tensors, or the doubles of a number.
  std::array<Value, 2> parts;
  /// Views share them.
  std::shared_ptr<Copies> copies = std::make_shared<Copies>();

  const Value& part(Part which) const {
    for (const auto& [storage, contents] : copies->real)
      support_only(storage->contents == contents,
                   "reading a complex tensor after a write to a real view of it");
    return parts.at(which);
  }

  Tensor note_copy(Tensor copy) const {
    copies->exist = true;
    copies->real.emplace_back(copy.storage(), copy.storage()->contents);
    return copy;
  }
};

const ComplexTensor* as_complex(const Value& value) {
  const auto* object = value.as<ObjectPtr>();
  return object != nullptr ? dynamic_cast<const ComplexTensor*>(object->get()) : nullptr;
}

std::shared_ptr<ComplexTensor> make_complex(Value real_part, Value imaginary_part) {
  auto tensor = std::make_shared<ComplexTensor>();
  tensor->parts = {std::move(real_part), std::move(imaginary_part)};
  return tensor;
}

/// Of a complex or real tensor or number.
Value part_of(Tracer& tracer, const Value& value, Part part) {
  if (const ComplexTensor* tensor = as_complex(value)) return tensor->part(part);
  if (part == real) return value;
  return value.is<Tensor>() ? call_operator(tracer, "aten::zeros_like", {{value}}) : 0;
}

Complex self(Call& in) { return Complex::of(in, "self"); }

// ---- To and from real tensors

Complex self_as_copy(Call& in) {
  if (const ComplexTensor* tensor = as_complex(in.value("self"))) tensor->copies->exist = true;
  return self(in);
}

template <Part Which>
Value view_of_part(Call& in) {
  return part_of(in.tracer(), in.value("self"), Which);
}

Value to_pairs(Call& in) { return as_complex(in.value("self"))->note_copy(Tensor(self(in).pairs())); }

Value from_pairs(Call& in) {
  Value tensor = Complex::from_pairs(in.self()).value();
  as_complex(tensor)->note_copy(in.tensor());
  return tensor;
}

Edge angle(Call& in) { return ops::atan2(self(in).imaginary, self(in).real); }
Edge magnitude(Call& in) { return ops::hypotenuse(self(in).real, self(in).imaginary); }
Edge negated(Call& in) { return -in.self(); }
Value is_complex(Call& in) { return as_complex(in.value("self")) != nullptr; }
Value from_parts(Call& in) { return Complex{in.edge("real"), in.edge("imag")}.value(); }

Value polar(Edge size, Edge angle) { return Complex{size * ops::cos(angle), size * ops::sin(angle)}.value(); }
Value from_polar(Call& in) { return polar(in.edge("abs"), in.edge("angle")); }

// ---- Arithmetic

Value conjugate(Call& in) {
  const Complex x = self_as_copy(in);
  return Complex{x.real, -x.imaginary}.read_only();
}

Value exponential(Call& in) { return polar(ops::exp(self(in).real), self(in).imaginary); }

/// In their common type.
std::array<Complex, 2> operands(Call& in, const Value& a, const Value& b) {
  const auto part = [&](const Value& value, Part which) { return part_of(in.tracer(), value, which); };
  const DataType type = float_type(result_type(Values{part(a, real), part(b, real)}));
  const auto typed = [&](const Value& value) {
    return Complex{in.as_type(part(value, real), type), in.as_type(part(value, imaginary), type)};
  };
  return {typed(a), typed(b)};
}

template <class Product>
Complex multiply(const std::array<Complex, 2>& factors, const Product& product) {
  const auto& [a, b] = factors;
  return {product(a.real, b.real) - product(a.imaginary, b.imaginary),
          product(a.real, b.imaginary) + product(a.imaginary, b.real)};
}

std::array<Complex, 2> operands(Call& in) { return operands(in, in.value("self"), in.value("other")); }

template <Opcode Code>
Value add_or_subtract(Call& in) {
  const auto [a, b] = operands(in);
  return Complex{ir::map(Code, {a.real, b.real}), ir::map(Code, {a.imaginary, b.imaginary})}.value();
}

Value product(Call& in) { return multiply(operands(in), std::multiplies()).value(); }
Value matrix_product(Call& in) { return multiply(operands(in), ops::matrix_product).value(); }

// The divisor is scaled first, so that its squares cannot overflow.
Value quotient(Call& in) {
  const auto [a, b] = operands(in);
  const Edge size = ops::hypotenuse(b.real, b.imaginary);
  const Complex turned = multiply({a, {b.real / size, -b.imaginary / size}}, std::multiplies());
  return Complex{turned.real / size, turned.imaginary / size}.value();
}

Value einsum(Call& in) {
  const Values& tensors = in.items("tensors");
  support_only(tensors.size() == 2, "an einsum of other than two complex tensors");
  const auto contract = [&](Edge a, Edge b) { return ops::einsum(in.text("equation"), {a, b}); };
  return multiply(operands(in, tensors[0], tensors[1]), contract).value();
}

// ---- Operators that treat each part as they do a real tensor

Value with_first(Call& in, const Value& first) {
  Arguments arguments{{first}};
  for (const auto& argument : std::span(in.arguments()).subspan(1))
    arguments.positional.push_back(*argument.second);
  return call_operator(in.tracer(), in.name(), arguments);
}

Value on_part(Call& in, Part part) { return with_first(in, part_of(in.tracer(), in.value("self"), part)); }
Value property(Call& in) { return on_part(in, real); }

Value on_each_part(Call& in) {
  support_only(in.name() != "aten::view" || !in.arguments().back().second->is_number(),
               "a view of a complex tensor as another type");
  const ComplexTensor& source = *as_complex(in.value("self"));
  const auto result = make_complex(on_part(in, real), on_part(in, imaginary));
  const auto *before = source.parts[real].as<Tensor>(), *after = result->parts[real].as<Tensor>();
  if (before != nullptr && after != nullptr && before->storage() == after->storage()) {
    result->copies = source.copies;
    // Whether PyTorch copies in these depends on strides that the parts do not follow.
    result->copies->exist |=
        in.name() == "aten::reshape" || in.name() == "aten::flatten" || in.name() == "aten::contiguous";
  }
  return ObjectPtr(result);
}

Value padded(Call& in) {
  const Value zero_padded = call_operator(in.tracer(), in.name(), {{self(in).imaginary, in.value("pad")}});
  return ObjectPtr(make_complex(on_part(in, real), zero_padded));
}

Value joined(Call& in) {
  const auto join = [&](Part part) {
    Values parts;
    for (const Value& item : in.items("tensors")) parts.push_back(part_of(in.tracer(), item, part));
    return with_first(in, List(std::move(parts)));
  };
  const Edge real_parts = in.tracer().edge_of(join(real));
  return Complex{real_parts, in.tracer().edge_of(join(imaginary))}.value();
}

// The result has elements of "self" and of "src".
Value merged(Call& in) {
  const auto merge = [&](Part part) {
    Arguments arguments;
    for (const auto& [name, value] : in.arguments())
      arguments.positional.push_back(name == "self" || name == "src" ? part_of(in.tracer(), *value, part)
                                                                     : *value);
    return call_operator(in.tracer(), in.name(), arguments);
  };
  return ObjectPtr(make_complex(merge(real), merge(imaginary)));
}

Value filled(Call& in) {
  const std::optional<DataType> given = in.has("dtype") ? find_part_type(in.integer("dtype")) : std::nullopt;
  support_only(given || !in.has("dtype"), "a real tensor that is like a complex one");
  const Value fill = in.has("fill_value") ? in.value("fill_value") : 0;
  const auto part = [&](Part which) {
    return broadcast(in.as_type(part_of(in.tracer(), fill, which), given ? *given : self(in).real->type),
                     in.has("size") ? in.extents("size") : self(in).real->shape);
  };
  return Complex{part(real), part(imaginary)}.value();
}

constexpr std::string_view one = "self:ComplexTensor";
constexpr std::string_view two = "self:ComplexTensor other | self other:ComplexTensor";
constexpr std::string_view any = "self:ComplexTensor a b c d";

constexpr auto table = std::to_array<Operator>({
    {"_neg_view", "self", negated},
    {"abs", one, magnitude},
    {"add", two, add_or_subtract<Opcode::add>},
    {"angle", one, angle},
    {"cat stack", "tensors:complex dim", joined},
    {"complex", "real imag", from_parts},
    {"conj _conj", one, conjugate},
    {"constant_pad_nd", "self:ComplexTensor pad value", padded},
    {"copy select_scatter slice_scatter", "self:ComplexTensor src a b c d", merged},
    {"div", two, quotient},
    {"einsum", "equation tensors:complex * path", einsum, "Of two tensors."},
    {"exp", one, exponential},
    {"full", "size fill_value * dtype:complex", filled},
    {"full_like", "self:ComplexTensor fill_value * dtype | self fill_value * dtype:complex", filled},
    {"imag", one, view_of_part<imaginary>},
    {"is_complex", "self", is_complex},
    {"matmul mm bmm", two, matrix_product},
    {"mul", two, product},
    {"new_zeros zeros_like", "self:ComplexTensor size * dtype | self size * dtype:complex", filled},
    {"polar", "abs angle", from_polar},
    {"real", "self", view_of_part<real>},
    {"size sym_size dim", any, property},
    {"sub", two, add_or_subtract<Opcode::sub>},
    {"view_as_complex", "self", from_pairs},
    {"view_as_real", one, to_pairs},
    {"where", "condition self:ComplexTensor src | condition self src:ComplexTensor", merged},
    {"zeros", "size * dtype:complex", filled},
    {"alias clone contiguous detach expand fft_fftshift fft_ifftshift flatten flip index index_select mean "
     "neg "
     "permute reshape resolve_conj roll select slice squeeze sum transpose unsqueeze view",
     any, on_each_part},
});

}  // namespace

Complex Complex::of(Call& in, Call::Name name) {
  const ComplexTensor* tensor = as_complex(in.value(name));
  if (tensor == nullptr) return {in.edge(name)};
  return {in.tracer().edge_of(tensor->part(Part::real)), in.tracer().edge_of(tensor->part(Part::imaginary))};
}

std::optional<Complex> Complex::converted(Call& in) {
  const std::optional<DataType> type = in.has("dtype") ? find_part_type(in.integer("dtype")) : std::nullopt;
  if (!type) return std::nullopt;
  const Complex x = self_as_copy(in);
  return Complex{cast(x.real, *type), x.imaginary ? cast(x.imaginary, *type) : number(in.graph(), *type, 0)};
}

Complex Complex::from_pairs(Edge pairs) {
  const Edges parts = ops::split(pairs, -1, {1, 1});
  return {ops::squeeze(parts[0], {-1}), ops::squeeze(parts[1], {-1})};
}

Edge Complex::pairs() const { return ops::stack({real, imaginary}, -1); }

Value Complex::value() const {
  const Edge whole = ops::expand(real, imaginary->shape);
  return ObjectPtr(make_complex(whole, broadcast(imaginary, whole->shape)));
}

Value Complex::read_only() const {
  Value tensor = value();
  as_complex(tensor)->copies->exist = true;
  return tensor;
}

Value complex_number(double real, double imaginary) { return ObjectPtr(make_complex(real, imaginary)); }

bool is_complex_kind(const Value& value) {
  if (const Values* items = value.items()) return std::ranges::any_of(*items, as_complex);
  const auto* code = value.as<Dim>();
  return code != nullptr && code->is_constant() && find_part_type(code->value());
}

bool store_complex(Tracer& tracer, const Value& destination, const Value& source) {
  const ComplexTensor* tensor = as_complex(destination);
  if (tensor == nullptr) return false;
  support_only(as_complex(source) == nullptr || as_complex(source)->copies != tensor->copies,
               "a change of a complex tensor's shape in place");
  support_only(!tensor->copies->exist,
               "a write to a complex tensor that is a weight, or may have a view of another form,");
  support_only(&tracer.graph() == &tracer.root(), "a write to a complex tensor under a condition on data");
  for (const Part part : {real, imaginary})
    call_operator(tracer, "aten::copy_", {{tensor->parts.at(part), part_of(tracer, source, part)}});
  return true;
}

Table complex_operators() { return table; }

}  // namespace stoker::torch
