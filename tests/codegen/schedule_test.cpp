#include "codegen/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace stoker::codegen {
namespace {

// Step i writes buffer i.
std::vector<Step> steps_reading(const std::vector<std::vector<BufferId>>& reads) {
  std::vector<Step> steps;
  for (const std::vector<BufferId>& buffers : reads)
    steps.push_back({{}, buffers, {static_cast<BufferId>(steps.size())}});
  return steps;
}

Temporaries all_of_size(std::size_t count, std::int64_t bytes) {
  Temporaries sizes;
  for (BufferId buffer = 0; buffer < count; ++buffer) sizes[buffer] = {bytes};
  return sizes;
}

TEST(Schedule, GivesAChainTwoBuffers) {
  std::vector<Step> steps = steps_reading({{}, {0}, {1}, {2}, {3}, {4}});
  EXPECT_EQ(schedule(steps, all_of_size(6, 100)).size(), 2);
  EXPECT_EQ(steps[5].description.predecessors, std::vector<std::uint32_t>{4});
}

TEST(Schedule, KeepsKindsOfStorageApart) {
  std::vector<Step> steps = steps_reading({{}, {0}, {1}, {2}, {3}, {4}});
  Temporaries temporaries = all_of_size(6, 100);
  for (const BufferId buffer : {3, 4, 5}) temporaries[buffer].storage = plan::Storage::pooled;
  EXPECT_EQ(schedule(steps, temporaries), (std::vector<std::vector<BufferId>>{{0, 2}, {1}, {3, 5}, {4}}));
}

TEST(Schedule, LeavesSmallBranchesUnordered) {
  std::vector<Step> steps = steps_reading({{}, {0}, {1}, {0}, {3}, {2, 4}});
  schedule(steps, all_of_size(6, 100));
  EXPECT_EQ(steps[3].description.predecessors, std::vector<std::uint32_t>{0});
  EXPECT_EQ(steps[4].description.predecessors, std::vector<std::uint32_t>{3});
}

// In whatever order the predecessors allow, each step must find in memory the buffers that it reads.
TEST(Schedule, IsRightInEveryOrderThatItAllows) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const std::size_t count = seed % 10 == 0 ? 600 : 30;
    std::vector<std::vector<BufferId>> reads(count);
    Temporaries sizes;
    for (BufferId i = 0; i < count; ++i) {
      for (unsigned n = random() % 3; i > 0 && n > 0; --n)
        reads[i].push_back(i - 1 - random() % std::min(i, random() % 9 == 0 ? i : 4U));
      sizes[i] = {std::int64_t{1} << random() % 26};
    }
    std::vector<Step> steps = steps_reading(reads);
    const std::vector<std::vector<BufferId>> groups = schedule(steps, sizes);
    std::vector<std::size_t> memory_of(count);
    for (std::size_t group = 0; group < groups.size(); ++group) {
      for (const BufferId buffer : groups[group]) memory_of[buffer] = group;
    }

    std::vector<BufferId> held(groups.size());
    std::vector<bool> is_done(count);
    for (std::size_t left = count; left > 0;) {
      const BufferId step = random() % count;
      if (is_done[step] ||
          !std::ranges::all_of(steps[step].description.predecessors, [&](auto i) { return is_done[i]; }))
        continue;
      held[memory_of[step]] = step;
      for (const BufferId buffer : reads[step])
        ASSERT_TRUE(is_done[buffer] && held[memory_of[buffer]] == buffer) << seed;
      is_done[step] = true;
      --left;
    }
  }
}

}  // namespace
}  // namespace stoker::codegen
