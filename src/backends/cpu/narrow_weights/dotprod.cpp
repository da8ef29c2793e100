#if defined(__aarch64__)

// clang-format off
#include "backends/cpu/kernels/vector_neon.h"
#include "backends/cpu/narrow_weights/in_digits.h"
// clang-format on

namespace twite::cpu {
namespace {

using namespace neon;
using namespace neon::narrow;

struct ByLane {
  using Sum = int32x4_t;
  using Digits = int8x16_t;
  static constexpr size_t kRunSteps = kLongestSegment / kNarrowStep;
  static constexpr int kTogether = kVectors;
  static constexpr bool kSigned = true;
  static constexpr int kMostRows = 8;

  TWITE_INLINE static Digits load_digits(const float* from) { return load_as<Digits>(from); }
  template <int Digit>
  TWITE_INLINE static Sum add(Sum sum, Words weights, Digits digits) {
    return vdotq_laneq_s32(sum, __builtin_bit_cast(int8x16_t, weights), digits, Digit);
  }
  TWITE_INLINE static Ints widen(Sum sum) { return __builtin_bit_cast(Ints, sum); }
};

}  // namespace

constinit const NarrowRowKernel kDotProdNarrowRows[] = {kRow<InDigits<ByLane, 4>>,
                                                        kRow<InDigits<ByLane, 8>>};

}  // namespace twite::cpu

#endif
