// The integer vector layer for SSE2, AVX2 and AVX-512.
#pragma once

#include <immintrin.h>

#include "backends/cpu/int8_vector/common.h"

// The intrinsic of this name for the tier's width, and the type of integers that it takes.
#if TWITE_INT8_BYTES == 16
#define TWITE_MM(name) _mm_##name
#define TWITE_MM_INTEGERS __m128i
#elif TWITE_INT8_BYTES == 32
#define TWITE_MM(name) _mm256_##name
#define TWITE_MM_INTEGERS __m256i
#else
#define TWITE_MM(name) _mm512_##name
#define TWITE_MM_INTEGERS __m512i
#endif

namespace twite::cpu::TWITE_INT8_TIER {

using Raw = TWITE_MM_INTEGERS;

inline constexpr bool kManyRegisters = kBytes == 64;

TWITE_INLINE Ints nearest(Floats x) { return as<Ints>(TWITE_MM(cvtps_epi32)(x)); }

// Packing works within each 16 bytes. After it, `after_one_pack` puts the elements in order.
TWITE_INLINE Raw pack(Ints a, Ints b) { return TWITE_MM(packs_epi32)(as<Raw>(a), as<Raw>(b)); }
TWITE_INLINE Raw pack(Ints a, Ints b, Ints c, Ints d) {
  return TWITE_MM(packus_epi16)(pack(a, b), pack(c, d));
}

#if TWITE_INT8_BYTES == 16

TWITE_INLINE Raw after_one_pack(Raw x) { return x; }
TWITE_INLINE Raw after_two_packs(Raw x) { return x; }

TWITE_INLINE Shorts widen_to_shorts(const uint8_t* from) {
  return as<Shorts>(_mm_unpacklo_epi8(_mm_loadu_si64(from), Raw{}));
}
TWITE_INLINE Four widen(Raw low, Raw high) {
  return {{as<Ints>(_mm_unpacklo_epi16(low, Raw{})), as<Ints>(_mm_unpackhi_epi16(low, Raw{})),
           as<Ints>(_mm_unpacklo_epi16(high, Raw{})), as<Ints>(_mm_unpackhi_epi16(high, Raw{}))}};
}
TWITE_INLINE Four widen(const uint8_t* from) {
  const Raw x = load<Raw>(from);
  return widen(_mm_unpacklo_epi8(x, Raw{}), _mm_unpackhi_epi8(x, Raw{}));
}
TWITE_INLINE Four widen(const uint16_t* from) {
  return widen(load<Raw>(from), load<Raw>(from + 8));
}

template <int Half>
TWITE_INLINE void store_half(void* to, Bytes x) {
  store(to, as<Raw>(x)[Half]);
}

#else

#if TWITE_INT8_BYTES == 32

using HalfRaw = __m128i;

TWITE_INLINE Raw after_one_pack(Raw x) { return _mm256_permute4x64_epi64(x, 0xD8); }
TWITE_INLINE Raw after_two_packs(Raw x) {
  const Ints order{0, 4, 1, 5, 2, 6, 3, 7};
  return _mm256_permutevar8x32_epi32(x, as<Raw>(order));
}
TWITE_INLINE Ints widen_one(const uint8_t* from) {
  return as<Ints>(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}
template <int Half>
TWITE_INLINE void store_half(void* to, Bytes x) {
  store(to,
        Half == 0 ? _mm256_castsi256_si128(as<Raw>(x)) : _mm256_extracti128_si256(as<Raw>(x), 1));
}

#else

using HalfRaw = __m256i;

TWITE_INLINE Raw after_one_pack(Raw x) {
  const Raw order{0, 2, 4, 6, 1, 3, 5, 7};
  return _mm512_permutexvar_epi64(order, x);
}
TWITE_INLINE Raw after_two_packs(Raw x) {
  const Ints order{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return _mm512_permutexvar_epi32(as<Raw>(order), x);
}
TWITE_INLINE Ints widen_one(const uint8_t* from) {
  return as<Ints>(_mm512_cvtepu8_epi32(load<__m128i>(from)));
}
template <int Half>
TWITE_INLINE void store_half(void* to, Bytes x) {
  store(to,
        Half == 0 ? _mm512_castsi512_si256(as<Raw>(x)) : _mm512_extracti64x4_epi64(as<Raw>(x), 1));
}

#endif

TWITE_INLINE Shorts widen_to_shorts(const uint8_t* from) {
  return as<Shorts>(TWITE_MM(cvtepu8_epi16)(load<HalfRaw>(from)));
}
TWITE_INLINE Ints widen_one(const uint16_t* from) {
  return as<Ints>(TWITE_MM(cvtepu16_epi32)(load<HalfRaw>(from)));
}
template <class Element>
TWITE_INLINE Four widen(const Element* from) {
  return {{widen_one(from), widen_one(from + kLanes), widen_one(from + 2 * kLanes),
           widen_one(from + 3 * kLanes)}};
}

#endif

TWITE_INLINE Shorts narrow(Ints a, Ints b) { return as<Shorts>(after_one_pack(pack(a, b))); }
TWITE_INLINE Bytes narrow(const Four& x) {
  return as<Bytes>(after_two_packs(pack(x.v[0], x.v[1], x.v[2], x.v[3])));
}

}  // namespace twite::cpu::TWITE_INT8_TIER
