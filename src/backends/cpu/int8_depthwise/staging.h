// Stages a rectangle of the input. A form has the type Staged, and stage<N, Signed>(from, to,
// zero_point) for N from 8 up to a vector of those.
#pragma once

#include "backends/cpu/int8_depthwise/kernels.h"
#include "backends/cpu/int8_vector/common.h"

namespace twite::cpu::TWITE_INT8_TIER {

inline constexpr size_t kStrip = 2 * kLanes;

template <class Form, bool Signed>
class Stager {
 public:
  using Staged = typename Form::Staged;

  TWITE_INLINE explicit Stager(const StagingArgs& args) : args_(args) {}

  TWITE_INLINE void run() const {
    const StagedSpan columns = args_.columns;
    const size_t width = (columns.before + columns.inside + columns.after) * args_.out_pixel;
    auto* out = static_cast<Staged*>(args_.out);
    for (size_t i = 0; i < args_.rows.before; ++i, out += args_.out_row) pad(out, width);
    if (args_.multiplier > 1) {
      for_rows<0>(out, columns.inside, args_.channels);
    } else {
      const bool dense = columns.inside > 0 && args_.in_pixel == args_.channels &&
                         args_.out_pixel == args_.channels;
      const size_t pixels = dense ? 1 : columns.inside;
      const size_t count = dense ? columns.inside * args_.channels : args_.channels;
      if (count >= kWidest) {
        for_rows<kWidest>(out, pixels, count);
      } else if (kWidest > 16 && count >= 16) {
        for_rows<16>(out, pixels, count);
      } else if (kWidest > 8 && count >= 8) {
        for_rows<8>(out, pixels, count);
      } else {
        for_rows<1>(out, pixels, count);
      }
    }
    out += args_.rows.inside * args_.out_row;
    for (size_t i = 0; i < args_.rows.after; ++i, out += args_.out_row) pad(out, width);
  }

 private:
  static constexpr size_t kWidest = kBytes / sizeof(Staged);

  TWITE_INLINE Staged staged(int32_t value) const {
    constexpr int32_t kMiddle = Signed ? 0 : 128;
    return static_cast<Staged>(value - (sizeof(Staged) == 1 ? kMiddle : args_.zero_point));
  }
  TWITE_INLINE Staged staged_byte(uint8_t byte) const {
    return staged(Signed ? (byte ^ 128) - 128 : byte);
  }

  template <size_t N>
  TWITE_INLINE static void fill(Staged* to, size_t count, Staged value) {
    typedef Staged Run __attribute__((vector_size(N * sizeof(Staged))));  // NOLINT(*-use-using)
    const Run run = splat<Run>(value);
    for (size_t i = 0; i < count; i += N) {
      store(to + i, run);
      __asm__ volatile("");  // Or the loop becomes a call of memset, for a few bytes.
    }
  }
  TWITE_INLINE void pad(Staged* to, size_t count) const {
    fill<kStrip>(to, count, staged(args_.zero_point));
  }

  // Copies N elements. With 0 it repeats one by the multiplier.
  template <size_t N>
  TWITE_INLINE void copy(const uint8_t* from, Staged* to) const {
    if constexpr (N == 0) {
      fill<8>(to, args_.multiplier, staged_byte(*from));
    } else if constexpr (N == 1) {
      *to = staged_byte(*from);
    } else {
      Form::template stage<N, Signed>(from, to, args_.zero_point);
    }
  }

  template <size_t N>
  TWITE_INLINE void copy_row(const uint8_t* from, Staged* to, size_t pixels, size_t count) const {
    constexpr size_t kStep = N > 0 ? N : 1;
    const size_t last = count - kStep;
    if (last == 0) {
      for (size_t i = 0; i < pixels; ++i)
        copy<N>(from + i * args_.in_pixel, to + i * args_.out_pixel);
      return;
    }
    const size_t times = N > 0 ? 1 : args_.multiplier;
    for (size_t i = 0; i < pixels; ++i, from += args_.in_pixel, to += args_.out_pixel) {
      for (size_t c = 0; c < last; c += kStep) copy<N>(from + c, to + c * times);
      copy<N>(from + last, to + last * times);
    }
  }

  template <size_t N>
  TWITE_INLINE void for_rows(Staged* out, size_t pixels, size_t count) const {
    const size_t before = args_.columns.before * args_.out_pixel;
    const size_t end = before + args_.columns.inside * args_.out_pixel;
    for (size_t row = 0; row < args_.rows.inside; ++row, out += args_.out_row) {
      pad(out, before);
      copy_row<N>(args_.in + row * args_.in_row, out + before, pixels, count);
      pad(out + end, args_.columns.after * args_.out_pixel);
    }
  }

  const StagingArgs args_;  // A copy, which no store can be taken to change.
};

template <class Form>
void stage(const StagingArgs& args) {
  if (args.is_signed) {
    Stager<Form, true>(args).run();
  } else {
    Stager<Form, false>(args).run();
  }
}

}  // namespace twite::cpu::TWITE_INT8_TIER
