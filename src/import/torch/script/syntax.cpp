// A recursive-descent parser.

#include "import/torch/script/syntax.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "import/torch/archive.h"
#include "import/torch/complex.h"
#include "import/torch/script/lexer.h"
#include "import/torch/script/nesting.h"

namespace stoker::torch::script {
namespace {

using Kind = Expression::Kind;

constexpr int deepest_nesting = 200;
constexpr std::size_t most_tokens = 1 << 22;
constexpr std::size_t longest_name = 1000;

// No variable can have this name.
constexpr std::string_view result_name = "return";

Expression literal(Value value) { return {.literal = std::move(value)}; }

Expression around(Kind kind, Expression operand) {
  Expression outer{kind};
  outer.operands.push_back(std::move(operand));
  return outer;
}

template <class Number>
std::optional<Number> read_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

double real_of(std::string_view text) {
  const auto real = read_number<double>(text);
  if (!real) fail(ErrorCode::unsupported, "the number {:.40} cannot be read", text);
  return *real;
}

Value number_of(std::string_view text) {
  const auto integer = read_number<std::int64_t>(text);
  return integer ? Value(*integer) : Value(real_of(text));
}

std::optional<Value> named_literal(std::string_view name) {
  if (name == "None") return Value();
  if (name == "True" || name == "False") return name == "True";
  if (name == "inf" || name == "nan") return number_of(name);
  return std::nullopt;
}

class Parser {
 public:
  explicit Parser(Source& source) : source_(source), lexer_(as_text(source.text)) {}

  void parse() {
    with_context([&] { return source_.location(lexer_.offset()); },
                 [&] {
                   for (advance(); token_.kind != Token::Kind::end;) definition();
                 });
  }

 private:
  // ---- Tokens

  Token advance() {
    expect(++token_count_ < most_tokens, "the source has over {} tokens", most_tokens);
    return std::exchange(token_, lexer_.next());
  }

  bool is_at(std::string_view text) const {
    return token_.kind != Token::Kind::string && token_.text == text;
  }
  bool is_at_line_end() const {
    return token_.kind == Token::Kind::newline || token_.kind == Token::Kind::end;
  }
  bool is_indented_past(std::size_t outer) const {
    return token_.kind != Token::Kind::end && lexer_.indentation() > outer;
  }

  bool accept(std::string_view text) {
    if (!is_at(text)) return false;
    advance();
    return true;
  }

  void require(bool is_found, std::string_view wanted) const {
    expect(is_found, "expected {}, not \"{:.40}\"", wanted, token_.text);
  }

  void take(std::string_view text) { require(accept(text), text); }

  std::string_view take_name() {
    require(token_.kind == Token::Kind::name && token_.text.size() < longest_name, "a name");
    return advance().text;
  }

  void end_line() {
    require(is_at_line_end(), "the line's end");
    advance();
  }

  void skip_line() {
    while (!is_at_line_end()) advance();
    advance();
  }

  // ---- Definitions

  void definition() {
    if (is_at("def")) {
      Function parsed = function();
      source_.functions.try_emplace(parsed.name, std::move(parsed));
    } else if (accept("class")) {
      class_body(source_.classes[std::string(take_name())]);
    } else {
      // Old files start with imports and a version.
      skip_line();
    }
  }

  void class_body(Class& parsed) {
    if (accept("(")) {
      parsed.base = take_name();
      take(")");
    }
    take(":");
    for (end_line(); is_indented_past(0);) {
      if (is_at("def")) {
        parsed.methods.push_back(function());
        continue;
      }
      // The attributes' declarations say nothing that their values do not.
      const Token first = advance();
      if (accept("=")) parsed.constants[std::string(first.text)] = expression();
      if (first.kind != Token::Kind::newline) skip_line();
    }
  }

  Function function() {
    const std::size_t indentation = lexer_.indentation();
    take("def");
    Function parsed{&source_, std::string(take_name())};
    for (take("("); !accept(")"); accept(",")) {
      if (accept("*")) continue;
      Parameter& parameter = parsed.parameters.emplace_back(Parameter{std::string(take_name())});
      if (accept(":")) parameter.type = expression();
      if (accept("=")) parameter.default_value = expression();
    }
    if (accept("->")) expression();
    // Only now do the parameters hide the types that have their names.
    for (const Parameter& parameter : parsed.parameters) {
      expect(!slots_.contains(parameter.name), "two parameters are named {}", parameter.name);
      slot_of(parameter.name);
    }
    parsed.result_slot = slot_of(result_name);
    parsed.body = function_body(indentation, parsed.result_slot);
    parsed.slot_count = slot_count();
    slots_.clear();
    return parsed;
  }

  Block function_body(std::size_t indentation, int result_slot) {
    Block body = block(indentation, true);
    Statement& last = body.emplace_back(Statement{Statement::Kind::assignment, token_.offset});
    last.target = Expression{.kind = Kind::variable, .slot = result_slot};
    if (is_indented_past(indentation) && accept("return")) {
      last.value = expressions();
      end_line();
    }
    return body;
  }

  int slot_count() const { return static_cast<int>(slots_.size()); }
  int slot_of(std::string_view name) {
    return slots_.try_emplace(std::string(name), slot_count()).first->second;
  }

  // ---- Statements

  Block block(std::size_t outer, bool may_return = false) {
    const Nesting nesting(depth_, deepest_nesting);
    take(":");
    end_line();
    Block statements;
    while (is_indented_past(outer) && !(may_return && is_at("return"))) add_statement(statements);
    return statements;
  }

  void add_statement(Block& statements) {
    const std::size_t indentation = lexer_.indentation();
    if (accept("pass")) return end_line();
    if (accept("def")) {
      // Only `fork` takes such a function, so it is run where it stands, and its name holds its result.
      const int slot = slot_of(take_name());
      take("(");
      take(")");
      std::ranges::move(function_body(indentation, slot), std::back_inserter(statements));
      return;
    }
    Statement parsed{
        .kind = Statement::Kind::assignment, .offset = token_.offset, .first_slot = slot_count()};
    if (!compound_header(parsed)) {
      assignment(parsed);
    } else {
      parsed.body = block(indentation);
      const bool may_have_else =
          parsed.kind == Statement::Kind::if_else && lexer_.indentation() == indentation;
      if (may_have_else && accept("else")) parsed.otherwise = block(indentation);
    }
    parsed.end_slot = slot_count();
    statements.push_back(std::move(parsed));
  }

  bool compound_header(Statement& parsed) {
    using enum Statement::Kind;
    parsed.kind = is_at("if")      ? if_else
                  : is_at("while") ? while_loop
                  : is_at("for")   ? for_range
                  : is_at("with")  ? with
                                   : parsed.kind;
    if (parsed.kind == Statement::Kind::assignment) return false;
    advance();
    if (parsed.kind == for_range) {
      parsed.target = new_variable();
      take("in");
      take("range");
    }
    parsed.value = expression();
    if (parsed.kind == with && accept("as")) parsed.target = new_variable();
    return true;
  }

  void assignment(Statement& parsed) {
    require(!is_at("return"), "a statement: only a function's last one returns");
    parsed.value = expressions();
    if (accept(":")) expression();
    if (accept("=")) {
      parsed.target = std::exchange(parsed.value, expressions());
      declare(*parsed.target);
    }
    end_line();
  }

  Expression new_variable() { return {.kind = Kind::variable, .slot = slot_of(take_name())}; }

  void declare(Expression& target) {
    if (target.kind == Kind::global) {
      target.kind = Kind::variable;
      target.slot = slot_of(target.name);
    }
    require(target.kind == Kind::variable || target.kind == Kind::attribute || target.kind == Kind::tuple,
            "a target");
    if (target.kind == Kind::tuple)
      std::ranges::for_each(target.operands, [&](Expression& part) { declare(part); });
  }

  // ---- Expressions

  /// With a comma, a tuple.
  Expression expressions() {
    Expression first = expression();
    if (!is_at(",")) return first;
    Expression all = around(Kind::tuple, std::move(first));
    while (accept(",") && !is_at_line_end() && !is_at("=") && !is_at(")"))
      all.operands.push_back(expression());
    return all;
  }

  Expression expression() {
    const Nesting nesting(depth_, deepest_nesting);
    const std::size_t offset = token_.offset;
    Expression parsed = primary();
    // Each suffix nests what came before it.
    for (int suffixes = 0; is_at(".") || is_at("(") || is_at("[");
         suffixes += parsed.kind == Kind::global ? 0 : 1) {
      constexpr int most_suffixes = 8;
      require(suffixes < most_suffixes, "a shorter chain");
      const std::string_view opening = advance().text;
      parsed = opening == "."   ? attribute(std::move(parsed))
               : opening == "(" ? call(std::move(parsed))
                                : subscript(std::move(parsed));
    }
    parsed.offset = offset;
    return parsed;
  }

  // A complex one is written as -1.5+2.j.
  Value number() {
    const auto with_sign = [&] {
      const bool is_negative = accept("-");
      if (!is_negative) accept("+");
      return fmt::format("{}{}", is_negative ? "-" : "", advance().text);
    };
    const std::string real = with_sign();
    if (!is_at("+") && !is_at("-")) return number_of(real);
    const std::string imaginary = with_sign();
    expect(imaginary.ends_with('j'), "a complex number lacks its j");
    return complex_number(real_of(real), real_of(imaginary.substr(0, imaginary.size() - 1)));
  }

  Expression primary() {
    if (token_.kind == Token::Kind::string) return literal(unescape(advance().text));
    if (token_.kind == Token::Kind::number || is_at("-")) return literal(number());
    if (accept("[")) return items({Kind::list}, "]");
    if (accept("{")) return items({Kind::dict}, "}");
    if (accept("(")) {
      Expression inner = is_at(")") ? Expression{Kind::tuple} : expressions();
      take(")");
      return inner;
    }
    const std::string_view name = take_name();
    if (const auto slot = slots_.find(name); slot != slots_.end())
      return {.kind = Kind::variable, .name = std::string(name), .slot = slot->second};
    if (std::optional<Value> value = named_literal(name)) return literal(*std::move(value));
    return {.kind = Kind::global, .name = std::string(name)};
  }

  Expression items(Expression whole, std::string_view closing) {
    for (; !accept(closing); accept(",")) {
      whole.operands.push_back(expression());
      if (whole.kind != Kind::dict) continue;
      take(":");
      whole.operands.push_back(expression());
    }
    return whole;
  }

  Expression attribute(Expression object) {
    Expression parsed =
        object.kind == Kind::global ? std::move(object) : around(Kind::attribute, std::move(object));
    parsed.name.append(parsed.kind == Kind::global ? "." : "").append(take_name());
    require(parsed.name.size() < longest_name, "a shorter name");
    return parsed;
  }

  Expression call(Expression callee) {
    Expression parsed = around(Kind::call, std::move(callee));
    for (; !accept(")"); accept(",")) {
      const std::string_view first = token_.text;
      Expression argument = expression();
      if (!parsed.keywords.empty() || is_at("=")) {
        take("=");
        parsed.keywords.emplace_back(first);
        argument = expression();
      }
      parsed.operands.push_back(std::move(argument));
    }
    return parsed;
  }

  Expression subscript(Expression container) {
    Expression parsed = around(Kind::subscript, std::move(container));
    parsed.operands.push_back(expression());
    if (accept(":")) parsed.kind = Kind::slice;
    accept(",");
    parsed = items(std::move(parsed), "]");
    require(parsed.kind != Kind::slice || parsed.operands.size() == 3, "a slice's start and end");
    return parsed;
  }

  Source& source_;
  Lexer lexer_;
  Token token_{};
  std::size_t token_count_ = 0;
  int depth_ = 0;
  /// Of the function that is being read.
  std::map<std::string, int, std::less<>> slots_;
};

}  // namespace

const Function* Class::find_method(std::string_view name) const {
  const auto found = std::ranges::find(methods, name, &Function::name);
  return found == methods.end() ? nullptr : &*found;
}

Source::Source(std::string path, Bytes text) : path(std::move(path)), text(std::move(text)) {
  Parser(*this).parse();
}

std::string Source::location(std::size_t offset) const {
  return fmt::format("{}:{}", path, 1 + std::ranges::count(as_text(text).substr(0, offset), '\n'));
}

}  // namespace stoker::torch::script
