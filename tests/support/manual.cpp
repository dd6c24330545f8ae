#include "support/manual.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace stoker::test {

void expect_listed_in_manual(const std::string& folder, const std::string& list) {
  const std::string path = STOKER_SOURCE_DIR "/docs/operators.md";
  const std::string page = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  const std::string marker =
      "<!-- The rest of this section is generated from the tables in " + folder + ". -->\n";
  ASSERT_NE(page.find(marker), std::string::npos);
  const std::size_t start = page.find(marker) + marker.size();
  const std::string expected =
      page.substr(0, start) + list + page.substr(std::min(page.find("\n## ", start), page.size()));
  if (std::getenv("STOKER_UPDATE_DOCS") != nullptr) std::ofstream(path) << expected;
  EXPECT_EQ(page, expected) << "Run this test with STOKER_UPDATE_DOCS=1 to rewrite the page.";
}

}  // namespace stoker::test
