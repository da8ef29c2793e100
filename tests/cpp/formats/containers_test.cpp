#include <gtest/gtest.h>

#include <cmath>

#include "formats/json.h"
#include "formats/zip.h"
#include "support/failure.h"

namespace twite {
namespace {

using test::expect_failure;

TEST(Json, ReadsEachKind) {
  const Json json = Json::parse(
      R"( {"n": [-9223372036854775808, 1.5e-07, "-Infinity"], "b": true, "z": null,
           "t": "a\n\u00e9\ud83d\ude00"} )");
  EXPECT_EQ(json["n"].items()[0].integer(), INT64_MIN);
  EXPECT_EQ(json["n"].items()[1].real(), 1.5e-07);
  EXPECT_EQ(json["n"].items()[2].real(), -INFINITY);
  EXPECT_TRUE(json["b"].flag());
  EXPECT_EQ(json.find("z"), nullptr);
  EXPECT_EQ(json["t"].text(), "a\n\xC3\xA9\xF0\x9F\x98\x80");
  expect_failure(Code::kInvalidModel, "\"b\" in its JSON is not a text", [&] { json["b"].text(); });
}

TEST(Json, RefusesWhatIsMalformed) {
  for (const char* text : {"", "[1,]", "[1", "{1:2}", "\"a", "\"\\q\"", "1 2", "1.", "tru"}) {
    expect_failure(Code::kInvalidModel, "damaged", [&] { Json::parse(text); });
  }
  expect_failure(Code::kInvalidModel, "64-bit",
                 [] { Json::parse("9223372036854775808").integer(); });
  expect_failure(Code::kLimitExceeded, "nested", [] { Json::parse(std::string(9999, '[')); });
}

std::string little_endian(uint64_t value, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i, value >>= 8) bytes += static_cast<char>(value & 0xFF);
  return bytes;
}

// One member, "a", whose sizes and place are in Zip64 fields.
Zip zip64_of(const std::string& content, uint64_t claimed_size) {
  const auto le = little_endian;
  const std::string local = "PK\3\4" + le(0, 22) + le(1, 2) + le(0, 2) + "a" + content;
  const std::string entry = "PK\1\2" + le(0, 16) + le(UINT64_MAX, 8) + le(1, 2) + le(28, 2) +
                            le(0, 10) + le(UINT32_MAX, 4) + "a" + le(1, 2) + le(24, 2) +
                            le(claimed_size, 8) + le(claimed_size, 8) + le(0, 8);
  const std::string bytes = local + entry + "PK\6\6" + le(0, 36) + le(entry.size(), 8) +
                            le(local.size(), 8) + "PK\6\7" + le(0, 4) +
                            le(local.size() + entry.size(), 8) + le(1, 4) + "PK\5\6" + le(0, 18);
  return Zip(copy_memory(bytes.data(), bytes.size()));
}

TEST(Zip, ReadsZip64) { EXPECT_EQ(zip64_of("hello", 5).read("a"), "hello"); }

TEST(Zip, RefusesAMemberThatIsMissingOrPassesTheEnd) {
  expect_failure(Code::kInvalidModel, "lacks", [] { zip64_of("hello", 5).locate("b"); });
  expect_failure(Code::kInvalidModel, "damaged", [] { zip64_of("hello", UINT64_MAX).locate("a"); });
}

}  // namespace
}  // namespace twite
