#include "import/torch/script/text.h"

#include <algorithm>
#include <cmath>

namespace stoker::torch::script {
namespace {

std::string text_of(const Value& piece) {
  if (const auto* text = piece.as<std::string>()) return *text;
  if (!Machine::is_known(piece)) return "?";
  if (const auto* flag = piece.as<bool>()) return *flag ? "True" : "False";
  if (const auto* integer = piece.as<Dim>()) return std::to_string(integer->value());
  const double real = *piece.as<double>();
  const bool is_whole = std::abs(real) < 0x1p63 && real == std::trunc(real);
  return is_whole ? fmt::format("{}.", static_cast<std::int64_t>(real)) : fmt::format("{:.17g}", real);
}

}  // namespace

TextBuilder& TextBuilder::add(const Value& value) {
  machine_.spend_on(value);
  const Nesting level = machine_.nest();
  if (value.is<std::string>() || value.is_number()) {
    pieces_.push_back(value);
  } else if (const auto* pending = object_as<PendingText>(value)) {
    for (const Value& piece : pending->pieces) add(piece);
  } else if (value.is<Tuple, List, Dict>()) {
    add_parts(value);
  } else {
    add_text(value.is<None>()        ? "None"
             : value.is<AnyDevice>() ? "cpu"
                                     : fmt::format("<{}>", value.type_name()));
  }
  return *this;
}

void TextBuilder::add_parts(const Value& whole) {
  const Values parts = parts_of(whole);
  add_text(whole.is<Tuple>() ? "(" : whole.is<List>() ? "[" : "{");
  for (std::size_t i = 0; i < parts.size(); ++i)
    add_text(i == 0 ? "" : whole.is<Dict>() && i % 2 == 1 ? ": " : ", ").add(parts[i]);
  add_text(whole.is<List>() ? "]" : whole.is<Dict>() ? "}" : parts.size() == 1 ? ",)" : ")");
}

Value TextBuilder::finish() {
  if (std::ranges::all_of(pieces_, Machine::is_known)) return join_pieces(pieces_);
  return make_object<PendingText>(std::move(pieces_));
}

std::string join_pieces(const Values& pieces) {
  std::string text;
  for (const Value& piece : pieces) text += text_of(piece);
  return text;
}

}  // namespace stoker::torch::script
