#include "plan/validate.h"

#include <functional>
#include <random>

#include "runtime/from_image.h"
#include "shape/operation.h"
#include "support/errors.h"
#include "support/plans.h"

namespace stoker::test {
namespace {

using plan::PlanT;
using shape::Operation;

template <class Command>
Command& add_action(PlanT& description) {
  plan::CommandUnion& command = description.actions.emplace_back(std::make_unique<plan::ActionT>())->command;
  command.Set(Command());
  return *static_cast<Command*>(command.value);
}

/// Makes it a GPU's plan with one launch, and gives that.
plan::LaunchT& add_launch(PlanT& description) {
  description.architecture = 90;
  plan::KernelT& kernel = *description.kernels.emplace_back(std::make_unique<plan::KernelT>());
  kernel.bytes = 16;
  kernel.entry = "kernel";
  auto& steps = description.stretches.emplace_back(std::make_unique<plan::StretchT>())->steps;
  plan::WorkUnion& work = steps.emplace_back(std::make_unique<plan::StepT>())->work;
  work.Set(plan::CudaStepT());
  plan::LaunchT& launch = *work.AsCudaStep()->launches.emplace_back(std::make_unique<plan::LaunchT>());
  launch.grid = {1, 1, 1};
  launch.threads = 32;
  plan::RecipeUnion& recipe = launch.arguments.emplace_back(std::make_unique<plan::ArgumentT>())->recipe;
  recipe.Set(plan::PointerArgumentT());
  return launch;
}

void validate_with(const std::function<void(PlanT&)>& change) {
  PlanT description = copying_plan(cpu(), 256);
  change(description);
  plan::validate(image_of(description).description.view(), 16);
}

#define EXPECT_MALFORMED(change, text) \
  EXPECT_ERROR(validate_with([](PlanT& p) { change; }), invalid_plan, text)

TEST(Validate, AcceptsWhatTheOtherCasesStartFrom) {
  EXPECT_NO_THROW(validate_with([](PlanT&) {}));
  EXPECT_NO_THROW(validate_with(add_launch));
}

TEST(Validate, ChecksTheShapeProgram) {
  static constexpr auto add = static_cast<std::uint8_t>(Operation::add);
  static constexpr auto symbol = static_cast<std::uint8_t>(Operation::symbol);
  EXPECT_MALFORMED(p.expressions.emplace_back(0, 0, 2, add), "an operand follows its user");
  EXPECT_MALFORMED(p.expressions.emplace_back(-1, 0, 0, symbol), "no such symbol");
  EXPECT_MALFORMED(p.expressions.emplace_back(0, 0, 0, 200), "unknown operation");
  EXPECT_MALFORMED(p.scratch_bytes = 2, "no such expression");
}

TEST(Validate, ChecksBuffersAndBindings) {
  EXPECT_MALFORMED(p.weight_bytes = 255, "outside the weights");
  EXPECT_MALFORMED(p.buffers.emplace_back(0, 0, plan::Storage{9}), "unknown storage");
  EXPECT_MALFORMED(p.buffers.emplace_back(0, 0, plan::Storage::binding), "needs one binding");
  EXPECT_MALFORMED(p.outputs[0]->buffer = 0, "wrong storage");
  EXPECT_MALFORMED(p.outputs[0]->type = 99, "unknown element type");
  EXPECT_MALFORMED(p.outputs[0]->max_dims.clear(), "another rank");
}

TEST(Validate, ChecksActions) {
  EXPECT_MALFORMED(add_action<plan::RunT>(p), "no such stretch");
  EXPECT_MALFORMED(add_action<plan::CheckT>(p), "no such message");
  EXPECT_MALFORMED(add_action<plan::CopyT>(p), "writes a weight");
  EXPECT_MALFORMED(add_action<plan::AllocateT>(p).buffers = {1}, "not pooled");
  EXPECT_MALFORMED(add_action<plan::SetSymbolsT>(p).symbols = {0}, "too many symbols");
  EXPECT_MALFORMED(add_action<plan::WhileT>(p).body.push_back(std::make_unique<plan::ActionT>()),
                   "unknown action");
}

TEST(Validate, ChecksLaunches) {
  EXPECT_MALFORMED(add_launch(p).kernel = 1, "no such kernel");
  EXPECT_MALFORMED(add_launch(p).grid.pop_back(), "three sizes");
  EXPECT_MALFORMED(add_launch(p).arguments[0]->recipe.AsPointerArgument()->address = plan::Address(7, 0),
                   "no such buffer");
  EXPECT_MALFORMED(add_launch(p).arguments[0]->recipe.Set(plan::TensorMapArgumentT()), "ranks differ");
  EXPECT_MALFORMED(add_launch(p); p.kernels[0]->offset = 1, "outside the code");
  EXPECT_MALFORMED(add_launch(p); p.stretches[0]->steps[0]->predecessors = {0}, "waits for a later one");
  EXPECT_MALFORMED(add_launch(p); p.architecture = 0, "a table is missing");
}

TEST(Validate, ADamagedDescriptionIsRefusedOrReadable) {
  PlanT description = copying_plan(cpu(), 256);
  add_launch(description);
  const plan::Image image = image_of(description, {}, Bytes::copy_of(random_bytes(16, 1)));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Bytes damaged = Bytes::make(image.description.size(), [&](std::span<std::byte> to) {
      std::ranges::copy(image.description.view(), to.begin());
      to[random() % to.size()] = static_cast<std::byte>(random());
    });
    try {
      runtime::engine_from_image({damaged, image.code}, std::nullopt);
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::invalid_plan);
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace stoker::test
