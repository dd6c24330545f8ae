#include "import/torch/complex.h"

#include "import/torch/aten.h"
#include "import/torch/types.h"

namespace stoker::torch {
namespace {

struct ComplexNumber final : Object {
  ComplexNumber(double real, double imaginary) : real(real), imaginary(imaginary) {}
  std::string type_name() const override { return "complex"; }

  double real, imaginary;
};

}  // namespace

Value complex_number(double real, double imaginary) {
  return ObjectPtr(std::make_shared<ComplexNumber>(real, imaginary));
}

ComplexTensor complex_tensor(const Complex& x) {
  return {Tensor(Complex{x.real, x.imaginary ? x.imaginary : number_like(x.real, 0)}.pairs())};
}

bool is_complex(const Value& value) {
  return value.is<ComplexTensor>() || object_as<ComplexNumber>(value) != nullptr;
}

Value part_of(Tracer& tracer, const Value& value, Part part) {
  if (const auto* tensor = value.as<ComplexTensor>())
    return call_operator(tracer, "aten::select", {{tensor->pairs, -1, static_cast<int>(part)}});
  if (const auto* number = object_as<ComplexNumber>(value))
    return part == Part::real ? number->real : number->imaginary;
  if (part == Part::real) return value;
  return value.is<Tensor>() ? call_operator(tracer, "aten::zeros_like", {{value}}) : 0;
}

Complex read_complex(Tracer& tracer, const Value& value) {
  const auto* tensor = value.as<ComplexTensor>();
  return tensor != nullptr ? Complex::from_pairs(tracer.read(tensor->pairs)) : Complex{tracer.edge_of(value)};
}

std::optional<DataType> requested_part_type(Call& in) {
  if (const auto* other = in.value("other").as<ComplexTensor>()) return other->pairs.type();
  return in.has("dtype") ? find_part_type(in.integer("dtype")) : std::nullopt;
}

std::optional<ComplexTensor> converted_to_complex(Call& in) {
  return requested_part_type(in).transform(
      [&](DataType type) { return complex_tensor({in.as("self", type)}); });
}

}  // namespace stoker::torch
