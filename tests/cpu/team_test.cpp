#include "cpu/team.h"

#include <gmock/gmock.h>
#include <omp.h>

#include <array>
#include <thread>

namespace stoker::kernels {
namespace {

constexpr int parts = 7;

// Gives how often each part ran while its round was the current one.
std::vector<int> count_rounds(Team& team, int size, int rounds) {
  std::vector<int> counts(size * parts);
  team.assemble([&] {
    for (int round = 0; round < rounds; ++round) {
      team.share_out(parts, [&](int begin, int end, int /*thread*/) {
        for (int part = begin; part < end; ++part) counts[part] += counts[part] == round ? 1 : rounds;
      });
    }
  });
  return counts;
}

TEST(CpuTeam, EachPartOfEachRoundRunsOnce) {
  for (const int size : {1, 2, 5}) {
    Team team(size);
    for (const int rounds : {0, 1, 3000, 2})
      EXPECT_THAT(count_rounds(team, size, rounds), testing::Each(rounds));
  }
}

TEST(CpuTeam, OthersTakeOverWhatASlowThreadHasNotBegun) {
  Team team(2);
  std::atomic<int> done = 0;
  std::array<int, 2> counts{};
  team.assemble([&] {
    team.share_out(Team::most_parts, [&](int begin, int end, int thread) {
      counts[thread] += end - begin;
      done += end - begin;
      while (thread == 0 && done < 2 * Team::most_parts) std::this_thread::yield();
    });
  });
  EXPECT_LE(counts[0], (Team::most_parts + 1) / 2);
  EXPECT_EQ(counts[0] + counts[1], 2 * Team::most_parts);
}

TEST(CpuTeam, TheLeadsExceptionReachesTheCaller) {
  Team team(2);
  EXPECT_THROW(team.assemble([] { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_THAT(count_rounds(team, 2, 10), testing::Each(10));
}

TEST(CpuTeam, TheLeadDoesItAllWhereOpenMpGivesNoThreads) {
  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);
  Team team(3);
  EXPECT_THAT(count_rounds(team, 3, 10), testing::Each(10));
  omp_set_max_active_levels(levels);
}

}  // namespace
}  // namespace stoker::kernels
