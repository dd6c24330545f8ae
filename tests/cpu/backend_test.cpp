#include <gmock/gmock.h>
#include <stoker/engine.h>
#include <stoker/error.h>

#include <future>

#include "codegen/cpu/target.h"
#include "codegen/lower.h"
#include "cpu/trial.h"
#include "runtime/from_image.h"
#include "support/errors.h"

namespace stoker::cpu_test {
namespace {

constexpr Index channels = 96;

/// A 3x3 convolution over images of any size, then a linear layer. `is_tied` makes it two with the same
/// weights.
struct SmallNetwork : Trial {
  explicit SmallNetwork(bool is_tied = false) : Trial(0) {
    const Dim side = graph.add_symbol("side");
    const Edge x = graph.add_input("x", {DataType::fp32, {1, side, side, channels}});
    const Edge filters = constant(reals(DataType::fp32, {channels, 3, 3, channels}));
    const Edge matrix = constant(reals(DataType::fp32, {channels, 250}));
    const Edge y = ir::matmul(ir::conv(x, filters, {{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}), matrix) + 1;
    graph.add_output("y", is_tied ? ir::matmul(y, ir::transpose(matrix, {1, 0})) : y);
    codegen::lower(graph, *codegen::make_cpu_target(Precision::fp32), plan);
  }

  Engine load() { return runtime::engine_from_image(plan.finish(), cpu()); }

  codegen::PlanBuilder plan;
};

std::vector<float> infer(Context& context, Index side) {
  std::vector<float> x(side * side * channels);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i % 7) - 3;
  const std::vector<Shape> shapes{{1, side, side, channels}};
  std::vector<float> y(side * side * context.output_shapes(shapes)[0].back());
  context.infer({x.data()}, {y.data()}, nullptr, shapes);
  return y;
}

std::vector<float> infer(const Engine& engine, Index side) {
  Context context = engine.create_context();
  return infer(context, side);
}

TEST(CpuBackend, AnEngineThatHasPackedItsWeightsSavesTheSameBytes) {
  for (const bool is_tied : {false, true}) {
    const std::vector<std::byte> saved = SmallNetwork(is_tied).load().serialize();
    const Engine engine = Engine::load(saved);
    const Engine kept = Engine::load(saved);
    ASSERT_TRUE(kept.serialize() == saved);
    EXPECT_EQ(infer(engine, 2), infer(kept, 2));
    EXPECT_TRUE(engine.serialize() == saved);
    EXPECT_EQ(infer(engine, 3), infer(kept, 3));
  }
}

// The sizes choose between three forms of the filters, the first of which replaces the plain ones.
TEST(CpuBackend, ResultsDoNotDependOnEarlierShapesOrOtherContexts) {
  const std::vector<std::byte> saved = SmallNetwork().load().serialize();
  const Shape sides{2, 24, 0, 11, 2, 24};
  const auto run_all = [&sides, engine = Engine::load(saved)] {
    Context context = engine.create_context();
    std::vector<std::vector<float>> results;
    for (const Index side : sides) results.push_back(infer(context, side));
    return results;
  };
  auto other = std::async(std::launch::async, run_all);
  const auto results = run_all();
  EXPECT_TRUE(other.get() == results);
  for (std::size_t i = 0; i < sides.size(); ++i)
    EXPECT_TRUE(results[i] == infer(Engine::load(saved), sides[i]));
}

TEST(CpuBackend, MalformedStepsAreRefused) {
  using Step = plan::CpuStepT;
  const std::vector<std::function<void(Step & conv, Step & matmul)>> faults{
      [](Step& conv, Step&) { conv.operation = static_cast<plan::CpuOperation>(200); },
      [](Step& conv, Step&) { conv.operation = plan::CpuOperation::attention; },
      [](Step& conv, Step&) { conv.result.reset(); },
      [](Step& conv, Step&) { conv.operands.pop_back(); },
      [](Step& conv, Step&) { conv.groups = 0; },
      [](Step& conv, Step&) { conv.sliding[0] = {3, 0, 1, 1}; },
      [](Step& conv, Step&) { conv.operands[0]->type = 99; },
      [](Step& conv, Step&) { conv.operands[0]->dims[1] = 1 << 20; },
      [](Step& conv, Step&) { conv.operands[0]->strides.pop_back(); },
      [](Step& conv, Step&) { conv.operands[0]->strides[2] = conv.operands[0]->strides[1]; },
      [](Step& conv, Step&) { *conv.operands[1]->address = {1 << 20, 0}; },
      [](Step& conv, Step&) { *conv.result->address = *conv.operands[1]->address; },
      [](Step&, Step& matmul) { matmul.program->literals.clear(); },
      [](Step&, Step& matmul) { matmul.program->instructions[0] = {0, 1, 0, 250, 11}; },
      [](Step& conv, Step&) { conv.operands[0]->lookup = std::make_unique<plan::CpuLookup>(); },
      // A map that is sound but for its operands, through which it could be chained to the step before.
      [](Step&, Step& matmul) {
        matmul.operation = plan::CpuOperation::map;
        matmul.program->instructions.clear();
      },
  };
  for (std::size_t i = 0; i < faults.size(); ++i) {
    SmallNetwork network;
    const auto& steps = network.plan.description().stretches[0]->steps;
    faults[i](*steps[0]->work.AsCpuStep(), *steps[1]->work.AsCpuStep());
    EXPECT_THAT([&] { infer(network.load(), 3); },
                testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::invalid_plan)))
        << i;
  }
}

TEST(CpuBackend, MalformedLookupsAndSortsAreRefused) {
  using Step = plan::CpuStepT;
  const auto run = [](const std::function<void(Step & map, Step & sort)>& change) {
    Trial trial(0);
    const Edge x = trial.graph.add_input("x", {DataType::fp32, {4}});
    const Edge indices = trial.constant(trial.integers(DataType::int64, {9}));
    trial.graph.add_output("y", ir::sort(ir::gather(x, indices, 0) + 1, 0, false));
    codegen::PlanBuilder plan;
    codegen::lower(trial.graph, *codegen::make_cpu_target(Precision::fp32), plan);
    const auto& steps = plan.description().stretches[0]->steps;
    change(*steps[0]->work.AsCpuStep(), *steps[1]->work.AsCpuStep());
    std::array<float, 4> input{};
    std::array<Index, 9> output{};
    runtime::engine_from_image(plan.finish(), cpu()).create_context().infer({input.data()}, {output.data()});
  };
  const auto edit = [](Step& map, auto make) {
    plan::CpuLookup& lookup = *map.program->arguments[1]->lookup;
    lookup = make(lookup, map.result->dims[0]);
  };
  const std::vector<std::function<void(Step&, Step&)>> faults{
      [&](Step& map, Step&) {
        edit(map, [](auto old, auto) { return plan::CpuLookup(2, old.count(), old.stride()); });
      },
      [&](Step& map, Step&) {
        edit(map, [](auto old, auto) { return plan::CpuLookup(1, old.count(), old.stride()); });
      },
      [&](Step& map, Step&) {
        edit(map, [](auto old, auto) { return plan::CpuLookup(0, 1 << 20, old.stride()); });
      },
      [&](Step& map, Step&) {
        edit(map, [](auto old, auto nine) { return plan::CpuLookup(0, nine, old.stride()); });
      },
      [&](Step& map, Step&) {
        edit(map, [](auto old, auto nine) { return plan::CpuLookup(0, old.count(), nine); });
      },
      [](Step& map, Step&) { map.program->arguments[0]->type = static_cast<std::uint8_t>(DataType::fp32); },
      [](Step& map, Step&) { map.message = 1 << 20; },
      [](Step&, Step& sort) { sort.operands[0]->dims[1] = sort.operands[0]->dims[0]; },
  };
  run([](Step&, Step&) {});
  for (std::size_t i = 0; i < faults.size(); ++i) {
    EXPECT_THAT([&] { run(faults[i]); },
                testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::invalid_plan)))
        << i;
  }
}

/// Makes a table's vector one element that starts four bytes late, which FlatBuffers' verifier accepts.
void misalign(const void* table, flatbuffers::voffset_t field) {
  std::uint8_t* link = static_cast<flatbuffers::Table*>(const_cast<void*>(table))->GetAddressOf(field);
  const std::uint32_t offset = flatbuffers::ReadScalar<std::uint32_t>(link) + 4;
  flatbuffers::WriteScalar(link, offset);
  flatbuffers::WriteScalar(link + offset, std::uint32_t{1});
}

TEST(CpuBackend, MisalignedVectorsAreRefused) {
  for (const bool is_window : {false, true}) {
    plan::Image image = SmallNetwork().plan.finish();
    const auto& steps = *plan::GetPlan(image.description.view().data())->stretches()->Get(0)->steps();
    if (is_window) {
      misalign(steps[0]->work(), plan::CpuStep::VT_SLIDING);
    } else {
      misalign(steps[1]->work_as_CpuStep()->program(), plan::CpuProgram::VT_LITERALS);
    }
    EXPECT_ERROR(runtime::engine_from_image(std::move(image), cpu()), invalid_plan, "not aligned");
  }
}

}  // namespace
}  // namespace stoker::cpu_test
