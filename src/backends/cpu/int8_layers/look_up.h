// A table of 256 bytes, looked up with the tier's shuffles where it has them.
#pragma once

#include "backends/cpu/int8_layers/runs.h"

namespace twite::cpu::TWITE_INT8_TIER {

#if TWITE_INT8_BYTES == 64

// A shuffle looks in sixteen entries, and each of the four high bits then chooses between two.
class ByteTable {
 public:
  TWITE_INLINE explicit ByteTable(const uint8_t* table) {
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < 16; ++i)
      rows_[i] = _mm512_broadcast_i32x4(load<__m128i>(table + 16 * i));
  }

  TWITE_INLINE void look_up(const uint8_t* from, uint8_t* to) const {
    const auto x = load<Bytes>(from);
    const Raw low = as<Raw>(x & 15);
    const auto has = [&](int bit) TWITE_INLINE_LAMBDA {
      return _mm512_test_epi8_mask(as<Raw>(x), _mm512_set1_epi8(static_cast<char>(bit)));
    };
    const auto of_32 = [&](size_t i) TWITE_INLINE_LAMBDA {
      return _mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(rows_[i], low), has(16), rows_[i + 1],
                                      low);
    };
    const auto of_128 = [&](size_t i) TWITE_INLINE_LAMBDA {
      return _mm512_mask_blend_epi8(has(64),
                                    _mm512_mask_blend_epi8(has(32), of_32(i), of_32(i + 2)),
                                    _mm512_mask_blend_epi8(has(32), of_32(i + 4), of_32(i + 6)));
    };
    store(to, _mm512_mask_blend_epi8(has(128), of_128(0), of_128(8)));
  }

 private:
  Raw rows_[16];
};

#elif TWITE_INT8_BYTES == 32

// A shuffle looks in sixteen entries, and gives 0 for a negative index. Each half of the table is
// held as the differences of its rows, of which those up to an element's own row add up to its
// entry.
class ByteTable {
 public:
  TWITE_INLINE explicit ByteTable(const uint8_t* table) {
    const auto row = [&](size_t i) TWITE_INLINE_LAMBDA {
      return _mm256_broadcastsi128_si256(load<__m128i>(table + 16 * i));
    };
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < 16; ++i) rows_[i] = i % 8 == 0 ? row(i) : row(i) ^ row(i - 1);
  }

  TWITE_INLINE void look_up(const uint8_t* from, uint8_t* to) const {
    const auto x = load<Bytes>(from);
    Bytes index = x & 127;
    Raw halves[2] = {};
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < 8; ++i, index -= 16) {
      __asm__("" : "+x"(index));  // Or each step gets a constant of its own.
      halves[0] ^= _mm256_shuffle_epi8(rows_[i], as<Raw>(index));
      halves[1] ^= _mm256_shuffle_epi8(rows_[8 + i], as<Raw>(index));
    }
    store(to, _mm256_blendv_epi8(halves[0], halves[1], as<Raw>(x)));
  }

 private:
  Raw rows_[16];
};

#elif defined(__aarch64__)

class ByteTable {
 public:
  TWITE_INLINE explicit ByteTable(const uint8_t* table)
      : quarters_{vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
                  vld1q_u8_x4(table + 192)} {}

  TWITE_INLINE void look_up(const uint8_t* from, uint8_t* to) const {
    const auto quarter = [&](size_t i) TWITE_INLINE_LAMBDA {
      const Bytes index = load<Bytes>(from) ^ static_cast<uint8_t>(64 * i);
      return as<Bytes>(vqtbl4q_u8(quarters_[i], as<uint8x16_t>(index)));
    };
    store(to, quarter(0) | quarter(1) | quarter(2) | quarter(3));
  }

 private:
  uint8x16x4_t quarters_[4];
};

#else

class ByteTable {
 public:
  TWITE_INLINE explicit ByteTable(const uint8_t* table) : table_(table) {}

  TWITE_INLINE void look_up(const uint8_t* from, uint8_t* to) const {
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < kBytes; ++i) to[i] = table_[from[i]];
  }

 private:
  const uint8_t* table_;
};

#endif

inline void look_up(const RunArgs& given) {
  const RunArgs args = given;
  const ByteTable table(args.table);
  for (size_t i = 0; i < args.count; i += kBytes) {
    table.look_up(operand<uint8_t>(args, 0, i), static_cast<uint8_t*>(args.out) + i);
  }
}

inline void look_up_rows(const RunArgs& given, size_t rows, size_t pitch) {
  constexpr size_t kRowsAhead = 4;  // A processor does not foresee the gaps.
  const RunArgs args = given;
  const ByteTable table(args.table);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < args.count; i += kBytes) {
      const size_t at = lesser(i, args.count - kBytes);
      uint8_t* const out = static_cast<uint8_t*>(args.out) + row * pitch + at;
      __builtin_prefetch(as<const char*>(as<uintptr_t>(out) + kRowsAhead * pitch), 1);
      table.look_up(operand<uint8_t>(args, 0, row * args.count + at), out);
    }
  }
}

}  // namespace twite::cpu::TWITE_INT8_TIER
