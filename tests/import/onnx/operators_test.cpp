#include "import/onnx/operators.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "support/manual.h"

namespace stoker::onnx {
namespace {

std::string list_operators() {
  std::string text;
  for (const Family& family : families()) {
    text += fmt::format("\n### {}\n\n| Operator | From opset | Notes |\n|---|---|---|\n", family.title);
    for (const Operator& entry : family.operators) {
      text += fmt::format("| {} | {} | {} |\n", entry.name, entry.since, entry.note);
    }
  }
  return text;
}

TEST(OnnxOperators, AreListedOnce) {
  std::vector<std::pair<std::string_view, std::string_view>> names;
  for (const Family& family : families()) {
    for (const Operator& entry : family.operators) names.emplace_back(family.domain, entry.name);
  }
  std::ranges::sort(names);
  EXPECT_EQ(std::ranges::adjacent_find(names), names.end());
}

TEST(OnnxOperators, MatchTheManual) {
  test::expect_listed_in_manual("src/import/onnx/operators", list_operators());
}

}  // namespace
}  // namespace stoker::onnx
