#include <dlpack/dlpack.h>
#include <stoker/tensor.h>

#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;
using testing::ElementsAre;

STOKER_DEVICE_SUITE(Tensors);

TEST(Tensor, KnowsItsSizeAndLayout) {
  const Tensor tensor(int16, {2, 3, 4});
  EXPECT_EQ(tensor.elements(), 24);
  EXPECT_EQ(tensor.bytes(), 48);
  EXPECT_THAT(tensor.strides(), ElementsAre(12, 4, 1));
  EXPECT_EQ(Tensor(fp64, {}).elements(), 1);
  EXPECT_EQ(Tensor().bytes(), 0);
  EXPECT_TRUE(Tensor::borrow(tensor.data(), int16, {1, 4}, cpu(), {99, 1}).is_contiguous());
  EXPECT_FALSE(Tensor::borrow(tensor.data(), int16, {2, 2}, cpu(), {4, 1}).is_contiguous());
}

TEST(Tensor, RefusesWhatMakesNoSense) {
  const float one = 1;
  EXPECT_ERROR(Tensor(fp32, Shape(65, 1)), invalid_argument, "rank 65 is over 64");
  EXPECT_ERROR(Tensor(fp32, {2, -1}), invalid_argument, "negative");
  EXPECT_ERROR(Tensor(fp32, {1LL << 40, 1LL << 40}), invalid_argument, "too large");
  EXPECT_ERROR(Tensor::borrow(nullptr, fp32, {1}), invalid_argument, "null");
  EXPECT_ERROR(Tensor::borrow(&one, fp32, {1}, cpu(), {1, 1}), invalid_argument, "2 strides");
  EXPECT_ERROR(Tensor::from_vector<float>({1, 2}, {3}), invalid_argument, "12 bytes, not 8");
  EXPECT_ERROR(Tensor(fp32, {1}).data<int>(), invalid_argument, "fp32, not int32");
  EXPECT_ERROR(Tensor(fp32, {2}).copy_from(Tensor(fp32, {3})), invalid_argument, "cannot copy");
  EXPECT_ERROR(Tensor(fp32, {1}, cuda(99)), device, "cuda:99 is not available");
}

TEST_P(Tensors, ALackOfMemoryIsAnErrorOfItsOwn) {
  EXPECT_ERROR(Tensor(uint8, {1LL << 60}, device()), out_of_memory, "allocating");
  EXPECT_THAT(Tensor::from_vector<int>({7}, {1}).to(device()).to_vector<int>(), ElementsAre(7));
}

TEST_P(Tensors, HostStridesAreHonouredBothWays) {
  std::vector<int> grid{0, 1, 2, 3, 4, 5};
  const Tensor transposed = Tensor::borrow(grid.data(), int32, {3, 2}, cpu(), {1, 3});
  EXPECT_THAT(transposed.to(device()).to_vector<int>(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(Tensor::borrow(&grid[5], int32, {2, 3}, cpu(), {0, -2}).to(device()).to_vector<int>(),
              ElementsAre(5, 3, 1, 5, 3, 1));
  transposed.copy_from(Tensor::from_vector<int>({10, 11, 12, 13, 14, 15}, {3, 2}).to(device()));
  EXPECT_THAT(grid, ElementsAre(10, 12, 14, 11, 13, 15));
}

TEST(Tensor, TakesACopyOfAnotherViewOfItself) {
  std::vector<int> grid{0, 1, 2, 3};
  const Tensor dense = Tensor::borrow(grid.data(), int32, {2, 2});
  dense.copy_from(Tensor::borrow(grid.data(), int32, {2, 2}, cpu(), {1, 2}));
  EXPECT_THAT(grid, ElementsAre(0, 2, 1, 3));
  Tensor::borrow(&grid[3], int32, {2, 2}, cpu(), {-2, -1}).copy_from(dense);
  EXPECT_THAT(grid, ElementsAre(3, 1, 2, 0));
}

TEST_P(Tensors, EveryTypeCrossesDLPackWithoutACopy) {
  for (int code = 0; code <= static_cast<int>(fp64); ++code) {
    const Tensor tensor = random_tensor(static_cast<DataType>(code), {2, 3}, code, 0, 100).to(device());
    for (const Tensor& back :
         {Tensor::from_dlpack(tensor.to_dlpack()), Tensor::from_dlpack(tensor.to_dlpack_versioned())}) {
      EXPECT_EQ(back.data(), tensor.data());
      EXPECT_EQ(back.device(), device());
      EXPECT_TRUE(same_bits(back, tensor));
    }
  }
}

TEST(Tensor, CallsADLPackDeleterOnceAndOnlyIfAccepted) {
  std::array<float, 3> values{1, 2, 3};
  std::int64_t size = 2;
  int deletions = 0;
  DLManagedTensor managed{{values.data(), {kDLCPU, 0}, 1, {kDLComplex, 64, 1}, &size, nullptr, sizeof(float)},
                          &deletions,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  EXPECT_ERROR(Tensor::from_dlpack(&managed), unsupported, "64 bits");
  managed.dl_tensor.dtype = {kDLFloat, 32, 1};
  Tensor tensor = Tensor::from_dlpack(&managed);
  EXPECT_THAT(tensor.to_vector<float>(), ElementsAre(2, 3));
  EXPECT_EQ(deletions, 0);
  tensor = {};
  EXPECT_EQ(deletions, 1);
}

}  // namespace
}  // namespace stoker::test
