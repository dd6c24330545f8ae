#include "plan/file.h"

#include <cstring>

#include "base/hash.h"
#include "runtime/from_image.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/graphs.h"
#include "support/plans.h"

namespace stoker::test {
namespace {

STOKER_DEVICE_SUITE(PlanFile);

bool is_refused(std::span<const std::byte> bytes, std::string_view reason) {
  try {
    Engine::load(bytes);
    return false;
  } catch (const Error& error) {
    return error.code() == ErrorCode::invalid_plan && std::string_view(error.what()).contains(reason);
  }
}

TEST_P(PlanFile, EveryTruncationIsRefused) {
  const std::vector<std::byte> bytes = build_layers(options()).serialize();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_TRUE(is_refused(std::span(bytes).first(size), "cut short")) << size;
  }
}

TEST(PlanFormat, EveryFlippedBitIsRefused) {
  std::vector<std::byte> bytes = build_layers({.device = cpu()}).serialize();
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    const auto mask = static_cast<std::byte>(1 << bit % 8);
    bytes[bit / 8] ^= mask;
    ASSERT_TRUE(is_refused(bytes, bit < 64 ? "not a Stoker plan" : "damaged")) << bit;
    bytes[bit / 8] ^= mask;
  }
  EXPECT_FALSE(is_refused(bytes, ""));
}

TEST_P(PlanFile, DamageAnywhereIsRefused) {
  std::vector<std::byte> bytes = build_layers(options()).serialize();
  for (std::size_t at = 8; at < bytes.size(); at += bytes.size() / 50) {
    bytes[at] ^= std::byte{1};
    EXPECT_TRUE(is_refused(bytes, "damaged")) << at;
    bytes[at] ^= std::byte{1};
  }
}

TEST_P(PlanFile, ChunksThatHaveChangedPlacesAreRefused) {
  std::vector<std::byte> bytes = copying_engine(device(), random_bytes(2 * plan::chunk_bytes, 1)).serialize();
  const auto checksums = bytes.end() - 16;
  std::swap_ranges(checksums, checksums + 8, checksums + 8);
  std::swap_ranges(checksums - 2 * plan::chunk_bytes, checksums - plan::chunk_bytes,
                   checksums - plan::chunk_bytes);
  EXPECT_TRUE(is_refused(bytes, "damaged in its weights"));
}

TEST(PlanFormat, ANewerVersionSaysSo) {
  std::vector<std::byte> bytes = copying_engine(cpu(), random_bytes(10, 1)).serialize();
  bytes[offsetof(plan::Prelude, version)] = static_cast<std::byte>(plan::format_version + 1);
  const std::uint64_t checksum = hash_bytes(std::span(bytes).first(offsetof(plan::Prelude, checksum)));
  std::memcpy(&bytes[offsetof(plan::Prelude, checksum)], &checksum, sizeof checksum);
  EXPECT_ERROR(Engine::load(bytes), invalid_plan, "too new");
}

TEST(PlanFormat, OtherEnginesFilesGetAdvice) {
  EXPECT_ERROR(Engine::load(bytes_of("ftrt and so on")), invalid_plan,
               "TensorRT engine. Rebuild it from its ONNX file");
  EXPECT_ERROR(Engine::load(bytes_of("\x08\x01\x10\x01\x1a and so on")), invalid_plan, "UFF file");
  EXPECT_ERROR(Engine::load(bytes_of("\x08\x08\x12\x07pytorch")), invalid_plan, "stoker build");
}

TEST(PlanFormat, WeightsStartOnAPageWithZerosInTheirGaps) {
  const std::vector<std::byte> first = random_bytes(100, 1);
  const std::vector<std::byte> second = random_bytes(plan::chunk_bytes, 2);
  std::vector<std::byte> expected(plan::chunk_bytes + 1000);
  std::ranges::copy(first, expected.begin() + 256);
  std::ranges::copy(second, expected.begin() + 512);
  const plan::Image image = image_of(copying_plan(cpu(), std::ssize(expected)),
                                     {{256, Bytes(nullptr, first)}, {512, Bytes(nullptr, second)}});

  const std::vector<std::byte> bytes = runtime::engine_from_image(image, std::nullopt).serialize();
  ASSERT_EQ(bytes.size(), 4096 + expected.size() + 16);
  EXPECT_EQ(std::memcmp(&bytes[4096], expected.data(), expected.size()), 0);
  EXPECT_TRUE(copied_weights(runtime::engine_from_image(image, cpu())) == expected);
}

}  // namespace
}  // namespace stoker::test
