#include "base/text.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/dims.h"
#include "support/failure.h"

namespace twite::test {
namespace {

TEST(Text, JoinsPartsOfAnyKind) {
  EXPECT_EQ(str("a", ' ', INT64_MIN, ' ', UINT64_MAX, ' ', Dims{1, 3}),
            "a -9223372036854775808 18446744073709551615 [1, 3]");
  EXPECT_EQ(str(0.5, ' ', -1e-20, ' ', 1.0 / 3, ' ', -HUGE_VAL), "0.5 -1e-20 0.3333333 -inf");
}

TEST(Text, ForeignTextIsMadeSafeToShow) {
  EXPECT_EQ(quote("caf\xc3\xa9"), "\"caf\xc3\xa9\"");
  EXPECT_EQ(printable("a\n\x1b[2J"), "a\\x0a\\x1b[2J");
  EXPECT_EQ(printable("\xff\xc3"), "\\xff\\xc3");
  EXPECT_EQ(printable("\xc0\xaf"), "\\xc0\\xaf");           // Overlong.
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // A surrogate.
  EXPECT_EQ(printable(std::string(10'000, 'x')), std::string(400, 'x') + "...");
}

TEST(Text, ContextsGoBeforeTheMessage) {
  expect_failure(Code::kFile, "outer: inner: gone", [] {
    in_context([] { return "outer"; },
               [] { in_context([] { return "inner"; }, [] { fail(Code::kFile, "gone"); }); });
  });
}

}  // namespace
}  // namespace twite::test
