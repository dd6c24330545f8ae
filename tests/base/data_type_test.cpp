#include "base/data_type.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/errors.h"

namespace stoker {
namespace {

TEST(Halves, SurviveARoundTripAndRoundToEven) {
  for (const auto& [widen, narrow, last] :
       {std::tuple(&fp16_to_float, &float_to_fp16, 0x7BFF), {&bf16_to_float, &float_to_bf16, 0x7F7F}}) {
    for (int bits = 0; bits < last; ++bits) {
      const float value = widen(bits);
      const float middle = value + (widen(bits + 1) - value) / 2;
      ASSERT_EQ(narrow(-value), bits | 0x8000);
      ASSERT_EQ(narrow(middle), bits + bits % 2);
      ASSERT_EQ(narrow(std::nextafter(middle, 0.0F)), bits);
    }
    EXPECT_TRUE(std::isnan(widen(narrow(NAN))));
    EXPECT_EQ(widen(narrow(3.4e38F)), INFINITY);
  }
  EXPECT_EQ(fp16_to_float(0x7BFF), 65504);
  EXPECT_EQ(fp16_to_float(1), 0x1p-24F);
}

TEST(Names, AreReadBackOrRefusedWithTheChoices) {
  EXPECT_EQ(parse_data_type("float16"), DataType::fp16);
  EXPECT_EQ(parse_device(to_string(cuda(3))), cuda(3));
  EXPECT_ERROR(parse_device("cuda:-1"), invalid_argument, "cpu, cuda, cuda:N");
  EXPECT_ERROR(parse_precision("int8"), invalid_argument, "fp32, tf32, fp16, bf16");
}

}  // namespace
}  // namespace stoker
