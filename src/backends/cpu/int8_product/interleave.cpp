#include "backends/cpu/int8_product/interleave.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace twite::cpu::int8_product {
namespace {

constexpr size_t kLine = 16;
using Line = uint8_t __attribute__((vector_size(kLine)));

// Units of `Size` bytes from each in turn, out of their first halves or their second.
template <size_t Size, size_t Half, size_t... I>
[[gnu::always_inline]] inline Line zipped(Line a, Line b, std::index_sequence<I...> /*bytes*/) {
  return __builtin_shufflevector(
      a, b, (Half * kLine / 2 + I / (2 * Size) * Size + I % Size + I / Size % 2 * kLine)...);
}

// Reads `Count` lines, and gives the first units of all, then their second ones, and so on.
template <size_t Count, size_t Size>
[[gnu::always_inline]] inline std::array<Line, Count> transposed(const uint8_t* from, size_t stride,
                                                                 uint8_t flip) {
  constexpr auto kBytes = std::make_index_sequence<kLine>();
  std::array<Line, Count> lines;
#pragma GCC unroll 16
  for (size_t i = 0; i < Count; ++i) {
    std::memcpy(&lines[i], from + i * stride, kLine);
    lines[i] ^= flip;
  }
#pragma GCC unroll 4
  for (size_t joined = 1; joined < Count; joined *= 2) {
    const std::array<Line, Count> before = lines;
#pragma GCC unroll 8
    for (size_t i = 0; i < Count / 2; ++i) {
      lines[2 * i] = zipped<Size, 0>(before[i], before[i + Count / 2], kBytes);
      lines[2 * i + 1] = zipped<Size, 1>(before[i], before[i + Count / 2], kBytes);
    }
  }
  return lines;
}

template <size_t Group>
class Interleaver {
 public:
  explicit Interleaver(const Interleaving& args) : args_(args) {}

  // Vectors take a rectangle of whole groups, and what lies around it goes byte by byte.
  void run() const {
    const size_t begin = std::min((args_.first + Group - 1) / Group * Group, args_.end);
    size_t end = begin;
    size_t columns = 0;
    if (args_.column_stride == 1) {
      end += (args_.end - begin) / Group * Group;
      columns = args_.columns / kLine * kLine;
      by_rows(begin, end, columns);
    } else if (args_.depth_stride == 1) {
      end += (args_.end - begin) / kLine * kLine;
      columns = args_.columns / kGroups * kGroups;
      by_columns(begin, end, columns);
    }
    by_bytes(args_.first, begin, 0);
    if (columns < args_.columns) by_bytes(begin, end, columns);
    by_bytes(end, args_.end, 0);
  }

 private:
  static constexpr size_t kGroups = kLine / Group;

  const uint8_t* from(size_t k, size_t column) const {
    return args_.from + (k - args_.first) * args_.depth_stride + column * args_.column_stride;
  }
  int8_t* to(size_t k, size_t column) const {
    return args_.panel + (k / Group * args_.width + column) * Group + k % Group;
  }

  void by_rows(size_t begin, size_t end, size_t columns) const {
    for (size_t k = begin; k < end; k += Group) {
      for (size_t c = 0; c < columns; c += kLine) {
        const auto lines = transposed<Group, 1>(from(k, c), args_.depth_stride, args_.flip);
        std::memcpy(to(k, c), lines.data(), sizeof lines);
      }
    }
  }

  void by_columns(size_t begin, size_t end, size_t columns) const {
    for (size_t k = begin; k < end; k += kLine) {
      for (size_t c = 0; c < columns; c += kGroups) {
        const auto lines = transposed<kGroups, Group>(from(k, c), args_.column_stride, args_.flip);
        int8_t* const first = to(k, c);
#pragma GCC unroll 16
        for (size_t i = 0; i < kGroups; ++i) {
          std::memcpy(first + i * Group * args_.width, &lines[i], kLine);
        }
      }
    }
  }

  void by_bytes(size_t begin, size_t end, size_t first_column) const {
    for (size_t k = begin; k < end; ++k) {
      const uint8_t* const source = from(k, 0);
      int8_t* const target = to(k, 0);
      for (size_t c = first_column; c < args_.columns; ++c) {
        target[c * Group] = static_cast<int8_t>(source[c * args_.column_stride] ^ args_.flip);
      }
    }
  }

  const Interleaving args_;  // A copy, which no store can be taken to change.
};

}  // namespace

void interleave(const Interleaving& args) {
  switch (args.group) {
    case 1:
      return Interleaver<1>(args).run();
    case 2:
      return Interleaver<2>(args).run();
    case 4:
      return Interleaver<4>(args).run();
    default:
      return Interleaver<8>(args).run();
  }
}

}  // namespace twite::cpu::int8_product
