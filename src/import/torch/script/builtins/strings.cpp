// As in TorchScript, a string is bytes, and only ASCII has cases.

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <locale>

#include "import/torch/script/builtins.h"
#include "import/torch/script/text.h"

namespace stoker::torch::script {
namespace {

using Characters = std::ctype<char>;

constexpr std::string_view spaces = " \t\n\r\f\v";
constexpr std::size_t missing = std::string_view::npos;

const Characters& ascii() { return std::use_facet<Characters>(std::locale::classic()); }

// Going through a string costs a step for each byte.
std::string subject(const Operands& in) {
  std::string text = in.text(0);
  in.machine.spend(std::ssize(text));
  return text;
}

// ---- Parts

Value get_item(const Operands& in) {
  const std::string text = in.text(0);
  return text.substr(checked_position(in.integer(1), text.size(), "string"), 1);
}

Value slice(const Operands& in) {
  const std::string text = subject(in);
  std::string chosen;
  for (const std::size_t position : sliced_positions(in, text.size())) chosen += text[position];
  return chosen;
}

Value characters(const Operands& in) {
  Values items;
  for (const char c : subject(in)) items.emplace_back(std::string(1, c));
  return List(std::move(items));
}

Values split_at(std::string_view text, std::string_view separator, std::int64_t most) {
  if (separator.empty()) raise("ValueError", "empty separator");
  Values parts;
  for (std::size_t at; std::ssize(parts) != most && (at = text.find(separator)) != missing;
       text.remove_prefix(at + separator.size()))
    parts.emplace_back(std::string(text.substr(0, at)));
  parts.emplace_back(std::string(text));
  return parts;
}

Value split(const Operands& in) {
  const std::string text = subject(in);
  if (in.has(1)) return List(split_at(text, in.text(1), in.integer(2, -1)));
  Values words;
  for (std::size_t start, end = 0; (start = text.find_first_not_of(spaces, end)) != missing;) {
    end = text.find_first_of(spaces, start);
    words.emplace_back(text.substr(start, end - start));
  }
  return List(std::move(words));
}

template <bool left, bool right>
Value strip(const Operands& in) {
  std::string text = subject(in);
  const std::string unwanted = in.text(1, spaces);
  if (right) text.erase(text.find_last_not_of(unwanted) + 1);
  return left ? text.erase(0, text.find_first_not_of(unwanted)) : text;
}

// ---- New strings

Value joined(Machine& machine, const Values& parts, const Value& separator) {
  TextBuilder text(machine);
  for (std::size_t i = 0; i < parts.size(); ++i) text.add(i == 0 ? std::string() : separator).add(parts[i]);
  return text.finish();
}

Value replace(const Operands& in) {
  return joined(in.machine, split_at(subject(in), in.text(1), in.integer(3, -1)), in[2]);
}

template <bool upper_first, bool upper_rest>
Value with_case(const Operands& in) {
  std::string text = subject(in);
  for (char& c : text)
    c = (&c == text.data() ? upper_first : upper_rest) ? ascii().toupper(c) : ascii().tolower(c);
  return text;
}

enum class Side : std::uint8_t { left, right };

template <Side side>
Value pad(const Operands& in, std::string_view fill) {
  std::string text = in.text(0);
  const std::int64_t count = std::max(in.integer(1), std::ssize(text)) - std::ssize(text);
  in.machine.spend(count);
  if (fill.size() != 1) raise("TypeError", "The fill character must be exactly one character long");
  return text.insert(side == Side::left ? 0 : text.size(), count, fill.front());
}

// ---- Searches. Operands 2 and 3 bound them, and an end of -1, which is the default, is the string's end.

struct Window {
  explicit Window(const Operands& in) : text(subject(in)), wanted(in.text(1)) {
    const std::int64_t size = std::ssize(text);
    const std::int64_t first = in.integer(2, 0);
    const std::int64_t end = in.integer(3, -1);
    start = std::clamp<std::int64_t>(first < 0 ? first + size : first, 0, size);
    text = text.substr(0, std::max<std::int64_t>(end < 0 ? end + size + 1 : end, start)).substr(start);
  }

  std::int64_t position(std::size_t found) const {
    return found == missing ? -1 : start + static_cast<std::int64_t>(found);
  }

  std::string text, wanted;
  std::int64_t start;
};

template <Side side, bool must_find>
Value find(const Operands& in) {
  const Window window(in);
  const std::size_t found =
      side == Side::left ? window.text.find(window.wanted) : window.text.rfind(window.wanted);
  if (must_find && found == missing) raise("ValueError", "substring not found");
  return window.position(found);
}

template <Side side>
Value has_end(const Operands& in) {
  const Window window(in);
  return side == Side::left ? window.text.starts_with(window.wanted) : window.text.ends_with(window.wanted);
}

Value count(const Operands& in) {
  const Window window(in);
  return std::ssize(split_at(window.text, window.wanted, -1)) - 1;
}

template <Characters::mask kind>
Value is_all(const Operands& in) {
  const std::string text = subject(in);
  return !text.empty() && std::ranges::all_of(text, [](char c) { return ascii().is(kind, c); });
}

template <Characters::mask kind, Characters::mask other>
Value has_only_case(const Operands& in) {
  const std::string text = subject(in);
  const auto has = [&](Characters::mask mask) {
    return std::ranges::any_of(text, [&](char c) { return ascii().is(mask, c); });
  };
  return has(kind) && !has(other);
}

template <class Comparison>
Value compare(const Operands& in) {
  return Comparison()(in.text(0), in.text(1));
}

// ---- Numbers

template <class Number>
Value parse(const Operands& in) {
  const std::string whole = *strip<true, true>(in).as<std::string>();
  const std::string_view text = std::string_view(whole).substr(whole.starts_with('+') ? 1 : 0);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    raise("ValueError", fmt::format("'{}' is not such a number", whole));
  return number;
}

Value ordinal(const Operands& in) {
  const std::string text = in.text(0);
  if (text.size() != 1) raise("TypeError", "ord() expected a character");
  return int{static_cast<unsigned char>(text.front())};
}

constexpr auto table = std::to_array<Builtin>({
    {"aten::len", [](const Operands& in) -> Value { return std::ssize(in.text(0)); }},
    {"aten::__getitem__", get_item},
    {"aten::slice", slice},
    {"aten::list", characters},
    {"aten::split", split},
    {"aten::strip", strip<true, true>},
    {"aten::lstrip", strip<true, false>},
    {"aten::rstrip", strip<false, true>},
    {"aten::add", [](const Operands& in) { return TextBuilder(in.machine).add(in[0]).add(in[1]).finish(); }},
    {"aten::join", [](const Operands& in) { return joined(in.machine, in.items(1), in[0]); }},
    {"aten::replace", replace},
    {"aten::lower", with_case<false, false>},
    {"aten::upper", with_case<true, true>},
    {"aten::capitalize", with_case<true, false>},
    {"aten::ljust", [](const Operands& in) { return pad<Side::right>(in, in.text(2, " ")); }},
    {"aten::rjust", [](const Operands& in) { return pad<Side::left>(in, in.text(2, " ")); }},
    {"aten::zfill", [](const Operands& in) { return pad<Side::left>(in, "0"); }},
    {"aten::find", find<Side::left, false>},
    {"aten::rfind", find<Side::right, false>},
    {"aten::index", find<Side::left, true>},
    {"aten::rindex", find<Side::right, true>},
    {"aten::__contains__",
     [](const Operands& in) -> Value { return subject(in).find(in.text(1)) != missing; }},
    {"aten::startswith", has_end<Side::left>},
    {"aten::endswith", has_end<Side::right>},
    {"aten::count", count},
    {"aten::isdigit", is_all<Characters::digit>},
    {"aten::isdecimal", is_all<Characters::digit>},
    {"aten::isnumeric", is_all<Characters::digit>},
    {"aten::isalpha", is_all<Characters::alpha>},
    {"aten::isalnum", is_all<Characters::alnum>},
    {"aten::isspace", is_all<Characters::space>},
    {"aten::islower", has_only_case<Characters::lower, Characters::upper>},
    {"aten::isupper", has_only_case<Characters::upper, Characters::lower>},
    {"aten::eq", equal_operands},
    {"aten::ne", unequal_operands},
    {"aten::lt", compare<std::less<>>},
    {"aten::le", compare<std::less_equal<>>},
    {"aten::gt", compare<std::greater<>>},
    {"aten::ge", compare<std::greater_equal<>>},
    {"aten::Int", parse<std::int64_t>},
    {"aten::Float", parse<double>},
    {"aten::ord", ordinal},
});

}  // namespace

std::span<const Builtin> string_builtins() { return table; }

}  // namespace stoker::torch::script
