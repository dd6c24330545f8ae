#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "base/error.h"
#include "plan/file.h"
#include "runtime/from_image.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/graphs.h"
#include "support/plans.h"
#include "support/readers.h"
#include "support/run.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

STOKER_DEVICE_SUITE(Load);
STOKER_GPU_SUITE(LoadOnGpu);

/// Enough chunks for several threads, and a short last one.
std::vector<std::byte> large_weights() { return random_bytes(9 * plan::chunk_bytes + 123, 1); }

TEST_P(Load, GivesTheSameWeightsFromEverySource) {
  const std::vector<std::byte> weights = large_weights();
  const std::vector<std::byte> bytes = copying_engine(device(), weights).serialize();
  const TemporaryFolder folder;
  TrickleReader forward(bytes, 100'000);
  EXPECT_TRUE(copied_weights(Engine::load(bytes)) == weights);
  EXPECT_TRUE(copied_weights(Engine::load(folder.write("a.plan", bytes))) == weights);
  EXPECT_TRUE(copied_weights(Engine::load(forward)) == weights);
}

TEST_P(Load, ReadsAPipe) {
  const std::vector<std::byte> weights = random_bytes(300'000, 1);
  const Engine engine = copying_engine(device(), weights);
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { engine.save(folder / "pipe"); });
  EXPECT_TRUE(copied_weights(Engine::load(folder / "pipe")) == weights);
}

TEST_P(Load, TakesPlansThatFollowEachOtherInOneReader) {
  const std::vector<std::byte> first = random_bytes(5000, 1);
  const std::vector<std::byte> second = random_bytes(70, 2);
  std::vector<std::byte> bytes = copying_engine(device(), first).serialize();
  std::ranges::copy(copying_engine(device(), second).serialize(), std::back_inserter(bytes));
  MemoryReader reader(bytes);
  EXPECT_TRUE(copied_weights(Engine::load(reader)) == first);
  EXPECT_TRUE(copied_weights(Engine::load(reader)) == second);
  EXPECT_EQ(reader.position(), bytes.size());
}

TEST_P(Load, KeepsNoHoldOnItsFileAndCanSaveAgain) {
  const TemporaryFolder folder;
  const std::vector<std::byte> bytes = build_layers(options()).serialize();
  const Engine engine = Engine::load(folder.write("a.plan", bytes));
  std::ofstream{folder / "a.plan"} << "overwritten in place";
  const Tensor x = layers_input(3, 1);
  EXPECT_LT(layers_error(run(engine, {x})[0], x), 1e-5);
  EXPECT_TRUE(engine.serialize() == bytes);
  engine.save(folder / "b.plan");
  EXPECT_TRUE(std::ranges::equal(map_file(folder / "b.plan").view(), bytes));
  EXPECT_LT(layers_error(run(engine, {x})[0], x), 1e-5);
}

TEST_P(Load, AForwardSourceThatEndsEarlyIsCutShort) {
  const std::vector<std::byte> bytes = copying_engine(device(), large_weights()).serialize();
  for (const std::size_t size : {std::size_t{100}, bytes.size() / 2, bytes.size() - 1}) {
    TrickleReader reader({bytes.data(), size}, 1 << 20);
    EXPECT_ERROR(Engine::load(reader), invalid_plan, "cut short");
  }
}

TEST_P(Load, AFailureOfOneThreadIsReported) {
  class Failing : public Reader {
   public:
    explicit Failing(std::span<const std::byte> bytes) : inner_(bytes) {}
    Access access() const override { return Access::concurrent; }
    std::size_t read_at(std::uint64_t offset, std::span<std::byte> to) override {
      if (offset / plan::chunk_bytes == 5) fail(ErrorCode::io, "the disk is gone");
      return inner_.read_at(offset, to);
    }

   private:
    MemoryReader inner_;
  };
  const std::vector<std::byte> bytes = copying_engine(device(), large_weights()).serialize();
  Failing reader(bytes);
  EXPECT_ERROR(Engine::load(reader), io, "the disk is gone");
}

TEST_P(Load, RefusesTheOtherKindOfDevice) {
  const std::vector<std::byte> bytes = copying_engine(device(), random_bytes(1, 1)).serialize();
  EXPECT_ERROR(Engine::load(bytes, {.device = device().is_cuda() ? cpu() : cuda()}), invalid_argument,
               "was built for");
}

TEST(LoadErrors, NameTheFile) {
  const TemporaryFolder folder;
  EXPECT_ERROR(Engine::load(folder / "missing.plan"), io, "missing.plan: cannot open");
  EXPECT_ERROR(Engine::load(folder.write("notes.txt", bytes_of("hello"))), invalid_plan,
               "notes.txt: this is not a Stoker plan");
  EXPECT_FALSE(Engine::is_plan(folder / "notes.txt"));
  EXPECT_TRUE(Engine::is_plan(folder.write("a", copying_engine(cpu(), {}).serialize())));
}

Engine engine_for_sm_50() {
  plan::PlanT description = copying_plan(cpu(), 256);
  description.architecture = 50;
  return runtime::engine_from_image(image_of(description), std::nullopt);
}

TEST(SaveOnlyEngine, CanBeInspectedAndSavedButNotRun) {
  const Engine engine = engine_for_sm_50();
  EXPECT_FALSE(engine.can_run());
  EXPECT_ERROR(engine.create_context(), invalid_argument, "built for sm_50 without a device");
  EXPECT_EQ(Engine::inspect(engine.serialize()), engine.info());
  EXPECT_EQ(engine.info().target, "sm_50");
  EXPECT_ERROR(Engine::load(engine.serialize(), {.device = cuda(99)}), device, "cuda:99 is not available");
}

TEST_P(LoadOnGpu, RefusesAPlanForAnotherGpu) {
  EXPECT_ERROR(Engine::load(engine_for_sm_50().serialize()), invalid_plan, "built for another GPU, sm_50");
}

}  // namespace
}  // namespace stoker::test
