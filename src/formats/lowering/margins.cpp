#include "formats/lowering/margins.h"

#include <algorithm>

#include "formats/lowering/expect.h"
#include "graph/make.h"

namespace twite::lowering {
namespace {

// Beyond any axis, and small enough to add a size to.
constexpr int64_t kEndless = int64_t{1} << 60;
// Exporters write "to the end" as a large number of their own choice, from ten million up.
constexpr int64_t kFar = int64_t{1} << 23;

// Where `index` points, counted from the start of an axis, and maybe outside it.
Size position(Builder& builder, const Size& index, const Size& size) {
  if (const auto number = index.constant()) {
    if (*number > -kFar && *number < kFar) return *number < 0 ? size + *number : index;
    const int64_t distance = std::abs(std::clamp(*number, -kEndless, kEndless));
    if (size.is_constant()) return *number < 0 ? size - distance : distance;
    builder.require_at_most(size, distance, "an axis is too long to slice");
    return *number < 0 ? -1 : size;
  }
  if (const auto negative = prove_at_most(index, -1)) return *negative ? size + index : index;
  return index + size * min(max(-index, 0), 1);
}

}  // namespace

op::Slice whole(Value x) {
  return {Shape(static_cast<size_t>(x.rank())), Dims::filled(x.rank(), 1), x.shape()};
}

void narrow(Builder& builder, op::Slice& slice, int64_t axis, const Size& start, const Size& end,
            int64_t step) {
  expect(step != 0, "a step is 0");
  const Size size = slice.shape[axis];
  if (step < -kMaxSymbolValue || step > kMaxSymbolValue) {
    builder.require_at_most(size, kMaxSymbolValue, "an axis is too long for its step");
    step = std::clamp(step, -kMaxSymbolValue, kMaxSymbolValue);
  }
  const Size from = max(position(builder, start, size), 0);
  const Size to = position(builder, end, size);
  const Size first = step > 0 ? from : min(from, size - 1);
  const Size distance = step > 0 ? min(to, size) - first : first - max(to, -1);
  slice.shape[axis] = ceil_div(max(distance, 0), std::abs(step));
  slice.start[axis] = slice.shape[axis] == 0 ? 0 : first;
  slice.step[axis] = step;
}

Value cut(Value x, const Margins& margins) {
  op::Slice slice = whole(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    slice.start[axis] = max(-margins.begin[axis], 0);
    slice.shape[axis] = x.size(axis) - slice.start[axis] - max(-margins.end[axis], 0);
  }
  return x.builder().add(std::move(slice), {x});
}

Value grow(Value x, const Margins& margins, op::Pad::Mode mode, Value filler) {
  op::Pad pad{mode};
  for (const Size& margin : margins.begin) pad.begin.push_back(max(margin, 0));
  for (const Size& margin : margins.end) pad.end.push_back(max(margin, 0));
  return filler ? x.builder().add(std::move(pad), {x, filler})
                : x.builder().add(std::move(pad), {x});
}

Value padded(Value x, const Margins& margins, op::Pad::Mode mode, Value filler) {
  // A cut may reach into the constants at the other end. The other modes repeat what is left.
  if (mode == op::Pad::Mode::kConstant) return cut(grow(x, margins, mode, filler), margins);
  return grow(cut(x, margins), margins, mode, {});
}

}  // namespace twite::lowering
