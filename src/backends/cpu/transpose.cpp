#include "backends/cpu/transpose.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/cpu/short_copy.h"

namespace twite::cpu {
namespace {

// SSE2 and NEON both have these, so the compiler's own vectors serve every tier.
using Words = uint32_t __attribute__((vector_size(16)));

Words load_words(const std::byte* from) {
  Words words;
  std::memcpy(&words, from, sizeof words);
  return words;
}

void store_words(std::byte* to, Words words) { std::memcpy(to, &words, sizeof words); }

void transpose_4x4(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) {
  const Words a = load_words(from);
  const Words b = load_words(from + from_stride);
  const Words c = load_words(from + 2 * from_stride);
  const Words d = load_words(from + 3 * from_stride);
  const Words ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Words ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Words cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Words cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  store_words(to, __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5));
  store_words(to + to_stride, __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7));
  store_words(to + 2 * to_stride, __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5));
  store_words(to + 3 * to_stride, __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7));
}

// Interleaves planes, as a photo's three on their way in, or two halves in a channel shuffle.
template <int Planes>
int64_t interleave(const std::byte* from, int64_t from_stride, std::byte* to, int64_t count) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4, from += 16, to += ptrdiff_t{16} * Planes) {
    const Words a = load_words(from);
    const Words b = load_words(from + from_stride);
    const Words low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    const Words high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    if constexpr (Planes == 2) {
      store_words(to, low);
      store_words(to + 16, high);
    } else {
      const Words c = load_words(from + 2 * from_stride);
      const Words first = __builtin_shufflevector(c, low, 0, 0, 6, 6);
      const Words second = __builtin_shufflevector(low, c, 3, 3, 5, 5);
      const Words third = __builtin_shufflevector(c, high, 2, 3, 6, 7);
      store_words(to, __builtin_shufflevector(low, first, 0, 1, 4, 6));
      store_words(to + 16, __builtin_shufflevector(second, high, 0, 2, 4, 5));
      store_words(to + 32, __builtin_shufflevector(third, third, 0, 2, 3, 1));
    }
  }
  return i;
}

using Bytes = uint8_t __attribute__((vector_size(16)));
using Rows = uint64_t __attribute__((vector_size(16)));

Bytes zip_low_bytes(Bytes a, Bytes b) {
  return __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}
Bytes zip_high_bytes(Bytes a, Bytes b) {
  return __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15,
                                 31);
}

void store_halves(std::byte* to, int64_t stride, Rows rows) {
  const uint64_t halves[] = {rows[0], rows[1]};
  std::memcpy(to, &halves[0], sizeof(uint64_t));
  std::memcpy(to + stride, &halves[1], sizeof(uint64_t));
}

// Interleaves a quantized photo's three planes, and gives how many pixels it has done. Each store
// has two pixels, and two bytes too many, which the next overwrites.
int64_t interleave_bytes(const std::byte* from, int64_t from_stride, std::byte* to, int64_t count) {
  int64_t i = 0;
  for (; i + 16 < count; i += 16) {
    const auto plane = [&](int k) {
      return std::bit_cast<Bytes>(load_words(from + k * from_stride + i));
    };
    const auto put = [&](Bytes four) {
      const auto padded = std::bit_cast<Rows>(four);
      store_halves(to, 6, (padded & 0xFFFFFF) | (padded >> 32 << 24));
      to += 12;
    };
    const auto put_eight = [&](Bytes ends, Bytes middles) {
      put(zip_low_bytes(ends, middles));
      put(zip_high_bytes(ends, middles));
    };
    const Bytes planes[] = {plane(0), plane(1), plane(2)};
    put_eight(zip_low_bytes(planes[0], planes[2]), zip_low_bytes(planes[1], Bytes{}));
    put_eight(zip_high_bytes(planes[0], planes[2]), zip_high_bytes(planes[1], Bytes{}));
  }
  return i;
}

// Three rounds of interleaving turn eight rows of eight bytes into their columns.
void transpose_8x8_bytes(const std::byte* from, int64_t from_stride, std::byte* to,
                         int64_t to_stride) {
  const auto low = [](Bytes a, Bytes b) { return zip_low_bytes(a, b); };
  const auto high = [](Bytes a, Bytes b) { return zip_high_bytes(a, b); };
  const auto row = [&](int64_t index) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, from + index * from_stride, sizeof bytes);
    return std::bit_cast<Bytes>(Rows{bytes, 0});
  };
  const auto put = [&](int64_t index, Bytes two) {
    store_halves(to + index * to_stride, to_stride, std::bit_cast<Rows>(two));
  };
  const Bytes a = low(row(0), row(4));
  const Bytes b = low(row(1), row(5));
  const Bytes c = low(row(2), row(6));
  const Bytes d = low(row(3), row(7));
  put(0, low(low(a, c), low(b, d)));
  put(2, high(low(a, c), low(b, d)));
  put(4, low(high(a, c), high(b, d)));
  put(6, high(high(a, c), high(b, d)));
}

}  // namespace

void transpose_bytes(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  if (rows == 3 && to_stride == 3) {
    const int64_t done = interleave_bytes(from, from_stride, to, columns);
    from += done;
    to += 3 * done;
    columns -= done;
  }
  if (rows < 8 || columns < 8) {
    // Along the longer side.
    for (int64_t r = 0; r < rows && rows < columns; ++r) {
      copy_units<1>(from + r * from_stride, 1, to + r, to_stride, columns);
    }
    for (int64_t c = 0; c < columns && rows >= columns; ++c) {
      copy_units<1>(from + c, from_stride, to + c * to_stride, 1, rows);
    }
    return;
  }
  // The last square along each side overlaps the one before.
  for (int64_t j = 0; j < columns; j += 8) {
    const int64_t c = std::min(j, columns - 8);
    for (int64_t i = 0; i < rows; i += 8) {
      const int64_t r = std::min(i, rows - 8);
      transpose_8x8_bytes(from + r * from_stride + c, from_stride, to + c * to_stride + r,
                          to_stride);
    }
  }
}

void transpose_words(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                     int64_t rows, int64_t columns) {
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(target);
  const int64_t from_stride = source_stride * 4;
  const int64_t to_stride = target_stride * 4;
  int64_t done_rows = rows - rows % 4;
  int64_t done_columns = columns - columns % 4;
  if (rows == target_stride && (rows == 2 || rows == 3)) {
    done_rows = rows;
    done_columns = (rows == 2 ? interleave<2> : interleave<3>)(from, from_stride, to, columns);
  } else {
    for (int64_t c = 0; c < done_columns; c += 4) {
      for (int64_t r = 0; r < done_rows; r += 4) {
        transpose_4x4(from + r * from_stride + c * 4, from_stride, to + c * to_stride + r * 4,
                      to_stride);
      }
    }
  }
  for (int64_t c = done_columns; c < columns; ++c) {
    copy_units<4>(from + c * 4, from_stride, to + c * to_stride, 4, done_rows);
  }
  for (int64_t r = done_rows; r < rows; ++r) {
    copy_units<4>(from + r * from_stride, 4, to + r * 4, to_stride, columns);
  }
}

}  // namespace twite::cpu
