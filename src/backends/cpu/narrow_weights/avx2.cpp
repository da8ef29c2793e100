#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx2.h"
#include "backends/cpu/narrow_weights/in_digits.h"
#include "backends/cpu/narrow_weights/in_floats.h"
// clang-format on

namespace twite::cpu {
namespace {

using namespace avx2;
using namespace avx2::narrow;

// Sums of 16 bits, which hold sixteen products of 15 and -128. Whole bytes would saturate.
struct Pairs : BroadcastDigits {
  using Sum = int16_t __attribute__((vector_size(sizeof(Vec))));
  static constexpr size_t kRunSteps = 4;
  static constexpr int kTogether = kVectors;
  static constexpr bool kSigned = false;
  static constexpr int kMostRows = 5;

  template <int Digit>
  TWITE_INLINE static Sum add(Sum sum, Words weights, Digits digits) {
    const __m256i x = _mm256_set1_epi32(load_as<int32_t>(digits + Digit));
    return sum +
           __builtin_bit_cast(Sum, _mm256_maddubs_epi16(__builtin_bit_cast(__m256i, weights), x));
  }
  TWITE_INLINE static Ints widen(Sum sum) {
    return __builtin_bit_cast(
        Ints, _mm256_madd_epi16(__builtin_bit_cast(__m256i, sum), _mm256_set1_epi16(1)));
  }
};

}  // namespace

constinit const NarrowKernels kAvx2NarrowKernels = kTable<InDigits<Pairs, 4>, InFloats<8>>;

}  // namespace twite::cpu

#endif
