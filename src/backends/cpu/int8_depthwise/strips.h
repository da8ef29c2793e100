// The depthwise kernels, over a form of arithmetic. A form has:
//
//   Staged, kGroup, kParts    as DepthwiseForm describes them
//   Term, term(at, taps)      the staged values of one group of taps, ready to multiply
//   pair(first, second)       where the group is 2, a term from any two places
//   Weights, weights(from), add(sums, term, weights)
//   narrow(first, second)     two strips of sums as the halves of a vector of unsigned bytes
//   Staging                   the form that staging.h takes
#pragma once

#include <type_traits>

#include "backends/cpu/int8_depthwise/staging.h"

namespace twite::cpu::TWITE_INT8_TIER {

struct Sums {
  Ints low;
  Ints high;
};

template <class Form>
struct Block {
  static constexpr bool kHasStart = sizeof(typename Form::Staged) == 1;

  const std::byte* bytes;

  TWITE_INLINE Floats scale(size_t half) const { return load<Floats>(bytes + half * kBytes); }
  TWITE_INLINE Floats offset(size_t half) const { return scale(2 + half); }
  TWITE_INLINE Sums start() const {
    if constexpr (kHasStart)
      return {load<Ints>(bytes + 4 * kBytes), load<Ints>(bytes + 5 * kBytes)};
    return {Ints{}, Ints{}};
  }
  TWITE_INLINE typename Form::Weights weights(size_t term) const {
    return Form::weights(bytes + (kHasStart ? 6 : 4) * kBytes +
                         term * sizeof(typename Form::Weights));
  }
};

// A block that has been read into registers.
template <class Form, size_t Terms>
class HeldBlock {
 public:
  TWITE_INLINE explicit HeldBlock(const std::byte* bytes) {
    const Block<Form> block{bytes};
    start_ = block.start();
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < 4; ++i) floats_[i] = block.scale(i);
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < Terms; ++i) weights_[i] = block.weights(i);
  }

  TWITE_INLINE Floats scale(size_t half) const { return floats_[half]; }
  TWITE_INLINE Floats offset(size_t half) const { return floats_[2 + half]; }
  TWITE_INLINE Sums start() const { return start_; }
  TWITE_INLINE typename Form::Weights weights(size_t term) const { return weights_[term]; }

 private:
  Floats floats_[4];
  Sums start_;
  typename Form::Weights weights_[Terms];
};

// Each of these two writes a strip of one row, and maybe of the next.
template <class Form>
struct ToBytes {
  using Element = uint8_t;

  TWITE_INLINE explicit ToBytes(const StripArgs& args)
      : least(splat<Bytes>(args.range.least)), span(splat<Bytes>(args.range.span)) {}

  template <class AnyBlock>
  TWITE_INLINE void put(const AnyBlock& block, Sums first, Sums second, uint8_t* out, size_t row,
                        bool both) const {
    const auto steps = [&](Sums sums) TWITE_INLINE_LAMBDA {
      return Sums{nearest(to_floats(sums.low) * block.scale(0) + block.offset(0)),
                  nearest(to_floats(sums.high) * block.scale(1) + block.offset(1))};
    };
    const Bytes bytes = lesser(Form::narrow(steps(first), steps(second)), span) + least;
    store_half<0>(out, bytes);
    if (both) store_half<1>(out + row, bytes);
  }

  Bytes least;
  Bytes span;
};

template <class Form>
struct ToFloats {
  using Element = float;

  TWITE_INLINE explicit ToFloats(const StripArgs& args) : gain(args.gain) {}

  TWITE_INLINE void put(Block<Form> block, Sums first, Sums second, float* out, size_t row,
                        bool both) const {
    put_row(block, first, out);
    if (both) put_row(block, second, out + row);
  }
  TWITE_INLINE void put_row(Block<Form> block, Sums sums, float* out) const {
    float halves[2][kLanes];
    store(halves[0], to_floats(sums.low) * (block.scale(0) * gain) + block.offset(0));
    store(halves[1], to_floats(sums.high) * (block.scale(1) * gain) + block.offset(1));
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < kStrip / 4; ++i) {
      __builtin_memcpy(out + 4 * i, &halves[i % 2][i / 2 * 4], 4 * sizeof(float));
    }
  }

  float gain;
};

// Calls body(staged input, output, block) for each strip, in the order of the output.
template <class Staged, class Element, class Body>
TWITE_INLINE void for_strips(const StripArgs& args, const Body& body) {
  for (size_t run = 0; run < args.runs; ++run) {
    const std::byte* block = args.blocks;
    for (size_t i = 0; i < args.length; i += kStrip) {
      const size_t at = lesser(i, args.length - kStrip);
      body(static_cast<const Staged*>(args.in) + run * args.in_run + at,
           static_cast<Element*>(args.out) + run * args.out_run + at, block);
      block += args.block_bytes;
      if (block == args.blocks_end) block = args.blocks;
    }
  }
}

template <class Form, class Writer>
void any_window(const StripArgs& args) {
  using Staged = typename Form::Staged;
  using Element = typename Writer::Element;
  constexpr size_t kRows = StripArgs::kSpareRows + 1;
  const Writer writer(args);
  const size_t in_row = args.in_row;
  const size_t out_row = args.out_row;
  for_strips<Staged, Element>(args, [&](const Staged* in, Element* out,
                                        const std::byte* bytes) TWITE_INLINE_LAMBDA {
    const Block<Form> block{bytes};
    for (size_t left = args.rows;; left -= kRows, in += kRows * in_row, out += kRows * out_row) {
      Sums sums[kRows] = {block.start(), block.start(), block.start(), block.start()};
      const auto add_term = [&](size_t term) TWITE_INLINE_LAMBDA {
        const typename Form::Weights weights = block.weights(term);
        const size_t* taps = args.taps + term * Form::kGroup;
        TWITE_INT8_UNROLL
        for (size_t r = 0; r < kRows; ++r) {
          sums[r] = Form::add(sums[r], Form::term(in + r * in_row, taps), weights);
        }
      };
      add_term(0);
      for (size_t term = 1; term < args.terms; ++term) add_term(term);
      writer.put(block, sums[0], sums[1], out, out_row, left > 1);
      if (left > 2) writer.put(block, sums[2], sums[3], out + 2 * out_row, out_row, left > 3);
      if (left <= kRows) break;
    }
  });
}

// Two rows of a strip's input under a 3x3 window. With a stride of 1 they begin two outputs, the
// first and the second, and end the two before. With a stride of 2 there are only second ones.
template <class Form>
class TwoRows {
 public:
  using Staged = typename Form::Staged;
  static constexpr size_t kAcross = Form::kGroup == 1 ? 3 : 1;
  static constexpr size_t kTerms = Form::kGroup == 2 ? 7 : 3 * kAcross;

  // `taps` has the three of a row, and the last again.
  TWITE_INLINE TwoRows(const Staged* upper, const Staged* lower, const size_t* taps) {
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < 2 * kAcross; ++i) {
      terms_[i] = Form::term(i < kAcross ? upper : lower, taps + i % kAcross);
    }
    if constexpr (Form::kGroup == 2) last_column_ = Form::pair(upper + taps[2], lower + taps[2]);
  }

  template <class AnyBlock>
  TWITE_INLINE Sums begin_first(const AnyBlock& block) const {
    return add_column(block, add_row(block, add_row(block, block.start(), 0, 0), 1, 1), 3);
  }
  template <class AnyBlock>
  TWITE_INLINE Sums begin_second(const AnyBlock& block) const {
    return add_column(block, add_row(block, block.start(), 1, 0), 5);
  }
  template <class AnyBlock>
  TWITE_INLINE Sums end_first(const AnyBlock& block, Sums sums) const {
    return add_column(block, add_row(block, sums, 0, 2), 4);
  }
  template <class AnyBlock>
  TWITE_INLINE Sums end_second(const AnyBlock& block, Sums sums) const {
    return add_column(block, add_row(block, add_row(block, sums, 0, 1), 1, 2), 6);
  }

 private:
  template <class AnyBlock>
  TWITE_INLINE Sums add_row(const AnyBlock& block, Sums sums, size_t row, size_t of_window) const {
    TWITE_INT8_UNROLL
    for (size_t i = 0; i < kAcross; ++i) {
      sums = Form::add(sums, terms_[row * kAcross + i], block.weights(of_window * kAcross + i));
    }
    return sums;
  }
  template <class AnyBlock>
  TWITE_INLINE Sums add_column(const AnyBlock& block, Sums sums,
                               [[maybe_unused]] size_t term) const {
    if constexpr (Form::kGroup == 2) return Form::add(sums, last_column_, block.weights(term));
    return sums;
  }

  typename Form::Term terms_[2 * kAcross];
  typename Form::Term last_column_{};
};

template <class Form, int Stride>
void sliding(const StripArgs& args) {
  using Staged = typename Form::Staged;
  using Rows = TwoRows<Form>;
  using AnyBlock = std::conditional_t<kManyRegisters, HeldBlock<Form, Rows::kTerms>, Block<Form>>;
  const ToBytes<Form> writer(args);
  const size_t in_row = args.in_row;
  const size_t out_row = args.out_row;
  const size_t taps[] = {args.taps[0], args.taps[1], args.taps[2], args.taps[2]};
  const size_t middle = args.taps[3];
  for_strips<Staged, uint8_t>(
      args, [&](const Staged* in, uint8_t* out, const std::byte* bytes) TWITE_INLINE_LAMBDA {
        const AnyBlock block{bytes};
        if constexpr (Stride == 1) {
          Rows rows(in, in + in_row, taps);
          for (size_t left = args.rows;; left -= 2, out += 2 * out_row) {
            const Sums first = rows.begin_first(block);
            const Sums second = rows.begin_second(block);
            in += 2 * in_row;
            rows = Rows(in, in + in_row, taps);
            writer.put(block, rows.end_first(block, first), rows.end_second(block, second), out,
                       out_row, left > 1);
            if (left <= 2) break;
          }
        } else {
          Rows rows(in, in, taps);
          const auto next = [&]() TWITE_INLINE_LAMBDA {
            const Sums sums = rows.begin_second(block);
            rows = Rows(in + middle, in + in_row, taps);
            in += in_row;
            return rows.end_second(block, sums);
          };
          for (size_t left = args.rows;; left -= 2, out += 2 * out_row) {
            const Sums upper = next();
            writer.put(block, upper, next(), out, out_row, left > 1);
            if (left <= 2) break;
          }
        }
      });
}

template <class Form>
constexpr DepthwiseForm make_form(const char* tier) {
  DepthwiseForm form{.tier = tier,
                     .strip = kStrip,
                     .group = Form::kGroup,
                     .parts = Form::kParts,
                     .stage = stage<typename Form::Staging>,
                     .any_window = any_window<Form, ToBytes<Form>>};
  if constexpr (Form::kGroup == 1 && !kManyRegisters) {
    // Nine weights and six inputs would spill, and the terms are those of any other window.
    form.sliding[0] = form.sliding[1] = form.any_window;
  } else {
    form.sliding[0] = sliding<Form, 1>;
    form.sliding[1] = sliding<Form, 2>;
  }
  if constexpr (Form::kGroup != 4) form.to_floats = any_window<Form, ToFloats<Form>>;
  return form;
}

}  // namespace twite::cpu::TWITE_INT8_TIER
