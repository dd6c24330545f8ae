#pragma once

#include <gtest/gtest.h>
#include <stoker/reader.h>

#include <algorithm>
#include <thread>

namespace stoker::test {

/// A user's reader that goes forward only, a few bytes at a time, and checks that it is used so.
class TrickleReader : public Reader {
 public:
  TrickleReader(std::span<const std::byte> bytes, std::size_t most) : bytes_(bytes), most_(most) {}

  std::size_t read_at(std::uint64_t offset, std::span<std::byte> to) override {
    EXPECT_EQ(offset, next_);
    EXPECT_EQ(std::this_thread::get_id(), thread_);
    const std::size_t count = std::min({to.size(), most_, bytes_.size() - next_});
    std::ranges::copy(bytes_.subspan(next_, count), to.begin());
    next_ += count;
    return count;
  }

 private:
  std::span<const std::byte> bytes_;
  std::size_t most_;
  std::size_t next_ = 0;
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace stoker::test
