// Operators that move the ends of axes: slices, crops and pads.
#include <algorithm>

#include "formats/lowering/margins.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

// ---- Slice

Results slice(const Call& call) {
  const Value x = call.input(0);
  const Shape starts = required(call.moved_sizes("starts", 1), "starts");
  const Shape ends = required(call.moved_sizes("ends", 2), "ends");
  expect(std::ssize(starts) <= x.rank(), "it has ", starts.size(), " starts for ", x.type());
  const Dims axes = listed_axes(call.moved_ints("axes", 3), x.rank(), starts.size());
  const Ints steps = call.optional_input(4) ? call.known_ints(4, "steps") : Ints(starts.size(), 1);
  expect(ends.size() == starts.size() && steps.size() == starts.size(),
         "its starts, ends and steps differ in number");
  op::Slice slice = whole(x);
  for (int i = 0; i < axes.size(); ++i) {
    narrow(call.builder(), slice, axes[i], starts[i], ends[i], steps[i]);
  }
  return {call.builder().add(std::move(slice), {x})};
}

// ---- Pads and crops

Value pad_value(const Call& call, Value x) {
  if (call.is_attribute("value", 2)) return make::scalar_like(x, call.real("value"));
  const Value given = call.optional_input(2);
  return given && product(given.shape()) != 0 ? call.scalar_input(2) : make::scalar_like(x, 0);
}

Results pad(const Call& call) {
  using enum op::Pad::Mode;
  const Value x = call.input(0);
  const Shape pads = required(call.moved_sizes("pads", 1), "pads");
  const std::optional<Ints> given = call.moved_ints("axes", 3);
  const size_t count = given ? given->size() : static_cast<size_t>(x.rank());
  const Dims axes = listed_axes(given, x.rank(), count);
  expect(pads.size() == 2 * count, "it has ", pads.size(), " pads for ", count, " axes");
  Margins margins(x.rank());
  for (int i = 0; i < axes.size(); ++i) {
    margins.begin[axes[i]] = pads[i];
    margins.end[axes[i]] = pads[count + i];
  }
  const auto mode = call.choice<op::Pad::Mode>(
      "mode", {{"constant", kConstant}, {"reflect", kReflect}, {"edge", kEdge}, {"wrap", kWrap}});
  return {padded(x, margins, mode, mode == kConstant ? pad_value(call, x) : Value())};
}

Results center_crop_pad(const Call& call) {
  const Value x = call.input(0);
  const Shape sizes = call.sizes(1, "the shape");
  const Dims axes = listed_axes(call.moved_ints("axes", 2), x.rank(), sizes.size());
  Margins margins(x.rank());
  for (int i = 0; i < axes.size(); ++i) {
    const Size change = sizes[i] - x.size(axes[i]);
    margins.begin[axes[i]] = floor_div(max(change, 0), 2) - floor_div(max(-change, 0), 2);
    margins.end[axes[i]] = change - margins.begin[axes[i]];
  }
  const Value result =
      grow(cut(x, margins), margins, op::Pad::Mode::kConstant, make::scalar_like(x, 0));
  Shape shape = x.shape();  // The same sizes as the result's, in a simpler form.
  for (int i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  return {make::reshape(result, shape)};
}

// Retired. The border is (left, top, right, bottom), and `scale` is the result's height and width.
Results crop(const Call& call) {
  const Value x = call.input(0, 4, 4);
  const Ints border = call.integers("border", 4, 0);
  op::Slice slice = whole(x);
  for (int i = 0; i < 2; ++i) {
    slice.start[2 + i] = border[1 - i];
    slice.shape[2 + i] = call.integers("scale").empty()
                             ? x.size(2 + i) - border[1 - i] - border[3 - i]
                             : call.integers("scale", 2, 0)[i];
  }
  return {call.builder().add(std::move(slice), {x})};
}

constexpr Operator kBorderOperators[] = {
    {"CenterCropPad", center_crop_pad, 2, "axes"},
    {"Crop", crop, 1, "border scale"},
    {"DynamicSlice", slice, 4},  // Retired.
    {"Pad", pad, 4, "mode=constant|reflect|edge|wrap pads value"},
    {"Slice", slice, 5, "axes ends starts"},
};

}  // namespace

std::span<const Operator> border_operators() { return kBorderOperators; }

}  // namespace twite::onnx
