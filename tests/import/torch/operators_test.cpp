#include "import/torch/operators.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/torch/aten.h"
#include "support/errors.h"
#include "support/manual.h"

namespace stoker::torch {
namespace {

std::string list_operators() {
  std::string text;
  for (const Family& family : families()) {
    std::vector<std::string> plain;
    std::string rows;
    for (const Operator& entry : family.operators) {
      std::vector<std::string> names = names_of(entry);
      for (std::string& name : names)
        name = fmt::format("`{}`", name.starts_with("aten::") ? name.substr(6) : name);
      if (!entry.note.empty()) rows += fmt::format("| {} | {} |\n", fmt::join(names, ", "), entry.note);
      for (const std::string& name : names) {
        if (entry.note.empty() && !std::ranges::contains(plain, name)) plain.push_back(name);
      }
    }
    if (!plain.empty()) rows.insert(0, fmt::format("| {} | |\n", fmt::join(plain, ", ")));
    text += fmt::format("\n### {}\n\n| Operators | Notes |\n|---|---|\n{}", family.title, rows);
  }
  return text;
}

TEST(TorchOperators, MatchTheManual) {
  test::expect_listed_in_manual("src/import/torch/operators", list_operators());
}

TEST(TorchOperators, ComeWithTheirFormsInPlace) {
  for (const char* name : {"aten::add", "aten::add_", "aten::__iand__", "torchvision::nms"})
    EXPECT_TRUE(is_supported(name)) << name;
  for (const char* name : {"aten::lgamma", "aten::lgamma_", "add", ""})
    EXPECT_FALSE(is_supported(name)) << name;
}

class Tracing : public testing::Test {
 protected:
  Value call(std::string_view name, Values operands) {
    return call_operator(tracer, name, {std::move(operands)});
  }

  Graph graph;
  Tracer tracer{graph};
  Value x = graph.add_input("x", {DataType::fp32, {2, 3}});
};

TEST_F(Tracing, NamesTheOperatorAndWhatIsWrong) {
  EXPECT_ERROR(call("aten::relu", {x, x}), unsupported,
               "aten::relu: the overload (Tensor, Tensor) is not supported");
  EXPECT_ERROR(call("aten::softmax", {x}), invalid_model, "aten::softmax: argument \"dim\" is missing");
  EXPECT_ERROR(call("aten::select", {x, 1, 3}), invalid_model, "index 3 is out of range");
  EXPECT_ERROR(call("aten::floordiv", {1, 0}), invalid_model, "division by zero");
}

TEST_F(Tracing, NamesTheInputThatDecidesAnAxis) {
  const Value axis = Scalar{graph.add_input("axis", {DataType::int64, {}})};
  EXPECT_ERROR(call("aten::softmax", {x, axis}), unsupported, "it depends on input \"axis\"; use a Module");
}

TEST_F(Tracing, RefusesAnIndexFromDataIntoAScalar) {
  const Value index = graph.add_input("index", {DataType::int64, {}});
  EXPECT_ERROR(call("aten::select", {index, 0, index}), invalid_model, "aten::select");
}

TEST_F(Tracing, RefusesBagsOfAScalarIndex) {
  const Value table = graph.add_input("table", {DataType::fp32, {4, 2, 3}});
  const Value index = graph.add_input("index", {DataType::int64, {}});
  const Value offsets = graph.add_input("offsets", {DataType::int64, {1}});
  EXPECT_ERROR(call("aten::embedding_bag", {table, index, offsets}), invalid_model, "must have rank 1");
}

TEST_F(Tracing, UndoesARegionsWritesAndReportsThem) {
  const Tensor& tensor = *x.as<Tensor>();
  const Edge before = tracer.read(tensor);
  const Value row = call("aten::select", {x, 0, 1});
  ops::Region region = ops::Region::nested_in(graph);
  {
    const Tracer::Inside inside(tracer, region);
    call("aten::neg_", {call("aten::clone", {x})});
    EXPECT_FALSE(inside.has_written());
    call("aten::zero_", {row});
    EXPECT_TRUE(inside.has_written());
    EXPECT_EQ(tensor.storage()->contents->graph, &region.graph());
  }
  EXPECT_EQ(region.arguments(), Edges{before});
  EXPECT_EQ(tracer.read(tensor), before);
}

}  // namespace
}  // namespace stoker::torch
