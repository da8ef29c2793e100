#if defined(__aarch64__) || defined(__arm__)

// clang-format off
#include "backends/cpu/kernels/vector_neon.h"
#include "backends/cpu/narrow_weights/in_digits.h"
#include "backends/cpu/narrow_weights/in_floats.h"
// clang-format on

namespace twite::cpu {
namespace {

using namespace neon;
using namespace neon::narrow;

// A sum of 16 bits for each byte of a vector, which holds sixteen products of 15 and -128.
struct Widening : BroadcastDigits {
  struct Sum {
    int16x8_t low;
    int16x8_t high;
  };
  static constexpr size_t kRunSteps = 8;
  static constexpr int kTogether = kVectors / 2;
  static constexpr bool kSigned = true;
  static constexpr int kMostRows = 3;

  template <int Digit>
  TWITE_INLINE static Sum add(Sum sum, Words weights, Digits digits) {
    const auto w = __builtin_bit_cast(int8x16_t, weights);
#if defined(__aarch64__)
    const int8x16_t x = vreinterpretq_s8_f32(vld1q_dup_f32(digits + Digit));
    return {vmlal_s8(sum.low, vget_low_s8(w), vget_low_s8(x)), vmlal_high_s8(sum.high, w, x)};
#else
    const int8x8_t x = vreinterpret_s8_f32(vld1_dup_f32(digits + Digit));
    return {vmlal_s8(sum.low, vget_low_s8(w), x), vmlal_s8(sum.high, vget_high_s8(w), x)};
#endif
  }

  TWITE_INLINE static Ints widen(Sum sum) {
    const int32x4_t low = vpaddlq_s16(sum.low);
    const int32x4_t high = vpaddlq_s16(sum.high);
#if defined(__aarch64__)
    return __builtin_bit_cast(Ints, vpaddq_s32(low, high));
#else
    return __builtin_bit_cast(Ints,
                              vcombine_s32(vpadd_s32(vget_low_s32(low), vget_high_s32(low)),
                                           vpadd_s32(vget_low_s32(high), vget_high_s32(high))));
#endif
  }
};

}  // namespace

constinit const NarrowKernels kNeonNarrowKernels = kTable<InDigits<Widening, 4>, InFloats<8>>;

}  // namespace twite::cpu

#endif
