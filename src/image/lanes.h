// The little arithmetic that pictures need, on the four bytes of a pixel at once. It is all in
// integers, so each version gives the same bits.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace twite::image {

// Pillow's fixed point: weights that add up to 1 add up to 2^22.
inline constexpr int kWeightBits = 22;
inline constexpr uint32_t kHalfLevel = 1U << (kWeightBits - 1);

// What a Y, a U or a V adds to each of a pixel's channels, in 64ths of a level.
using Shares = std::array<int16_t, 4>;
inline constexpr int kShareBits = 6;

// Each version has:
// - prepare_weight(), whose result the two that follow take.
// - Sum, a weighted sum of pixels. It is rounded to levels when it is stored.
// - add_four(), which adds four adjacent pixels to four sums.
// - mix_two(), which stores two pixels that have the same U and V.

#if defined(__SSE2__)

// SSE2 multiplies only pairs of 16 bits: level * (weight % 128) + (level * 128) * (weight / 128).
constexpr uint32_t prepare_weight(uint32_t weight) {
  const uint32_t high = std::min(weight >> 7, uint32_t{INT16_MAX});
  return high << 16 | (weight - (high << 7));
}

struct Sum {
  __m128i lanes = _mm_set1_epi32(kHalfLevel);

  void add_pairs(__m128i pairs, uint32_t weight) {
    lanes = _mm_add_epi32(lanes, _mm_madd_epi16(pairs, _mm_set1_epi32(static_cast<int>(weight))));
  }
  void add(const uint8_t* pixel, uint32_t weight) {
    int bytes = 0;
    std::memcpy(&bytes, pixel, 4);
    const __m128i levels = _mm_unpacklo_epi8(_mm_cvtsi32_si128(bytes), _mm_setzero_si128());
    add_pairs(_mm_unpacklo_epi16(levels, _mm_slli_epi16(levels, 7)), weight);
  }
  void store(uint8_t* pixel) const {
    const __m128i wide = _mm_srli_epi32(lanes, kWeightBits);
    const __m128i narrow = _mm_packs_epi32(wide, wide);
    const int bytes = _mm_cvtsi128_si32(_mm_packus_epi16(narrow, narrow));
    std::memcpy(pixel, &bytes, 4);
  }
};

inline void add_four(std::array<Sum, 4>& sums, const uint8_t* pixels, uint32_t weight) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(pixels));
  const __m128i low = _mm_unpacklo_epi8(bytes, _mm_setzero_si128());
  const __m128i high = _mm_unpackhi_epi8(bytes, _mm_setzero_si128());
  sums[0].add_pairs(_mm_unpacklo_epi16(low, _mm_slli_epi16(low, 7)), weight);
  sums[1].add_pairs(_mm_unpackhi_epi16(low, _mm_slli_epi16(low, 7)), weight);
  sums[2].add_pairs(_mm_unpacklo_epi16(high, _mm_slli_epi16(high, 7)), weight);
  sums[3].add_pairs(_mm_unpackhi_epi16(high, _mm_slli_epi16(high, 7)), weight);
}

inline void mix_two(const Shares& y0, const Shares& y1, const Shares& u, const Shares& v,
                    uint8_t* pixels) {
  const auto load = [](const Shares& shares) {
    return _mm_loadl_epi64(reinterpret_cast<const __m128i*>(shares.data()));
  };
  const __m128i colour = _mm_add_epi16(load(u), load(v));
  const __m128i sum =
      _mm_adds_epi16(_mm_unpacklo_epi64(load(y0), load(y1)), _mm_unpacklo_epi64(colour, colour));
  const __m128i levels = _mm_srai_epi16(sum, kShareBits);
  _mm_storel_epi64(reinterpret_cast<__m128i*>(pixels), _mm_packus_epi16(levels, levels));
}

#elif defined(__ARM_NEON)

constexpr uint32_t prepare_weight(uint32_t weight) { return weight; }

struct Sum {
  uint32x4_t lanes = vdupq_n_u32(kHalfLevel);

  void add_levels(uint16x4_t levels, uint32_t weight) {
    lanes = vmlaq_n_u32(lanes, vmovl_u16(levels), weight);
  }
  void add(const uint8_t* pixel, uint32_t weight) {
    uint32_t bytes = 0;
    std::memcpy(&bytes, pixel, 4);
    add_levels(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(bytes)))), weight);
  }
  void store(uint8_t* pixel) const {
    const uint16x4_t narrow = vshrn_n_u32(lanes, 16);
    const uint8x8_t levels = vqshrn_n_u16(vcombine_u16(narrow, narrow), kWeightBits - 16);
    const uint32_t bytes = vget_lane_u32(vreinterpret_u32_u8(levels), 0);
    std::memcpy(pixel, &bytes, 4);
  }
};

inline void add_four(std::array<Sum, 4>& sums, const uint8_t* pixels, uint32_t weight) {
  const uint8x16_t bytes = vld1q_u8(pixels);
  const uint16x8_t low = vmovl_u8(vget_low_u8(bytes));
  const uint16x8_t high = vmovl_u8(vget_high_u8(bytes));
  sums[0].add_levels(vget_low_u16(low), weight);
  sums[1].add_levels(vget_high_u16(low), weight);
  sums[2].add_levels(vget_low_u16(high), weight);
  sums[3].add_levels(vget_high_u16(high), weight);
}

inline void mix_two(const Shares& y0, const Shares& y1, const Shares& u, const Shares& v,
                    uint8_t* pixels) {
  const int16x4_t colour = vadd_s16(vld1_s16(u.data()), vld1_s16(v.data()));
  const int16x8_t sum =
      vcombine_s16(vqadd_s16(vld1_s16(y0.data()), colour), vqadd_s16(vld1_s16(y1.data()), colour));
  vst1_u8(pixels, vqshrun_n_s16(sum, kShareBits));
}

#else

constexpr uint32_t prepare_weight(uint32_t weight) { return weight; }

struct Sum {
  std::array<uint32_t, 4> lanes = {kHalfLevel, kHalfLevel, kHalfLevel, kHalfLevel};

  void add(const uint8_t* pixel, uint32_t weight) {
    for (size_t c = 0; c < 4; ++c) lanes[c] += pixel[c] * weight;
  }
  void store(uint8_t* pixel) const {
    for (size_t c = 0; c < 4; ++c) {
      pixel[c] = static_cast<uint8_t>(std::min(lanes[c] >> kWeightBits, uint32_t{255}));
    }
  }
};

inline void add_four(std::array<Sum, 4>& sums, const uint8_t* pixels, uint32_t weight) {
  for (size_t i = 0; i < 4; ++i) sums[i].add(pixels + 4 * i, weight);
}

inline void mix_two(const Shares& y0, const Shares& y1, const Shares& u, const Shares& v,
                    uint8_t* pixels) {
  for (size_t c = 0; c < 4; ++c) {
    pixels[c] = static_cast<uint8_t>(std::clamp((y0[c] + u[c] + v[c]) >> kShareBits, 0, 255));
    pixels[4 + c] = static_cast<uint8_t>(std::clamp((y1[c] + u[c] + v[c]) >> kShareBits, 0, 255));
  }
}

#endif

}  // namespace twite::image
