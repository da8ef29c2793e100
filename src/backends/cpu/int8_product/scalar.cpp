// Portable C++, for architectures that have no other tier.
#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__arm__)

#define TWITE_TIER scalar
#define TWITE_LANES 4
#include "backends/cpu/int8_product/lanes.h"

namespace twite::cpu::int8_product::scalar {

inline constexpr bool kMasks = false;

TWITE_INLINE Ints round_to_even(Floats x) {
  Ints rounded;
  for (int i = 0; i < kLanes; ++i) rounded[i] = static_cast<int32_t>(__builtin_rintf(x[i]));
  return rounded;
}

inline Bytes narrow(Ints a, Ints b, Ints c, Ints d, const Narrowing& narrowing) {
  const Ints all[] = {a, b, c, d};
  const int64_t low = narrowing.low & 0xFF;
  const int64_t high = narrowing.high & 0xFF;
  Bytes bytes;
  for (int i = 0; i < 4 * kLanes; ++i) {
    int64_t x = int64_t{all[i / kLanes][i % kLanes]} + (narrowing.zero_point & 0xFF);
    x = x < low ? low : x;
    bytes[i] = static_cast<uint8_t>((x > high ? high : x) ^ narrowing.flip);
  }
  return bytes;
}

template <int Size, int Index>
TWITE_INLINE void store_piece(uint8_t* to, Bytes bytes, uint64_t /*mask*/) {
  for (int i = 0; i < Size; ++i) to[i] = bytes[Index * Size + i];
}

TWITE_INLINE Shorts load_widened(const uint8_t* from) {
  Shorts wide;
  for (int i = 0; i < 2 * kLanes; ++i) wide[i] = from[i];
  return wide;
}

struct Direct : Method {
  using Element = uint16_t;
  static constexpr int kGroup = 1;
  static constexpr int kSpeed = 1;
  static constexpr int kRows[kMaxVectors] = {0, 2, 0, 0};

  using Zero = Ints;
  TWITE_INLINE static Zero load_zero(const int8_t* from, int vector) {
    from += vector * kLanes;
    return Ints{from[0], from[1], from[2], from[3]};
  }

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights, const Zero (&zeros)[Vectors]) {
    for (size_t i = 0; i < Depth; ++i, weights += Vectors * kLanes) {
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto w = as<Sums>(load_zero(weights, v) - zeros[v]);
        TWITE_UNROLL
        for (int r = 0; r < Rows; ++r) sums[r][v] += w * splat(rows[r][k + i]);
      }
    }
  }
};

}  // namespace twite::cpu::int8_product::scalar

#include "backends/cpu/int8_product/make_table.h"

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kScalarTable =
    scalar::make_table("scalar");

#endif
