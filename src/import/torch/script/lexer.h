#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stoker::torch::script {

struct Token {
  enum class Kind : std::uint8_t { name, number, string, symbol, newline, end };

  Kind kind;
  /// A string's is what lies between its quotes.
  std::string_view text;
  /// In the source.
  std::size_t offset;
};

/// Splits the Python that TorchScript prints. Blank lines, and line breaks within brackets, are passed over.
class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  /// The last line ends with a newline, whether or not the source does.
  Token next();
  /// That of the line of the latest token.
  std::size_t indentation() const { return indentation_; }
  std::size_t offset() const { return at_; }

 private:
  Token take(Token::Kind kind, std::size_t length);
  Token take_string();
  std::size_t number_length() const;
  void skip_space();

  std::string_view source_;
  std::size_t at_ = 0, line_start_ = 0, indentation_ = 0;
  int open_brackets_ = 0;
  bool is_within_line_ = false;
};

/// The text that a string token stands for.
std::string unescape(std::string_view text);

}  // namespace stoker::torch::script
