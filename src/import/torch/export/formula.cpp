#include "import/torch/export/formula.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>

#include "import/torch/aten.h"
#include "import/torch/export/tree.h"

namespace stoker::torch {
namespace {

struct Infix {
  std::string_view spelling, name;
  int precedence;
};

// One that starts as another does comes before it.
constexpr auto infixes = std::to_array<Infix>({
    {"or ", "__or__", 1},
    {"and ", "__and__", 2},
    {"==", "eq", 4},
    {"!=", "ne", 4},
    {"<=", "le", 4},
    {">=", "ge", 4},
    {"<", "lt", 4},
    {">", "gt", 4},
    {"+", "add", 5},
    {"-", "sub", 5},
    {"**", "pow", 8},
    {"*", "mul", 6},
    {"//", "floordiv", 6},
    {"/", "div", 6},
    {"%", "remainder", 6},
});
constexpr int not_precedence = 3, minus_precedence = 7;

/// Evaluates as it parses.
class Evaluator {
 public:
  Evaluator(Tracer& tracer, std::string_view text, const Lookup& lookup)
      : tracer_(tracer), rest_(text), lookup_(lookup) {}

  Value whole() {
    Value result = expression(0);
    check(rest_.empty());
    return result;
  }

 private:
  void check(bool holds) const {
    if (!holds) fail(ErrorCode::unsupported, "a formula cannot be read at \"{}\"", rest_.substr(0, 40));
  }

  bool accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  template <class Test>
  std::string take_while(Test test) {
    const std::string taken(rest_.begin(), std::ranges::find_if_not(rest_, test));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  Value apply(std::string_view name, Values operands) {
    return call_operator(tracer_, fmt::format("aten::{}", name), {std::move(operands)});
  }

  Value expression(int least) {
    constexpr int deepest = 100;
    check(++depth_ < deepest);
    Value left = accept("not ") ? apply("__not__", {expression(not_precedence)})
                 : accept("-")  ? apply("neg", {expression(minus_precedence)})
                                : postfixed(atom());
    while (accept("")) {
      const auto* infix =
          std::ranges::find_if(infixes, [&](const Infix& each) { return rest_.starts_with(each.spelling); });
      if (infix == infixes.end() || infix->precedence <= least) break;
      accept(infix->spelling);
      left = apply(infix->name, {left, expression(infix->precedence)});
    }
    --depth_;
    return left;
  }

  Value atom() {
    if (accept("(")) return closed_by(")");
    if (accept("'")) {
      Value text = take_while([](char c) { return c != '\''; });
      check(accept("'"));
      return text;
    }
    const std::string word =
        take_while([](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
    check(!word.empty());
    if (std::isdigit(static_cast<unsigned char>(word.front())) != 0)
      return word.contains('.') ? parse<double>(word) : parse<std::int64_t>(word);
    if (word == "True" || word == "False") return word == "True";
    if (accept("(")) return call(word);
    // A keyword argument only says what SymPy may assume.
    if (rest_.starts_with('=') && !rest_.starts_with("==") && accept("=")) return expression(0);
    return lookup_(word);
  }

  template <class Number>
  Value parse(std::string_view word) const {
    Number number{};
    const std::from_chars_result result = std::from_chars(word.begin(), word.end(), number);
    check(result.ec == std::errc() && result.ptr == word.end());
    return number;
  }

  Value closed_by(std::string_view end) {
    Value inner = expression(0);
    check(accept(end));
    return inner;
  }

  Value call(const std::string& function) {
    Values operands{expression(0)};
    while (accept(",")) operands.push_back(expression(0));
    check(accept(")"));
    if (function == "Symbol" && operands[0].is<std::string>()) return lookup_(*operands[0].as<std::string>());
    static const std::map<std::string_view, std::string_view> names{{"Add", "add"},
                                                                    {"FloorDiv", "floordiv"},
                                                                    {"Integer", "Int"},
                                                                    {"Max", "max"},
                                                                    {"Min", "min"},
                                                                    {"Mod", "remainder"},
                                                                    {"Mul", "mul"},
                                                                    {"PythonMod", "remainder"},
                                                                    {"abs", "abs"},
                                                                    {"float", "Float"},
                                                                    {"int", "Int"},
                                                                    {"math.ceil", "ceil"},
                                                                    {"math.floor", "floor"},
                                                                    {"math.trunc", "Int"},
                                                                    {"max", "max"},
                                                                    {"min", "min"},
                                                                    {"torch.sym_float", "Float"}};
    check(names.contains(function));
    if (operands.size() == 1) return apply(names.at(function), operands);
    for (std::size_t i = 1; i < operands.size(); ++i)
      operands[0] = apply(names.at(function), {operands[0], operands[i]});
    return operands[0];
  }

  Value postfixed(Value value) {
    while (true) {
      if (accept(".size()")) {
        value = apply("size", {value});
      } else if (accept("[")) {
        value = subscript(value, closed_by("]"));
      } else {
        return value;
      }
    }
  }

  Value subscript(const Value& whole, const Value& key) const {
    const Value* found = nullptr;
    if (const auto* dict = whole.as<Dict>()) found = find_entry(*dict, key);
    if (const auto* index = key.as<Dim>(); index != nullptr && whole.items() != nullptr) {
      if (index->value() >= 0 && index->value() < std::ssize(*whole.items()))
        found = &(*whole.items())[index->value()];
    }
    check(found != nullptr);
    return *found;
  }

  Tracer& tracer_;
  std::string_view rest_;
  const Lookup& lookup_;
  int depth_ = 0;
};

}  // namespace

Value evaluate_formula(Tracer& tracer, std::string_view text, const Lookup& lookup) {
  return Evaluator(tracer, text, lookup).whole();
}

}  // namespace stoker::torch
