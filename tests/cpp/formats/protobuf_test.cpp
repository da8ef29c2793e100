#include "formats/protobuf.h"

#include <gtest/gtest.h>

#include "capi/onnx_bytes.h"
#include "support/failure.h"

namespace twite::protobuf {
namespace {

using namespace std::string_literals;
using onnx_bytes::bytes;
using onnx_bytes::number;
using test::expect_failure;

Stream stream_of(const std::string& data) { return {copy_memory(data.data(), data.size()), {}}; }

void skip_all(const std::string& data) {
  Stream stream = stream_of(data);
  for (Message message(stream); message.next();) {
  }
}

// The first three fields are the examples of protobuf's guide to its encoding.
TEST(Protobuf, ReadsEachWireType) {
  Stream stream = stream_of("\x08\x96\x01\x12\x07testing\x1a\x03\x08\x96\x01\x25\0\0\xc0\x3f"s +
                            number(1000, static_cast<uint64_t>(-2)));
  Message message(stream);
  ASSERT_TRUE(message.next());
  EXPECT_EQ(message.integer(), 150);
  ASSERT_TRUE(message.next());
  EXPECT_EQ(message.text(), "testing");
  ASSERT_TRUE(message.next());
  Message inner = message.message();
  ASSERT_TRUE(inner.next());
  EXPECT_EQ(inner.integer(), 150);
  EXPECT_FALSE(inner.next());
  ASSERT_TRUE(message.next());
  EXPECT_EQ(message.real(), 1.5F);
  ASSERT_TRUE(message.next());
  EXPECT_EQ(message.field(), 1000U);
  EXPECT_EQ(message.integer(), -2);
  EXPECT_FALSE(message.next());
}

TEST(Protobuf, AListMayBePackedOrNot) {
  Stream stream = stream_of(bytes(4, "\x03\x8e\x02") + number(4, 7) + bytes(4, ""));
  std::vector<int64_t> list;
  for (Message message(stream); message.next();) message.append_to(list);
  EXPECT_EQ(list, (std::vector<int64_t>{3, 270, 7}));
}

TEST(Protobuf, FieldsMayStraddleTheWindow) {
  std::string data;
  for (size_t length = 0; length < 400; ++length) data += bytes(1, std::string(length, 'a'));
  Stream stream = stream_of(data);
  size_t length = 0;
  for (Message message(stream); message.next();) {
    ASSERT_EQ(message.text(), std::string(length++, 'a'));
  }
  EXPECT_EQ(length, 400U);
}

TEST(Protobuf, DamageIsToldFromTruncation) {
  const std::pair<std::string, const char*> cases[] = {
      {"\x08", "truncated"},
      {"\x08\x96", "truncated"},
      {"\x12\x07test", "truncated"},
      {"\x12" + onnx_bytes::varint(UINT64_MAX), "truncated"},
      {"\x08\x01\x00\x00"s, "at byte 2: a field has no valid number"},
      {"\x0b", "no valid type"},
      {"\x08" + std::string(11, '\x80'), "longer than ten bytes"},
  };
  for (const auto& each : cases) {
    expect_failure(Code::kInvalidModel, each.second, [&] { skip_all(each.first); });
  }
}

TEST(Protobuf, AFieldStaysInsideItsMessage) {
  Stream stream = stream_of(bytes(1, "\x12\x05xy") + bytes(2, "more"));
  Message message(stream);
  ASSERT_TRUE(message.next());
  expect_failure(Code::kInvalidModel, "past the end", [&] { message.message().next(); });
  expect_failure(Code::kInvalidModel, "wrong type", [&] { message.integer(); });
}

TEST(Protobuf, NestingIsLimited) {
  std::string data;
  for (int depth = 0; depth < 200; ++depth) data = bytes(1, data);
  Stream stream = stream_of(data);
  expect_failure(Code::kLimitExceeded, "nested", [&] {
    for (Message message(stream); message.next();) message = message.message();
  });
}

}  // namespace
}  // namespace twite::protobuf
