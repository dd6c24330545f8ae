#include <stoker/reader.h>

#include <cstring>

#include "plan/file.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/plans.h"
#include "support/readers.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using Origin = Reader::Origin;

STOKER_DEVICE_SUITE(Readers);

std::string read_text(Reader& reader, std::size_t bytes) {
  std::string text(bytes, '?');
  text.resize(reader.read(text.data(), bytes));
  return text;
}

void expect_seekable_digits(Reader& reader) {
  EXPECT_EQ(read_text(reader, 3), "012");
  EXPECT_EQ(reader.seek(2, Origin::current), 5);
  EXPECT_EQ(read_text(reader, 2), "56");
  EXPECT_EQ(reader.seek(-2, Origin::end), 8);
  EXPECT_ERROR(reader.seek(-1), io, "outside");
  EXPECT_ERROR(reader.seek(1, Origin::end), io, "outside");
  EXPECT_ERROR(reader.seek(unbounded, Origin::current), io, "outside");
  EXPECT_EQ(read_text(reader, 5), "89");
  EXPECT_EQ(read_text(reader, 5), "");
  reader.reset();
  EXPECT_EQ(read_text(reader, 1), "0");
  reader.close();
  EXPECT_FALSE(reader.is_open());
  EXPECT_ERROR(read_text(reader, 1), io, "closed");
  EXPECT_ERROR(reader.reset(), io, "closed");
}

TEST(Reader, OfMemorySeeksAndReads) {
  MemoryReader reader(bytes_of("0123456789"));
  expect_seekable_digits(reader);
  reader.open(bytes_of("again"));
  EXPECT_EQ(read_text(reader, 9), "again");
}

TEST(Reader, OfAFileSeeksAndReads) {
  const TemporaryFolder folder;
  FileReader reader;
  EXPECT_FALSE(reader.is_open());
  EXPECT_ERROR(reader.open(folder / "missing"), io, "missing: cannot open: No such file");
  EXPECT_ERROR(reader.open(folder.path()), io, "directory");
  EXPECT_FALSE(reader.is_open());
  reader.open(folder.write("digits", bytes_of("0123456789")));
  expect_seekable_digits(reader);
}

TEST(Reader, ThatOnlyGoesForwardRefusesToSeekAndGoesOn) {
  TrickleReader reader(bytes_of("0123456789"), 3);
  EXPECT_EQ(read_text(reader, 4), "0123");
  EXPECT_ERROR(reader.reset(), io, "cannot seek");
  EXPECT_ERROR(reader.seek(0, Origin::end), io, "size is unknown");
  EXPECT_EQ(read_text(reader, 20), "456789");
}

TEST_P(Readers, ReadToTheDeviceUpToTheEnd) {
  const std::vector<std::byte> bytes = random_bytes(4 * plan::chunk_bytes + 77, 1);
  const auto size = static_cast<std::int64_t>(bytes.size());
  MemoryReader concurrent(bytes);
  TrickleReader forward(bytes, 100'000);
  for (Reader* reader : std::initializer_list<Reader*>{&concurrent, &forward}) {
    const OwnedStream stream(device());
    const GuardedTensor target(DataType::uint8, {size}, device());
    EXPECT_EQ(reader->read(target.data(), 5, stream), 5);
    EXPECT_EQ(reader->read(target.tensor().data<std::uint8_t>() + 5, size + 100, stream), size - 5);
    EXPECT_EQ(reader->read(target.data(), 1, stream), 0);
    EXPECT_TRUE(same_bits(target.tensor(), Tensor::borrow(bytes.data(), DataType::uint8, {size})));
    EXPECT_TRUE(target.is_intact());
  }
}

}  // namespace
}  // namespace stoker::test
