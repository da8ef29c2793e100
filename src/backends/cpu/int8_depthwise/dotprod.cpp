// Depthwise arithmetic with four taps of signed bytes in each dot product.
#if defined(__aarch64__)

#define TWITE_INT8_TIER int8_dotprod
#define TWITE_INT8_BYTES 16
// clang-format off
#include "backends/cpu/int8_vector/neon.h"
#include "backends/cpu/int8_depthwise/singles.h"
// clang-format on

namespace twite::cpu::int8_dotprod {

struct SignedBytes {
  using Staged = int8_t;

  template <size_t N, bool Signed>
  TWITE_INLINE static void stage(const uint8_t* from, int8_t* to, int32_t /*zero_point*/) {
    constexpr uint8_t kFlip = Signed ? 0 : 128;
    if constexpr (N == 8) {
      store(to, veor_u8(vld1_u8(from), vdup_n_u8(kFlip)));
    } else {
      store(to, load<Bytes>(from) ^ kFlip);
    }
  }
};

template <size_t Parts>
struct Quads {
  using Staged = int8_t;
  using Staging = SignedBytes;
  struct Term {
    int8x16_t low;
    int8x16_t high;
  };
  struct Weights {
    Term parts[Parts];
  };
  static constexpr size_t kGroup = 4;
  static constexpr size_t kParts = Parts;

  TWITE_INLINE static Term term(const int8_t* at, const size_t* taps) {
    const auto zip = [&](size_t first) TWITE_INLINE_LAMBDA {
      const int8x8_t none{};
      return as<int16x8_t>(vzip1q_s8(vcombine_s8(vld1_s8(at + taps[first]), none),
                                     vcombine_s8(vld1_s8(at + taps[first + 1]), none)));
    };
    const int16x8_t a = zip(0);
    const int16x8_t b = zip(2);
    return {as<int8x16_t>(vzip1q_s16(a, b)), as<int8x16_t>(vzip2q_s16(a, b))};
  }

  TWITE_INLINE static Weights weights(const std::byte* from) {
    Weights weights;
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < Parts; ++i, from += 2 * kBytes) {
      weights.parts[i] = {load<int8x16_t>(from), load<int8x16_t>(from + kBytes)};
    }
    return weights;
  }

  TWITE_INLINE static Sums add(Sums sums, Term x, const Weights& weights) {
    TWITE_INT8_UNROLL
    for (const Term& part : weights.parts) {
      sums = {as<Ints>(vdotq_s32(as<int32x4_t>(sums.low), x.low, part.low)),
              as<Ints>(vdotq_s32(as<int32x4_t>(sums.high), x.high, part.high))};
    }
    return sums;
  }

  TWITE_INLINE static Bytes narrow(Sums first, Sums second) { return narrow_strips(first, second); }
};

}  // namespace twite::cpu::int8_dotprod

namespace twite::cpu {

constinit const DepthwiseForm kDotProdDepthwise =
    int8_dotprod::make_form<int8_dotprod::Quads<1>>("dotprod");
constinit const DepthwiseForm kDotProdWideDepthwise =
    int8_dotprod::make_form<int8_dotprod::Quads<2>>("dotprod");

}  // namespace twite::cpu

#endif
