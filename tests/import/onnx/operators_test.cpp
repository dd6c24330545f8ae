#include "import/onnx/operators.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace stoker::onnx {
namespace {

constexpr std::string_view marker =
    "<!-- The rest is generated from the tables in src/import/onnx/operators. -->\n";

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
  const std::filesystem::path path = std::filesystem::path(STOKER_SOURCE_DIR) / "docs/operators.md";
  const std::string page = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  ASSERT_NE(page.find(marker), std::string::npos);
  const std::string expected = page.substr(0, page.find(marker) + marker.size()) + list_operators();
  if (std::getenv("STOKER_UPDATE_DOCS") != nullptr) std::ofstream(path) << expected;
  EXPECT_EQ(page, expected) << "Run this test with STOKER_UPDATE_DOCS=1 to rewrite the page.";
}

}  // namespace
}  // namespace stoker::onnx
