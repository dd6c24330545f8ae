#pragma once

#include "import/torch/script/machine.h"

namespace stoker::torch::script {

/// Builds a string from values as TorchScript prints them.
class TextBuilder {
 public:
  explicit TextBuilder(Machine& machine) : machine_(machine) {}

  TextBuilder& add(const Value& value);
  TextBuilder& add_text(std::string_view text) { return add(std::string(text)); }
  /// A string, or a `PendingText` if it has a number that only the run knows.
  Value finish();

 private:
  void add_parts(const Value& whole);

  Machine& machine_;
  Values pieces_;
};

/// Strings and numbers, end to end. A number that only the run knows is a question mark.
std::string join_pieces(const Values& pieces);

}  // namespace stoker::torch::script
