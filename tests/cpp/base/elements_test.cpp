#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/tensor.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
using Ints = std::vector<int64_t>;

// IEEE 754's definition of a 16-bit format with this many bits of fraction.
double decode(int bits, int fraction_bits) {
  const int top_exponent = 0x7FFF >> fraction_bits;
  const int exponent = (bits & 0x7FFF) >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const double sign = (bits & 0x8000) != 0 ? -1 : 1;
  if (exponent == top_exponent) return fraction == 0 ? sign * kInfinity : std::nan("");
  return sign * std::ldexp(fraction + (exponent == 0 ? 0 : 1 << fraction_bits),
                           std::max(exponent, 1) - (top_exponent / 2) - fraction_bits);
}

int encode(DType dtype, double value) {
  uint16_t bits = 0;
  store_float(dtype, &bits, 0, value);
  return bits;
}

constexpr std::array<std::pair<DType, int>, 2> kHalves = {{{DType::kF16, 10}, {DType::kBF16, 7}}};

TEST(Elements, EverySixteenBitFloatWidensExactly) {
  // One more than a multiple of the vector loop's block, so that its tail runs too.
  std::vector<uint16_t> all(65537);
  std::iota(all.begin(), all.end(), uint16_t{0x3C00});
  for (const auto& [dtype, fraction_bits] : kHalves) {
    std::vector<double> expected;
    expected.reserve(all.size());
    for (const uint16_t bits : all) expected.push_back(decode(bits, fraction_bits));
    const Tensor wide(DType::kF32, {std::ssize(all)});
    convert(dtype, all.data(), DType::kF32, wide.data(), wide.count());
    EXPECT_TRUE(identical(wide, floats(wide.shape(), expected))) << dtype_name(dtype);
  }
}

TEST(Elements, NarrowingRoundsOnceToTheNearestWithTiesToEven) {
  for (const auto& [dtype, fraction_bits] : kHalves) {
    int wrong = 0;
    for (int low = 0; std::isfinite(decode(low + 1, fraction_bits)); ++low) {
      const double exact = decode(low, fraction_bits);
      const double tie = (exact + decode(low + 1, fraction_bits)) / 2;
      const bool right = encode(dtype, exact) == low && encode(dtype, -exact) == (low | 0x8000) &&
                         encode(dtype, tie) == low + (low % 2) &&
                         encode(dtype, std::nextafter(tie, 0.0)) == low &&
                         encode(dtype, std::nextafter(tie, kInfinity)) == low + 1;
      if (!right) ++wrong;
    }
    EXPECT_EQ(wrong, 0) << dtype_name(dtype);
    EXPECT_EQ(decode(encode(dtype, 1e300), fraction_bits), kInfinity);
    EXPECT_TRUE(std::isnan(decode(encode(dtype, std::nan("")), fraction_bits)));
  }
  EXPECT_EQ(encode(DType::kF16, 65519.99), 0x7BFF);
  EXPECT_EQ(encode(DType::kF16, 65520), 0x7C00);
}

TEST(Elements, AFloatBecomesAnIntegerWithoutUndefinedBehaviour) {
  const std::vector<double> values = {-2.9, 2.9, std::nan(""), kInfinity, -1e30};
  EXPECT_EQ(floats({5}, values, DType::kI64).to_ints(), (Ints{-2, 2, 0, INT64_MAX, INT64_MIN}));
  EXPECT_EQ(floats({5}, values, DType::kU64).to_ints(), (Ints{0, 2, 0, -1, 0}));
  EXPECT_EQ(floats({3}, {0.25, -0.0, std::nan("")}, DType::kBool).to_ints(), (Ints{1, 0, 1}));
}

TEST(Elements, IntegersWrapAndKeepAllTheirBits) {
  const Ints values = {-1, 200, 256};
  EXPECT_EQ(ints({3}, values, DType::kI8).to_ints(), (Ints{-1, -56, 0}));
  EXPECT_EQ(ints({3}, values, DType::kU16).to_ints(), (Ints{65535, 200, 256}));
  EXPECT_EQ(ints({3}, values, DType::kBool).to_ints(), (Ints{1, 1, 1}));

  const uint64_t large = UINT64_MAX - 1;
  int64_t same_bits = 0;
  double rounded = 0;
  convert(DType::kU64, &large, DType::kI64, &same_bits, 1);
  convert(DType::kU64, &large, DType::kF64, &rounded, 1);
  EXPECT_EQ(same_bits, -2);
  EXPECT_EQ(rounded, 0x1p64);
}

TEST(Elements, FourBitIntegersFillTheLowHalfFirst) {
  const std::array<int8_t, 3> values = {1, -2, -8};
  std::array<uint8_t, 2> packed = {0xFF, 0xFF};
  convert(DType::kI8, values.data(), DType::kI4, packed.data(), 3);
  EXPECT_EQ(packed, (std::array<uint8_t, 2>{0xE1, 0x08}));
  EXPECT_EQ(load_int(DType::kI4, packed.data(), 1), -2);
  EXPECT_EQ(load_int(DType::kU4, packed.data(), 1), 14);
}

}  // namespace
}  // namespace twite::test
