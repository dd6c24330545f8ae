#include "import/torch/operators/complex.h"

#include <array>

#include "import/torch/aten.h"
#include "import/torch/operators.h"
#include "import/torch/types.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

struct ComplexTensor final : Object {
  explicit ComplexTensor(Complex parts) : parts(parts) {}
  std::string type_name() const override { return "ComplexTensor"; }

  Complex parts;
};

const Complex* find_parts(const Value& value) {
  const auto* object = value.as<ObjectPtr>();
  const auto* tensor = object != nullptr ? dynamic_cast<const ComplexTensor*>(object->get()) : nullptr;
  return tensor != nullptr ? &tensor->parts : nullptr;
}

Complex self(Call& in) { return Complex::of(in, "self"); }

Edge real_part(Call& in) { return self(in).real; }
Edge imaginary_part(Call& in) { return self(in).imaginary; }
Edge to_pairs(Call& in) { return self(in).pairs(); }
Edge angle(Call& in) { return ops::atan2(self(in).imaginary, self(in).real); }
Edge magnitude(Call& in) { return ops::hypotenuse(self(in).real, self(in).imaginary); }
Edge negated(Call& in) { return -in.self(); }
Value is_complex(Call& in) { return find_parts(in.value("self")) != nullptr; }
Value conjugate(Call& in) { return Complex{self(in).real, -self(in).imaginary}.value(); }
Value from_pairs(Call& in) { return Complex::from_pairs(in.self()).value(); }
Value from_parts(Call& in) { return Complex{in.edge("real"), in.edge("imag")}.value(); }

Value from_polar(Call& in) {
  return Complex{in.edge("abs") * ops::cos(in.edge("angle")), in.edge("abs") * ops::sin(in.edge("angle"))}
      .value();
}

template <Opcode Code>
Value arithmetic(Call& in) {
  Complex a = self(in), b = Complex::of(in, "other");
  const DataType type = a.imaginary ? a.real->type : b.real->type;
  for (Edge* part : {&a.real, &a.imaginary, &b.real, &b.imaginary})
    *part = *part ? cast(*part, type) : number(in.graph(), type, 0);
  if (Code == Opcode::mul)
    return Complex{a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real}
        .value();
  return Complex{ir::map(Code, {a.real, b.real}), ir::map(Code, {a.imaginary, b.imaginary})}.value();
}

Value on_part(Call& in, Edge part) {
  Arguments arguments{{part}};
  for (const auto& argument : std::span(in.arguments()).subspan(1))
    arguments.positional.push_back(*argument.second);
  return call_operator(in.tracer(), in.name(), arguments);
}

Value property(Call& in) { return on_part(in, self(in).real); }

Value on_each_part(Call& in) {
  support_only(in.name() != "aten::view" || !in.arguments().back().second->is_number(),
               "a view of a complex tensor as another type");
  const auto moved = [&](Edge part) { return in.tracer().edge_of(on_part(in, part)); };
  return Complex{moved(self(in).real), moved(self(in).imaginary)}.value();
}

Value padded(Call& in) {
  const Value imaginary = call_operator(in.tracer(), in.name(), {{self(in).imaginary, in.value("pad")}});
  return Complex{in.tracer().edge_of(on_part(in, self(in).real)), in.tracer().edge_of(imaginary)}.value();
}

constexpr std::string_view one = "self:ComplexTensor";
constexpr std::string_view two = "self:ComplexTensor other | self other:ComplexTensor";
constexpr std::string_view any = "self:ComplexTensor a b c d";

constexpr auto table = std::to_array<Operator>({
    {"_neg_view", "self", negated},
    {"abs", one, magnitude},
    {"add", two, arithmetic<Opcode::add>},
    {"angle", one, angle},
    {"complex", "real imag", from_parts},
    {"conj _conj", one, conjugate},
    {"constant_pad_nd", "self:ComplexTensor pad value", padded},
    {"imag", one, imaginary_part},
    {"is_complex", "self", is_complex},
    {"mul", two, arithmetic<Opcode::mul>},
    {"polar", "abs angle", from_polar},
    {"real", "self", real_part},
    {"size sym_size dim", any, property},
    {"sub", two, arithmetic<Opcode::sub>},
    {"view_as_complex", "self", from_pairs},
    {"view_as_real", one, to_pairs},
    {"alias clone contiguous detach expand flatten permute reshape resolve_conj select slice squeeze "
     "transpose unsqueeze view",
     any, on_each_part, "The result is a copy."},
});

}  // namespace

Complex Complex::of(Call& in, Call::Name name) {
  const Complex* parts = find_parts(in.value(name));
  if (parts == nullptr) return {in.edge(name)};
  return {in.tracer().local(parts->real), in.tracer().local(parts->imaginary)};
}

std::optional<Complex> Complex::converted(Call& in) {
  const std::optional<DataType> type = in.has("dtype") ? find_part_type(in.integer("dtype")) : std::nullopt;
  if (!type) return std::nullopt;
  const auto [real, imaginary] = of(in, "self");
  return Complex{cast(real, *type), imaginary ? cast(imaginary, *type) : number(in.graph(), *type, 0)};
}

Complex Complex::from_pairs(Edge pairs) {
  const Edges parts = ops::split(pairs, -1, {1, 1});
  return {ops::squeeze(parts[0], {-1}), ops::squeeze(parts[1], {-1})};
}

Edge Complex::pairs() const { return ops::stack({real, imaginary}, -1); }

Value Complex::value() const {
  const Edge whole = ops::expand(real, imaginary->shape);
  return ObjectPtr(std::make_shared<ComplexTensor>(Complex{whole, broadcast(imaginary, whole->shape)}));
}

Table complex_operators() { return table; }

}  // namespace stoker::torch
