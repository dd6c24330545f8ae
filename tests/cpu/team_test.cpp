#include "cpu/team.h"

#include <gmock/gmock.h>
#include <omp.h>

namespace stoker::kernels {
namespace {

// Gives how often each share ran while its round was the current one.
std::vector<int> count_rounds(Team& team, int size, int rounds) {
  std::vector<int> counts(size);
  team.assemble([&] {
    for (int round = 0; round < rounds; ++round) {
      team.share_out([&](int share) { counts[share] += counts[share] == round ? 1 : rounds; });
    }
  });
  return counts;
}

TEST(CpuTeam, EachShareOfEachRoundRunsOnce) {
  for (const int size : {1, 2, 5}) {
    Team team(size);
    for (const int rounds : {0, 1, 3000, 2})
      EXPECT_THAT(count_rounds(team, size, rounds), testing::Each(rounds));
  }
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
