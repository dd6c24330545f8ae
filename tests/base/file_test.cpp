#include "base/file.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "support/errors.h"
#include "support/files.h"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;

std::string contents(const fs::path& path) { return text_of(map_file(path).view()); }
auto file_count(const TemporaryFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST(File, IsReplacedWholeAndKeepsItsPermissions) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("a", bytes_of("old"));
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  const Bytes mapped = map_file(path);
  folder.write("a", bytes_of("newer"));
  EXPECT_EQ(contents(path), "newer");
  EXPECT_EQ(text_of(mapped.view()), "old");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(file_count(folder), 1);
}

TEST(File, SurvivesAFailedWriter) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("a", bytes_of("old"));
  const auto give_up = [](const ByteSink& sink) {
    sink(bytes_of("half"));
    fail(ErrorCode::device, "lost");
  };
  EXPECT_ERROR(write_file(path, give_up), device, "lost");
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(folder), 1);
}

TEST(File, SurvivesALackOfRoom) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("a", bytes_of("old"));
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{8, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_ERROR(folder.write("a", bytes_of("more than eight bytes")), io, "cannot write");
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(folder), 1);
}

TEST(File, IsWrittenThroughALink) {
  const TemporaryFolder folder;
  fs::create_symlink(folder.write("target", bytes_of("old")), folder / "link");
  folder.write("link", bytes_of("new"));
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(contents(folder / "target"), "new");
}

TEST(File, IsMadeAtTheEndOfDanglingLinks) {
  const TemporaryFolder folder;
  fs::create_directory(folder / "inner");
  fs::create_symlink("inner/second", folder / "first");
  fs::create_symlink("target", folder / "inner/second");
  folder.write("first", bytes_of("new"));
  EXPECT_TRUE(fs::is_symlink(folder / "first") && fs::is_symlink(folder / "inner/second"));
  EXPECT_EQ(contents(folder / "inner/target"), "new");

  fs::create_symlink("loop", folder / "loop");
  EXPECT_ERROR(folder.write("loop", {}), io, "loop: cannot write");
  EXPECT_TRUE(fs::is_symlink(folder / "loop"));
}

TEST(File, ErrorsNameThePath) {
  const TemporaryFolder folder;
  EXPECT_ERROR(map_file(folder / "missing"), io, "missing: cannot open: No such file");
  EXPECT_ERROR(map_file(folder.path()), io, "not a regular file");
  EXPECT_ERROR(folder.write("no/such", {}), io, "no/such: cannot write");
  EXPECT_EQ(map_file(folder.write("empty", {})).size(), 0);
}

TEST(File, AKilledWriterLeavesNothingBehind) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("a", bytes_of("old"));
  const pid_t child = fork();
  if (child == 0) write_file(path, [](const ByteSink&) { std::raise(SIGKILL); });
  waitpid(child, nullptr, 0);
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(folder), 1);
}

TEST(File, StampsHoldFewDescriptors) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("a", bytes_of("old"));
  std::vector<FileStamp> stamps;
  for (int i = 0; i < 500; ++i) stamps.emplace_back(path);
  EXPECT_LT(std::distance(fs::directory_iterator("/proc/self/fd"), {}), 300);
  fs::resize_file(path, 1);
  EXPECT_ERROR(stamps.back().expect_unchanged(), io, "has been overwritten");
}

TEST(File, AStampFollowsItsFileThroughARename) {
  const TemporaryFolder folder;
  const FileStamp stamp(folder.write("a", bytes_of("old")));
  fs::rename(folder / "a", folder / "backup");
  folder.write("a", bytes_of("newer"));
  stamp.expect_unchanged();
  fs::resize_file(folder / "backup", 1);
  EXPECT_ERROR(stamp.expect_unchanged(), io, "has been overwritten");
}

}  // namespace
}  // namespace stoker::test
