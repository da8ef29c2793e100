#include "formats/lowering/margins.h"

#include "graph/make.h"

namespace twite::lowering {

op::Slice whole(Value x) {
  return {Shape(static_cast<size_t>(x.rank())), Dims::filled(x.rank(), 1), x.shape()};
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
