// Builtins that are part of the language, or that ask about PyTorch itself.

#include <array>

#include "import/torch/script/builtins.h"
#include "import/torch/script/text.h"

namespace stoker::torch::script {
namespace {

Value nothing(const Operands& /*in*/) { return {}; }
Value no(const Operands& /*in*/) { return false; }
Value first(const Operands& in) { return in[0]; }

Value raise_exception(const Operands& in) {
  const auto* pending = object_as<PendingText>(in[0]);
  const std::string message =
      pending != nullptr && !in.machine.may_ask() ? join_pieces(pending->pieces) : in.text(0);
  const std::string type = in.text(1, "");
  raise(type.substr(type.rfind('.') + 1), message);
}

Value format(const Operands& in) {
  const std::string whole = in.text(0);
  std::string_view rest = whole;
  TextBuilder text(in.machine);
  for (std::size_t next = 1, hole; (hole = rest.find("{}")) != std::string_view::npos; ++next) {
    if (next >= in.size()) raise("RuntimeError", "Too few arguments for format string");
    text.add_text(rest.substr(0, hole)).add(in[next]);
    rest.remove_prefix(hole + 2);
  }
  return text.add_text(rest).finish();
}

Value unwrap(const Operands& in) {
  if (!in.has(0)) raise("RuntimeError", "Unwrapping null optional");
  return in[0];
}

Value range_length(const Operands& in) {
  Tracer& tracer = in.machine.tracer;
  const std::int64_t step = std::max(in.integer(2), -shape::infinity);
  if (step == 0) raise("ValueError", "range() arg 3 must not be zero");
  const Dim distance = tracer.dim_of(in[1]) - tracer.dim_of(in[0]);
  return max(ceil_div(step > 0 ? distance : -distance, std::abs(step)), 0);
}

Value derive_index(const Operands& in) {
  return in.machine.apply("aten::add", {in[1], in.machine.apply("aten::mul", {in[0], in[2]})});
}

Value make_dict(const Operands& in) {
  if (in[0].is<Dict>()) return with_parts(in[0], parts_of(in[0]));
  const Value dict = in.machine.keep(Dict());
  for (const Value& pair : in.has(0) ? in.items() : Values()) {
    expect(pair.is<Tuple>() && pair.items()->size() == 2, "a dict is made from pairs");
    call_named(in.machine, "aten::_set_item", {{dict, pair.items()->front(), pair.items()->back()}});
  }
  return dict;
}

Value divide_with_remainder(const Operands& in) {
  return Tuple{{in.machine.apply("aten::floordiv", {in[0], in[1]}),
                in.machine.apply("aten::remainder", {in[0], in[1]})}};
}

constexpr auto table = std::to_array<Builtin>({
    {"prim::RaiseException", raise_exception},
    {"prim::Print", nothing},
    {"aten::warn", nothing},
    {"aten::format", format},
    {"aten::str", [](const Operands& in) { return TextBuilder(in.machine).add(in[0]).finish(); }},
    {"aten::chr",
     [](const Operands& in) -> Value { return std::string(1, static_cast<char>(in.integer(0))); }},
    {"aten::__is__", [](const Operands& in) -> Value { return are_identical(in[0], in[1]); }},
    {"aten::__isnot__", [](const Operands& in) -> Value { return !are_identical(in[0], in[1]); }},
    {"aten::_unwrap_optional", unwrap},
    {"prim::unchecked_unwrap_optional", first},
    {"aten::__range_length", range_length},
    {"aten::__derive_index", derive_index},
    {"aten::divmod", divide_with_remainder},
    {"aten::dict", make_dict},
    {"prim::fork", first},
    {"aten::wait", first},
    {"aten::Size", first},
    {"aten::device", [](const Operands&) -> Value { return AnyDevice(); }},
    {"prim::type", [](const Operands&) -> Value { return std::string("cpu"); }},
    {"prim::index", nothing},
    {"aten::set_grad_enabled", nothing},
    {"aten::has_torch_function", no},
    {"aten::is_scripting", [](const Operands&) -> Value { return true; }},
});

}  // namespace

std::span<const Builtin> language_builtins() { return table; }

}  // namespace stoker::torch::script
