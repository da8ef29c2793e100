// The host's half of elements.glsl: starting a dispatch, and describing shapes to it.
#pragma once

#include "backends/vulkan/lowering.h"

namespace twite::vulkan {

// Some drivers end an invocation's loops after 65,535 turns, and all dislike long ones.
inline constexpr int64_t kMaxTurns = 16384;
inline constexpr int64_t kMaxBoxes = 49152;  // Each may be compared with all others, in one loop.

// Binds the result and then the operands, and sets kHalves and kWide.
Dispatch launch(const Shader& shader, std::initializer_list<Slot> slots, bool wide = false);

// Emits it with an invocation for each of `count`, which makes `steps` loads.
void emit(Recorder& recorder, Dispatch& dispatch, int64_t count, int64_t steps = 4);

// For NUMBER: the bits of an integer or of a float's fraction, 0x100 for a float, 0x200 for a sign.
uint32_t number(DType dtype);

// The bits of the least or the most that an element of this type is on the device.
uint32_t limit_bits(DType dtype, bool most);

// Memory for 32-bit elements of any kind.
inline Slot words(Recorder& recorder, int64_t count) {
  return recorder.scratch(DType::kI32, count);
}

// A shape as [outer, size, inner], where the middle is the axes from `first` to before `last`.
struct Lines {
  Lines(const Dims& shape, int first, int last);
  Lines(const Dims& shape, int axis) : Lines(shape, axis, axis + 1) {}

  // Counts `inner` in fours, if it can.
  bool widen();

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// The way through a tensor that visits its elements in some other's order. See walk.glsl.
class Walk {
 public:
  // Adds the next axis outwards. It joins the one before, if it can and neither is `apart`.
  void add(int64_t size, int64_t stride, bool apart = false);
  // All axes, in the usual order.
  void add(const Dims& sizes, const Dims& strides);

  int rank() const { return sizes_.size(); }
  int64_t count() const { return element_count(sizes_); }
  int64_t step() const { return strides_.empty() ? 0 : strides_[0]; }

  // Whether every four positions are neighbours that begin at a multiple of four.
  bool is_in_fours() const;
  // Takes four positions for one, if the innermost axis allows it. With `padded`, the last may be
  // fewer than four.
  bool widen(bool padded);

  // Sets kRank, and pushes WALK.
  void describe(Dispatch& dispatch) const;

 private:
  Dims sizes_;  // The innermost comes first.
  Dims strides_;
  bool closed_ = false;
};

// How operands broadcast to a result, over as few axes as can be. See broadcast.glsl.
struct Broadcasting {
  Broadcasting(std::span<const Operand> operands, const Dims& shape, bool may_widen);

  // Sets kRank, and pushes BROADCASTING.
  void describe(Dispatch& dispatch) const;

  Dims sizes;  // The innermost comes first, and counts fours if `wide`.
  std::array<uint32_t, op::Chain::kMaxOperands> masks{};
  bool wide = false;
};

// y[i] = x[first + walk(i)], for all of the walk.
void copy(Recorder& recorder, const Slot& y, const Slot& x, Walk walk, int64_t first = 0);

// With `in_bytes`, x has four elements to a word.
void gather(Recorder& recorder, const Slot& y, const Operand& x, const Operand& indices,
            const op::Gather& op, bool in_bytes = false);

// Fills `y` with zeros.
void clear(Recorder& recorder, const Slot& y);

// y = the chain of the operands, which are floats.
void evaluate(Recorder& recorder, std::span<const op::Chain::Link> links,
              std::span<const Operand> operands, const Operand& y);

// Rounds the node's result to its type, if that is a float of 16 bits.
void round_result(Recorder& recorder);

// y = x reduced over the axes.
void reduce(Recorder& recorder, Reduction reduction, const Operand& x, const Dims& axes,
            const Slot& y);

}  // namespace twite::vulkan
