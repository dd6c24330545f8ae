#include "import/torch/script/lexer.h"

#include <algorithm>
#include <charconv>

#include "ops/common.h"

namespace stoker::torch::script {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_name(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0;
}

}  // namespace

void Lexer::skip_space() {
  for (; at_ < source_.size(); ++at_) {
    if (source_[at_] == '#')
      at_ = std::min(source_.find('\n', at_), source_.size()) - 1;
    else if (source_[at_] == '\n' && (open_brackets_ > 0 || !is_within_line_))
      line_start_ = at_ + 1;
    else if (source_[at_] != ' ' && source_[at_] != '\r')
      return;
  }
}

Token Lexer::take(Kind kind, std::size_t length) {
  at_ += length;
  return {kind, source_.substr(at_ - length, length), at_ - length};
}

Token Lexer::take_string() {
  std::size_t end = at_ + 1;
  while (end < source_.size() && source_[end] != source_[at_]) end += source_[end] == '\\' ? 2 : 1;
  ops::expect(end < source_.size(), "a string has no end");
  Token token = take(Kind::string, end + 1 - at_);
  token.text = token.text.substr(1, token.text.size() - 2);
  return token;
}

std::size_t Lexer::number_length() const {
  std::size_t end = at_;
  const auto is_exponent_sign = [&] {
    return (source_[end] == '-' || source_[end] == '+') && source_[end - 1] == 'e';
  };
  while (end < source_.size() && (is_in_name(source_[end]) || source_[end] == '.' || is_exponent_sign()))
    ++end;
  return end - at_;
}

Token Lexer::next() {
  skip_space();
  if (at_ == source_.size() || source_[at_] == '\n') {
    const Kind kind = is_within_line_ ? Kind::newline : Kind::end;
    is_within_line_ = false;
    return take(kind, 0);
  }
  if (!is_within_line_) indentation_ = at_ - line_start_;
  is_within_line_ = true;

  const std::string_view rest = source_.substr(at_);
  const char first = rest.front();
  if (is_digit(first)) return take(Kind::number, number_length());
  if (is_in_name(first)) return take(Kind::name, std::ranges::find_if_not(rest, is_in_name) - rest.begin());
  if (first == '"' || first == '\'') return take_string();
  if (first == '(' || first == '[' || first == '{') ++open_brackets_;
  if (first == ')' || first == ']' || first == '}') --open_brackets_;
  return take(Kind::symbol, rest.starts_with("->") ? 2 : 1);
}

std::string unescape(std::string_view text) {
  constexpr std::string_view letters = "abfnrtv";
  constexpr std::string_view controls = "\a\b\f\n\r\t\v";
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || ++at == text.size()) {
      plain += text.substr(at, 1);
    } else if (const std::size_t letter = letters.find(text[at]); letter != std::string_view::npos) {
      plain += controls[letter];
    } else if (text[at] >= '0' && text[at] <= '7') {
      const std::string_view digits = text.substr(at, 3);
      int code = 0;
      at += std::from_chars(digits.begin(), digits.end(), code, 8).ptr - digits.begin() - 1;
      plain += static_cast<char>(code);
    } else {
      plain += text[at];
    }
  }
  return plain;
}

}  // namespace stoker::torch::script
