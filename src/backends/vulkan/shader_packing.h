// Packs SPIR-V to under a quarter while the library is compiled, so that a build needs no tool of
// ours on the host. It loses nothing, whatever the instructions are.
//
// Each word becomes a symbol that tends to repeat: a result's distance from the one before, or how
// many results ago an operand was made. Each operand of each opcode keeps its latest symbols, and
// one of those costs one to five bits.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "backends/vulkan/shader.h"

namespace twite::vulkan {

inline constexpr uint32_t kSpirvHeaderWords = 5;
inline constexpr uint32_t kSpirvBoundWord = 3;  // Every id is less than this word.

// Packs or unpacks, by one walk, so that the two cannot disagree. Its arrays are plain ones because
// compilers count each call against their limit on constant evaluation.
template <bool kPacks>
class ShaderCoder {
 public:
  // To pack, `bytes` are zeros, or null for just their count, and `serials` has `ids` zeros.
  using Byte = std::conditional_t<kPacks, uint8_t, const uint8_t>;
  constexpr ShaderCoder(Byte* bytes, uint32_t* serials, uint32_t ids)
      : bytes_(bytes), serials_(serials), ids_(ids) {}

  // Gives the number of bytes.
  constexpr size_t walk(std::conditional_t<kPacks, const uint32_t, uint32_t>* words, size_t count) {
    uint32_t opcode = 0;
    uint32_t result = 0;
    for (size_t at = 0, begin = 0, end = kSpirvHeaderWords; at < count; ++at) {
      uint32_t word = words[at];
      if (at == end) {
        const uint64_t head = symbol(opcode * 37, uint64_t{word & 0xFFFF} << 16 | word >> 16, 16);
        opcode = static_cast<uint32_t>(head >> 16);
        word = static_cast<uint32_t>(head << 16) | opcode;
        begin = at;
        end = at + (word >> 16);
        result = result_position(opcode);
      } else {
        const auto position = static_cast<uint32_t>(at - begin);
        const uint32_t context = opcode * 37 + (position < 6 ? position : 6);
        word = position == result ? define(context, word) : refer(context, word, position > result);
      }
      if constexpr (!kPacks) words[at] = word;
    }
    return (bit_ + 7) / 8;
  }

 private:
  static constexpr uint32_t kContexts = 512;
  static constexpr uint32_t kRanks = 6;
  static constexpr uint32_t kNear = 32;

  // A guess, which costs only room when it is wrong. 0 is for none.
  static constexpr uint32_t result_position(uint32_t opcode) {
    const bool is_type = opcode >= 19 && opcode <= 33;
    if (is_type || opcode == 71 /* Decorate */ || opcode == 248 /* Label */) return 1;
    const bool is_control = opcode >= 224 && opcode != 245 /* Phi */;
    return is_control || opcode == 62 /* Store */ || opcode == 72 /* MemberDecorate */ ? 0 : 2;
  }

  constexpr uint32_t define(uint32_t context, uint32_t id) {
    const uint32_t step = id - last_;
    const auto zigzag = static_cast<uint32_t>(symbol(context, step << 1 ^ (0 - (step >> 31))));
    last_ += zigzag >> 1 ^ (0 - (zigzag & 1));
    recent_[++defined_ % kNear] = last_;
    if (last_ < ids_) serials_[last_] = defined_;
    return last_;
  }

  // Odd symbols are recent results, and then ids just ahead. Even ones are the word itself.
  constexpr uint32_t refer(uint32_t context, uint32_t word, bool is_operand) {
    uint64_t code = uint64_t{word} * 2;
    if (kPacks && is_operand && word < ids_) {
      if (serials_[word] == 0) {
        if (word - last_ < kNear) code = (kNear + word - last_) * 2 + 1;
      } else if (defined_ - serials_[word] < kNear) {
        code = (defined_ - serials_[word]) * 2 + 1;
      }
    }
    code = symbol(context, code);
    const auto half = static_cast<uint32_t>(code / 2);
    if (code % 2 == 0) return half;
    return half < kNear ? recent_[(defined_ - half) % kNear] : last_ + half - kNear;
  }

  // A new symbol with a `split` is two numbers: its bits from there on, and those below.
  constexpr uint64_t symbol(uint32_t context, uint64_t value, int split = 0) {
    uint64_t* latest = latest_[context % kContexts];
    uint32_t rank = 0;
    while (kPacks && rank < kRanks && latest[rank] != value) ++rank;
    // 1 stands for a new one, since that is more common than any rank but the first.
    const uint64_t code = number(rank == kRanks ? 1 : rank + (rank > 0 ? 1 : 0), 0);
    if (code == 0) return latest[0];
    rank = code == 1 ? kRanks - 1 : static_cast<uint32_t>(code) - 1;
    if (code != 1) {
      value = latest[rank];
    } else if (split == 0) {
      value = number(value, 5);
    } else {
      const uint64_t high = number(value >> split, 6);
      value = high << split | number(value % (uint64_t{1} << split), 2);
    }
    for (; rank > 0; --rank) latest[rank] = latest[rank - 1];
    return latest[0] = value;
  }

  // An exponential Golomb code of that order.
  constexpr uint64_t number(uint64_t value, int order) {
    const uint64_t base = uint64_t{1} << order;
    if constexpr (kPacks) {
      const int width = 63 - __builtin_clzll(value + base);
      bit_ += static_cast<size_t>(width - order);
      uint64_t bits = ((value + base - (uint64_t{1} << width)) * 2 + 1) << bit_ % 8;
      for (size_t at = bit_ / 8; bytes_ != nullptr && bits != 0; bits >>= 8) {
        bytes_[at++] |= static_cast<uint8_t>(bits);
      }
      bit_ += static_cast<size_t>(width) + 1;
      return value;
    } else {
      const auto next = [&] {
        return ++bit_, uint64_t{bytes_[(bit_ - 1) / 8]} >> (bit_ - 1) % 8 & 1;
      };
      int width = order;
      while (next() == 0) ++width;
      value = uint64_t{1} << width;
      for (int i = 0; i < width; ++i) value |= next() << i;
      return value - base;
    }
  }

  Byte* bytes_;
  uint32_t* serials_;  // By id: the count of results when it was last one.
  uint32_t ids_;
  size_t bit_ = 0;
  uint32_t last_ = 0;
  uint32_t defined_ = 0;
  uint32_t recent_[kNear]{};              // NOLINT(modernize-avoid-c-arrays)
  uint64_t latest_[kContexts][kRanks]{};  // NOLINT(modernize-avoid-c-arrays)
};

template <uint32_t kIds>
constexpr size_t pack_shader(const uint32_t* words, size_t count, uint8_t* bytes) {
  std::array<uint32_t, kIds> serials{};
  return ShaderCoder<true>(bytes, serials.data(), kIds).walk(words, count);
}

template <uint32_t kIds, size_t kBytes>
constexpr std::array<uint8_t, kBytes> packed_shader(const uint32_t* words, size_t count) {
  std::array<uint8_t, kBytes> bytes{};
  pack_shader<kIds>(words, count, bytes.data());
  return bytes;
}

}  // namespace twite::vulkan
