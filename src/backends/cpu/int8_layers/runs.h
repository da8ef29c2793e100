// The elementwise kernels. Each takes a vector of bytes at a time, which is four vectors of floats.
#pragma once

#include "backends/cpu/int8_layers/kernels.h"
#include "backends/cpu/int8_vector/common.h"

namespace twite::cpu::TWITE_INT8_TIER {

template <class Element>
TWITE_INLINE const Element* operand(const RunArgs& args, size_t index, size_t at) {
  return static_cast<const Element*>(args.in[index]) + at;
}

// Placed in the low bits of 2^23, an integer is a float already.
TWITE_INLINE Floats lifted(Ints x, int32_t flip) { return as<Floats>(x ^ (0x4B000000 | flip)); }
TWITE_INLINE Floats centered(Ints x, Coding coding) {
  return lifted(x, coding.flip) - (0x1p23F + static_cast<float>(coding.zero));
}

// The bytes of steps(0) to steps(3).
template <class Steps>
TWITE_INLINE Bytes to_bytes(ByteRange range, const Steps& steps) {
  const Four four{{nearest(steps(0)), nearest(steps(1)), nearest(steps(2)), nearest(steps(3))}};
  return lesser(narrow(four), splat<Bytes>(range.span)) + range.least;
}

enum class Pairing : uint8_t { kAdd, kMultiply, kPrelu };

// Here and below, the copy of the arguments is one that no store can be taken to change.
template <Pairing How>
void pair(const RunArgs& given) {
  const RunArgs args = given;
  for (size_t i = 0; i < args.count; i += kBytes) {
    const Four as_stored[] = {widen(operand<uint8_t>(args, 0, i)),
                              widen(operand<uint8_t>(args, 1, i))};
    const auto steps = [&](size_t j) TWITE_INLINE_LAMBDA {
      const Floats a = centered(as_stored[0].v[j], args.a);
      const Floats b = centered(as_stored[1].v[j], args.b) * args.b.scale;
      if constexpr (How == Pairing::kAdd) return a * args.a.scale + b + args.offset;
      if constexpr (How == Pairing::kMultiply) return a * b + args.offset;
      return a * (a < 0 ? b : splat<Floats>(args.a.scale)) + args.offset;
    };
    store(static_cast<uint8_t*>(args.out) + i, to_bytes(args.range, steps));
  }
}

inline void blend(const RunArgs& given) {
  const RunArgs args = given;
  for (size_t i = 0; i < args.count; i += kBytes) {
    const auto steps = [&](size_t j) TWITE_INLINE_LAMBDA {
      return load<Floats>(operand<float>(args, 0, i + j * kLanes)) * args.a.scale +
             load<Floats>(operand<float>(args, 1, i + j * kLanes)) * args.b.scale + args.offset;
    };
    store(static_cast<uint8_t*>(args.out) + i, to_bytes(args.range, steps));
  }
}

inline void blend_pixels(const BlendArgs& given) {
  const BlendArgs args = given;
  for (size_t pixel = 0; pixel < args.pixels; ++pixel) {
    const BlendArgs::Taps taps = args.taps[pixel];
    const float* a = args.in + taps.index[0] * args.channels;
    const float* b = args.in + taps.index[1] * args.channels;
    for (size_t c = 0; c < args.channels; c += kLanes) {
      store(args.out + pixel * args.channels + c,
            load<Floats>(a + c) * taps.weight[0] + load<Floats>(b + c) * taps.weight[1]);
    }
  }
}

inline void flip(const RunArgs& given) {
  const RunArgs args = given;
  for (size_t i = 0; i < args.count; i += kBytes) {
    store(static_cast<uint8_t*>(args.out) + i,
          load<Bytes>(operand<uint8_t>(args, 0, i)) ^ static_cast<uint8_t>(args.a.flip));
  }
}

template <class Element, bool Each>
void quantize(const RunArgs& given) {
  const RunArgs args = given;
  const auto far = splat<Floats>(0x1p17F);
  for (size_t i = 0; i < args.count; i += kBytes) {
    Four four{};
    if constexpr (Each) four = widen(operand<Element>(args, 2, i));
    TWITE_INT8_UNROLL
    for (size_t j = 0; j < 4; ++j) {
      const size_t at = i + j * kLanes;
      const Floats quotient =
          load<Floats>(operand<float>(args, 0, at)) /
          (Each ? load<Floats>(operand<float>(args, 1, at)) : splat<Floats>(args.a.scale));
      const Ints zero = Each ? four.v[j] ^ args.a.flip : splat<Ints>(args.a.zero);
      const Floats low = greater(quotient, -far);
      // A NaN, for which no comparison holds, gives the integer 0.
      four.v[j] = quotient <= low ? nearest(lesser(low, far)) + zero : splat<Ints>(args.a.flip);
    }
    Element* out = static_cast<Element*>(args.out) + i;
    if constexpr (sizeof(Element) == 1) {
      store(out, narrow(four) ^ static_cast<uint8_t>(args.a.flip));
    } else {
      const auto flip = static_cast<int16_t>(args.a.flip ^ 0x8000);
      store(out, narrow(four.v[0] - 0x8000, four.v[1] - 0x8000) ^ flip);
      store(out + 2 * kLanes, narrow(four.v[2] - 0x8000, four.v[3] - 0x8000) ^ flip);
    }
  }
}

template <class Element, bool Each>
void dequantize(const RunArgs& given) {
  const RunArgs args = given;
  for (size_t i = 0; i < args.count; i += kBytes) {
    const Four x = widen(operand<Element>(args, 0, i));
    Four zeros{};
    if constexpr (Each) zeros = widen(operand<Element>(args, 2, i));
    TWITE_INT8_UNROLL
    for (size_t j = 0; j < 4; ++j) {
      const size_t at = i + j * kLanes;
      store(static_cast<float*>(args.out) + at,
            Each ? (lifted(x.v[j], args.a.flip) - lifted(zeros.v[j], args.a.flip)) *
                       load<Floats>(operand<float>(args, 1, at))
                 : centered(x.v[j], args.a) * args.a.scale);
    }
  }
}

}  // namespace twite::cpu::TWITE_INT8_TIER
