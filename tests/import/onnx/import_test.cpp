#include "import/onnx/import.h"

#include "support/errors.h"
#include "support/onnx_writer.h"

namespace stoker::onnx {
namespace {

using Type = test::OnnxWriter::Type;
using testing::ElementsAre;

// y = -a + b and z = unknown(y). The model records nothing of its inner tensors.
Model three_nodes() {
  return Model(Bytes::copy_of(test::OnnxWriter()
                                  .input("a", Type::fp32, {"n", 3})
                                  .input("b", Type::fp32, {"m", 3})
                                  .node("Neg", {"a"}, "negated")
                                  .node("Add", {"negated", "b"}, "y")
                                  .node("Unknown", {"y"}, "z")
                                  .output("z")
                                  .finish()));
}

std::vector<std::string> describe(const std::vector<ir::Port>& ports) {
  std::vector<std::string> lines;
  for (const auto& [name, edge] : ports) lines.push_back(name + to_string(edge->shape));
  return lines;
}

TEST(OnnxImport, KnowsAModelByItsStart) {
  const std::vector<std::byte> model = test::add_relu_model();
  EXPECT_TRUE(is_model(model));
  EXPECT_TRUE(is_model(std::span(model).first(8)));
  for (const std::string_view other : {"", "\x08", "PK\x03\x04", "\x93NUMPY", "{\"a\": 1}", "ptq text"}) {
    EXPECT_FALSE(is_model(std::as_bytes(std::span(other)))) << other;
  }
}

TEST(OnnxImport, ChosenOutputsLeaveUnsupportedNodesOut) {
  EXPECT_ERROR(three_nodes().import(), unsupported, "node \"make_z\" (Unknown)");
  EXPECT_THAT(describe(three_nodes().import({.outputs = {"negated"}})->outputs()),
              ElementsAre("negated[n, 3]"));
}

TEST(OnnxImport, AnInnerTensorBecomesAnInputOfItsOwnShape) {
  const auto graph =
      three_nodes().import({.shapes = {{"b", {1, 3}}}, .inputs = {"b", "negated"}, .outputs = {"y"}});
  EXPECT_THAT(describe(graph->inputs()), ElementsAre("b[1, 3]", "negated[n, 3]"));
  EXPECT_THAT(describe(graph->outputs()), ElementsAre("y[n, 3]"));
}

TEST(OnnxImport, ABadCutIsRefused) {
  const Model model = three_nodes();
  EXPECT_ERROR(model.import({.outputs = {"w"}}), invalid_argument, "no tensor \"w\"");
  EXPECT_ERROR(model.import({.outputs = {"y", "y"}}), invalid_argument, "chosen twice");
  EXPECT_ERROR(model.import({.inputs = {"negated"}, .outputs = {"y"}}), invalid_argument, "also need \"b\"");
}

TEST(OnnxImport, EqualRangesOfTheFirstAxisAreOneBatch) {
  const ShapeRange range({1, 3}, {2, 3}, {8, 3});
  const auto graph = three_nodes().import({.shapes = {{"a", range}, {"b", range}}, .outputs = {"y"}});
  const Dim batch = graph->inputs()[0].edge->shape[0];
  EXPECT_EQ(graph->inputs()[1].edge->shape[0], batch);
  EXPECT_EQ(batch.hint(), 2);
  EXPECT_EQ(batch.bounds().max, 8);
}

}  // namespace
}  // namespace stoker::onnx
