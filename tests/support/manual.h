#pragma once

#include <string>

namespace stoker::test {

/// Expects `list` in docs/operators.md, in the section that is generated from the tables in `folder`.
void expect_listed_in_manual(const std::string& folder, const std::string& list);

}  // namespace stoker::test
