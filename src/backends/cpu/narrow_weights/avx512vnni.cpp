#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/narrow_weights/in_digits.h"
// clang-format on

namespace twite::cpu {
namespace {

using namespace avx512;
using namespace avx512::narrow;

struct Quads : BroadcastDigits {
  using Sum = Ints;
  static constexpr size_t kRunSteps = kLongestSegment / kNarrowStep;
  static constexpr int kTogether = kVectors;
  static constexpr bool kSigned = false;
  static constexpr int kMostRows = 6;

  template <int Digit>
  TWITE_INLINE static Sum add(Sum sum, Words weights, Digits digits) {
    const __m512i x = _mm512_set1_epi32(load_as<int32_t>(digits + Digit));
    // With the intrinsic, GCC copies each sum to another register in every step, and spills.
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(x));
    return sum;
  }
  TWITE_INLINE static Ints widen(Sum sum) { return sum; }
};

}  // namespace

constinit const NarrowRowKernel kAvx512VnniNarrowRows[] = {kRow<InDigits<Quads, 4>>,
                                                           kRow<InDigits<Quads, 8>>};

}  // namespace twite::cpu

#endif
