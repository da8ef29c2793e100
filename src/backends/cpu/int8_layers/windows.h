// The kernels that fold a window of bytes, a vector of channels at a time.
#pragma once

#include "backends/cpu/int8_layers/runs.h"

namespace twite::cpu::TWITE_INT8_TIER {

class Largest {
 public:
  static constexpr size_t kMostAtOnce = SIZE_MAX;

  TWITE_INLINE explicit Largest(const WindowArgs& args)
      : flip_(splat<Bytes>(static_cast<uint8_t>(args.coding.flip))) {}

  TWITE_INLINE void take(const uint8_t* tap) { most_ = greater(load<Bytes>(tap) ^ flip_, most_); }
  TWITE_INLINE void settle() {}
  TWITE_INLINE Bytes result(const WindowArgs& /*args*/) const { return most_ ^ flip_; }

 private:
  Bytes flip_;
  Bytes most_{};
};

// Adds in 16 bits, and settles those sums before they could overflow.
class Total {
 public:
  static constexpr size_t kMostAtOnce = 256;

  TWITE_INLINE explicit Total(const WindowArgs& args)
      : flip_(splat<Words>(static_cast<uint16_t>(args.coding.flip))) {
    const auto start =
        splat<Ints>(-args.coding.zero * static_cast<int32_t>(args.rows * args.columns));
    sums_ = {{start, start, start, start}};
  }

  TWITE_INLINE void take(const uint8_t* tap) {
    low_ += as<Words>(widen_to_shorts(tap)) ^ flip_;
    high_ += as<Words>(widen_to_shorts(tap + kBytes / 2)) ^ flip_;
  }
  // What two others have taken, and not settled.
  TWITE_INLINE void take(const Total& a, const Total& b) {
    low_ += a.low_ + b.low_;
    high_ += a.high_ + b.high_;
  }
  TWITE_INLINE void settle() {
    uint16_t words[kBytes];
    store(words, low_);
    store(words + kBytes / 2, high_);
    const Four recent = widen(words);
    TWITE_INT8_UNROLL
    for (size_t j = 0; j < 4; ++j) sums_.v[j] += recent.v[j];
    low_ = high_ = Words{};
  }
  TWITE_INLINE Bytes result(const WindowArgs& args) const {
    return to_bytes(args.range, [&](size_t j) TWITE_INLINE_LAMBDA {
      const Floats steps = to_floats(sums_.v[j]) * args.coding.scale + args.offset;
      return lesser(greater(steps, splat<Floats>(-1.0F)), splat<Floats>(256.0F));
    });
  }

 private:
  Words flip_;
  Words low_{};
  Words high_{};
  Four sums_;
};

// `at` gives the address from which a tap's vector may be read.
template <class Fold, class At>
TWITE_INLINE Bytes fold_window(const WindowArgs& args, const uint8_t* in, const At& at) {
  Fold fold(args);
  size_t room = Fold::kMostAtOnce;
  for (size_t row = 0; row < args.rows; ++row) {
    const uint8_t* taps = in + row * args.row_step;
    if (Fold::kMostAtOnce == SIZE_MAX || args.columns <= room) {
      for (size_t i = 0; i < args.columns; ++i) fold.take(at(taps + i * args.column_step));
      room -= args.columns;
      continue;
    }
    for (size_t i = 0; i < args.columns; ++i, --room) {
      if (room == 0) {
        fold.settle();
        room = Fold::kMostAtOnce;
      }
      fold.take(at(taps + i * args.column_step));
    }
  }
  fold.settle();
  return fold.result(args);
}

// For a vector that would pass the end of the input or of the output.
template <class Fold>
[[gnu::noinline]] void fold_carefully(const WindowArgs& args, const uint8_t* in, uint8_t* out,
                                      size_t count) {
  uint8_t room[kBytes] = {};
  const auto at = [&](const uint8_t* tap) TWITE_INLINE_LAMBDA -> const uint8_t* {
    if (static_cast<size_t>(args.in_end - tap) >= kBytes) return tap;
    __builtin_memcpy(room, tap, count);
    return room;
  };
  store(room, fold_window<Fold>(args, in, at));
  __builtin_memcpy(out, room, count);
}

template <class Fold>
void fold_windows(const WindowArgs& given) {
  const WindowArgs args = given;
  const size_t reach =
      (args.rows - 1) * args.row_step + (args.columns - 1) * args.column_step + kBytes;
  for (size_t pixel = 0; pixel < args.pixels; ++pixel) {
    for (size_t c = 0; c < args.channels; c += kBytes) {
      const uint8_t* in = args.in + pixel * args.pixel_step + c;
      uint8_t* out = args.out + pixel * args.channels + c;
      if (static_cast<size_t>(args.in_end - in) < reach ||
          static_cast<size_t>(args.out_end - out) < kBytes) [[unlikely]] {
        fold_carefully<Fold>(given, in, out, lesser(args.channels - c, kBytes));
      } else {
        store(out, fold_window<Fold>(args, in,
                                     [](const uint8_t* tap) TWITE_INLINE_LAMBDA { return tap; }));
      }
    }
  }
}

// Windows of three columns at stride 1 share those, so each column is added up once.
inline void sum_windows(const WindowArgs& given) {
  const WindowArgs args = given;
  if (args.columns != 3 || args.pixel_step != args.column_step || args.channels < kBytes ||
      args.rows > Total::kMostAtOnce / 3) {
    fold_windows<Total>(given);
    return;
  }
  for (size_t next = 0; next < args.channels; next += kBytes) {
    const size_t c = lesser(next, args.channels - kBytes);
    const auto column = [&](size_t index) TWITE_INLINE_LAMBDA {
      Total total(args);
      const uint8_t* const top = args.in + index * args.column_step + c;
      for (size_t row = 0; row < args.rows; ++row) total.take(top + row * args.row_step);
      return total;
    };
    Total left = column(0);
    Total middle = column(1);
    for (size_t pixel = 0; pixel < args.pixels; ++pixel) {
      const Total right = column(pixel + 2);
      Total all = right;
      all.take(left, middle);
      all.settle();
      store(args.out + pixel * args.channels + c, all.result(args));
      left = middle;
      middle = right;
    }
  }
}

}  // namespace twite::cpu::TWITE_INT8_TIER
