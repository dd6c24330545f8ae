#include <stoker/value.h>

#include <sstream>

#include "support/errors.h"

namespace stoker::test {
namespace {

Tensor floats(const std::vector<float>& values) { return Tensor::from_vector(values, {std::ssize(values)}); }

TEST(Value, PrintsAsPythonWould) {
  std::ostringstream out;
  out << tuple(Value(), true, 3, 2.0, "it's", list(tuple(1)), dict({{"x", floats({1, 2.5})}}),
               Value::object("Box", {{"side", 0.1}}));
  EXPECT_EQ(out.str(),
            "(None, True, 3, 2.0, 'it\\'s', [(1,)], {'x': tensor(fp32[2], [1, 2.5])}, Box(side=0.1))");
}

TEST(Value, ComparesByKindAndContent) {
  EXPECT_EQ(tuple(1, "a", floats({0.0})), tuple(1, "a", floats({-0.0})));
  EXPECT_EQ(dict({{"a", 1}, {2, 2}}), dict({{2, 2}, {"a", 1}}));
  EXPECT_NE(dict({{"a", 1}}), dict({{"a", 2}}));
  EXPECT_NE(tuple(1), list(1));
  EXPECT_NE(Value(1), Value(1.0));
  EXPECT_NE(Value(floats({1, 2})), Value(floats({1, 3})));
  EXPECT_NE(Value::object("A", {}), Value::object("B", {}));
}

TEST(Value, GivesItsPartsOrSaysWhatItIs) {
  const Value value = dict({{"sizes", list(4, 0.5)}, {"box", Value::object("Box", {{"side", "long"}})}});
  EXPECT_EQ(value["sizes"][0].as_int(), 4);
  EXPECT_EQ(value["sizes"][1].as_double(), 0.5);
  EXPECT_EQ(value["box"]["side"].as_string(), "long");
  EXPECT_ERROR(value["sizes"][2], invalid_argument, "the list has no [2]");
  EXPECT_ERROR(value["size"], invalid_argument, "the dict has no ['size']");
  EXPECT_ERROR(value.as_tensor(), invalid_argument, "dict, not tensor");
  EXPECT_ERROR(dict({{1, 1}, {1, 2}}), invalid_argument, "twice");
}

TEST(Value, LimitsItsDepth) {
  Value value;
  for (int depth = 0; depth < Value::max_depth; ++depth) value = list(value);
  EXPECT_ERROR(list(value), invalid_argument, "nested");
}

}  // namespace
}  // namespace stoker::test
