#pragma once

#include <gtest/gtest.h>
#include <stoker/build_options.h>
#include <stoker/device.h>

#include <ostream>

namespace stoker {

inline void PrintTo(const Device& device, std::ostream* out) {
  *out << to_string(device);
}  // NOLINT: GoogleTest's name

namespace test {

/// A test that runs on each device. Where there is no GPU, its CUDA case reports itself skipped.
class DeviceTest : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (device().is_cuda() && gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  }

  static Device device() { return GetParam(); }
  /// For this device, without tuning.
  static BuildOptions options() { return {.device = device(), .tune = false}; }
};

}  // namespace test
}  // namespace stoker

/// Declares a suite whose `TEST_P`s are named Suite.Test/cpu and Suite.Test/cuda.
#define STOKER_DEVICE_SUITE(Suite) STOKER_SUITE_ON(Suite, stoker::cpu(), stoker::cuda())
/// The same for what only a GPU has.
#define STOKER_GPU_SUITE(Suite) STOKER_SUITE_ON(Suite, stoker::cuda())

#define STOKER_SUITE_ON(Suite, ...)                               \
  class Suite : public stoker::test::DeviceTest {};               \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), \
                           [](const auto& each) { return each.param.is_cuda() ? "cuda" : "cpu"; })
