#include "codegen/cuda/disk_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/files.h"

namespace stoker::codegen::cuda {
namespace {

namespace fs = std::filesystem;

class DiskCache : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* before = std::getenv(variable)) previous_ = before;
    setenv(variable, folder.c_str(), 1);
  }

  void TearDown() override { setenv(variable, previous_.c_str(), 1); }

  static constexpr const char* variable = "STOKER_CACHE_DIR";
  const test::TemporaryFolder parent;
  const fs::path folder = parent / "cache";
  const std::span<const std::byte> value = std::as_bytes(std::span("a cubin"));

 private:
  std::string previous_;
};

TEST_F(DiskCache, GivesBackWhatWasWrittenUnlessItIsDamaged) {
  write_cache("key", value);
  EXPECT_TRUE(std::ranges::equal(read_cache("key").value_or(Bytes()).view(), value));
  EXPECT_FALSE(read_cache("another key"));
  const fs::path file = fs::directory_iterator(folder)->path();
  for (const int size : {12, 3, 0}) {
    fs::resize_file(file, size);
    EXPECT_FALSE(read_cache("key"));
  }
}

TEST_F(DiskCache, IsNoObstacleWhereItCannotBeWritten) {
  std::ofstream(folder) << "a file where the folder should be";
  write_cache("key", value);
  EXPECT_FALSE(read_cache("key"));
}

}  // namespace
}  // namespace stoker::codegen::cuda
