// Operators that move the ends of axes: slices and pads. They move what is stored, integers too.
#include "formats/lowering/margins.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// ---- Slices

// Entry `place` of the vector that is input `index`.
Value entry_of(const Call& call, size_t index, int64_t place) {
  return make::squeeze(make::slice(call.indices(index), 0, place, 1), {0});
}

// An entry as a size. Only one that is asked for is measured, which ends a stage of the run.
Size size_entry(const Call& call, size_t index, int64_t place, const char* what) {
  if (!call.is_data(index)) return call.sizes(index, what).at(static_cast<size_t>(place));
  const Value entry = entry_of(call, index, place);
  return call.builder().measure(entry, {-kMaxSymbolValue - 1, kMaxSymbolValue})[0];
}

int64_t entry_count(const Call& call, size_t index) {
  return call.builder().constant_size(call.raw(index, 1, 1).size(0), "the number of axes to slice");
}

// A size of -1 goes to the end.
Results slice(const Call& call) {
  Builder& builder = call.builder();
  Value x = call.raw(0);
  const Shape sizes = call.sizes(2, "the sizes");
  expect(std::ssize(sizes) == x.rank() && entry_count(call, 1) == x.rank(),
         "its starts and sizes do not fit ", x.type());
  op::Slice part = whole(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size& size = sizes[axis];
    if (size == x.size(axis)) continue;
    if (call.is_data(1) && prove_at_most(0, size) == true) {
      // As in a loop: only the start changes, so the result's shape stays known.
      const Value start = make::cast(entry_of(call, 1, axis), DType::kI64);
      x = builder.add(op::Gather{axis, false, false}, {x, make::iota(builder, size) + start});
      part.shape[axis] = size;
      continue;
    }
    part.start[axis] = size_entry(call, 1, axis, "the starts");
    const Size is_open = min(max(-size, 0), 1);
    part.shape[axis] = size + is_open * (x.size(axis) - part.start[axis] + 1);
  }
  return {builder.add(std::move(part), {x})};
}

// NumPy's x[...]. Each entry of the lists has a bit in each of the masks.
Results strided_slice(const Call& call) {
  enum Mask : uint8_t { kFromStart, kToEnd, kEllipsis, kNewAxis, kShrink };
  Builder& builder = call.builder();
  Value x = call.raw(0);
  const Ints steps = call.known_ints(3, "the strides");
  const int64_t count = std::ssize(steps);
  expect(count < 32 && entry_count(call, 1) == count && entry_count(call, 2) == count,
         "its starts, ends and strides differ in number");
  const auto has = [&](Mask mask, int64_t entry) { return (call.integer(mask) >> entry & 1) != 0; };
  int spare_axes = x.rank();
  for (int64_t i = 0; i < count; ++i) spare_axes -= has(kEllipsis, i) || has(kNewAxis, i) ? 0 : 1;
  expect(spare_axes >= 0, "it slices more axes than ", x.type(), " has");

  op::Slice part = whole(x);
  Shape result;
  int axis = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t step = steps[static_cast<size_t>(i)];
    if (has(kEllipsis, i)) {
      for (; spare_axes > 0; --spare_axes) result.push_back(x.size(axis++));
    } else if (has(kNewAxis, i)) {
      result.emplace_back(1);
    } else if (has(kShrink, i) && call.is_data(1) && !has(kFromStart, i)) {
      x = make::gather(x, make::unsqueeze(entry_of(call, 1, i), {0}), axis);
      part.shape[axis++] = 1;
    } else if (has(kShrink, i)) {
      const Size index = has(kFromStart, i) ? 0 : size_entry(call, 1, i, "the starts");
      part.start[axis] = index + x.size(axis) * min(max(-index, 0), 1);
      part.shape[axis++] = 1;
    } else {
      const Size size = x.size(axis);
      const Size first = step > 0 ? Size(0) : Size(-1);
      const Size start = has(kFromStart, i) ? first : size_entry(call, 1, i, "the starts");
      Size end = step > 0 ? size : -size - 1;
      if (!has(kToEnd, i)) end = size_entry(call, 2, i, "the ends");
      // With `offset`, an end counts from the start.
      if (!has(kToEnd, i) && call.flag(5)) end = end + start + size * min(max(-start, 0), 1);
      narrow(builder, part, axis, start, end, step);
      result.push_back(part.shape[axis++]);
    }
  }
  while (axis < x.rank()) result.push_back(x.size(axis++));
  return {make::reshape(builder.add(std::move(part), {x}), result)};
}

// ---- Pads

Margins margins_of(const Call& call) {
  const Value x = call.raw(0);
  const Shape ends = call.sizes(1, "the paddings");
  expect(std::ssize(ends) == int64_t{2} * x.rank(), "it has ", ends.size(), " paddings for ",
         x.type());
  Margins margins(x.rank());
  for (size_t i = 0; i < ends.size(); ++i) {
    call.builder().require_at_most(0, ends[i], "a padding is negative");
    (i % 2 == 0 ? margins.begin : margins.end)[i / 2] = ends[i];
  }
  return margins;
}

Results pad(const Call& call) {
  const Value filler = call.has_input(2) ? make::reshape(call.raw(2), {}) : stored_zero(call);
  return {grow(call.raw(0), margins_of(call), op::Pad::Mode::kConstant, filler)};
}

// Mode 0 is REFLECT, and mode 1 is SYMMETRIC, which repeats the edge.
Results mirror_pad(const Call& call) {
  Value x = call.raw(0);
  const Margins margins = margins_of(call);
  if (call.choice(0) == 0) return {grow(x, margins, op::Pad::Mode::kReflect, {})};
  expect(call.choice(0) == 1, "its mode is ", call.choice(0));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size& before = margins.begin[axis];
    const Size& after = margins.end[axis];
    if (before == 0 && after == 0) continue;
    x = make::concat(std::array{make::slice(x, axis, before - 1, before, -1), x,
                                make::slice(x, axis, x.size(axis) - 1, after, -1)},
                     axis);
  }
  return {x};
}

constexpr Operator kBorderOperators[] = {
    {"MIRROR_PAD", mirror_pad, 2, 77, 1},
    {"PAD", pad, 3, 0, 0, Complex::kByParts},
    {"PADV2", pad, 3},
    {"SLICE", slice, 3, 0, 0, Complex::kByParts},
    {"STRIDED_SLICE", strided_slice, 4, 32, 6, Complex::kByParts},
};

}  // namespace

std::span<const Operator> border_operators() { return kBorderOperators; }

}  // namespace twite::tflite
