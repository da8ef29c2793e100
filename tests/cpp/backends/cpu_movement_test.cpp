#include "backends/cpu_fixture.h"
#include "support/failure.h"

namespace twite::test {
namespace {

using Resize = op::Resize;

// Half of them have a scale from which the size was rounded down.
Resize::Axis any_resized_axis(Random& random, int axis, int64_t size) {
  Resize::Axis resized{axis, random.integer(1, 2 * size + 3)};
  const float scale = random.pick({0.4F, 0.5F, 1.0F, 1.5F, 2.0F, 2.0F, 3.0F});
  const auto scaled = static_cast<int64_t>(scale * static_cast<float>(size));
  if (scaled > 0 && random.chance(0.5)) resized = {axis, scaled, scale};
  resized.crop_begin = static_cast<float>(random.real(-0.3, 0.4));
  resized.crop_end = static_cast<float>(random.real(0.6, 1.3));
  return resized;
}

}  // namespace

TEST_P(Operators, TransposeInAnyOrder) {
  for (int i = 0; i < 80; ++i) {
    Dims shape = awkward_shape(2 + i % 5, 40);
    if (shape.size() < 5) shape[random_.integer(0, shape.size() - 1)] = awkward(40);
    const Tensor x = any_elements(shape);
    check(op::Transpose{random_.permutation(shape.size())}, {x}, identical);
  }
}

TEST_P(Operators, TransposeOfImages) {
  for (const int64_t channels : {1, 2, 3, 4, 5, 8, 19, 67}) {
    check(op::Transpose{{0, 2, 3, 1}}, {random_.floats({2, channels, 13, 11})}, identical);
    check(op::Transpose{{0, 3, 1, 2}}, {random_.floats({2, 13, 11, channels})}, identical);
  }
  check(op::Transpose{{0, 2, 3, 1}}, {random_.floats({1, 3, 201, 203})}, identical);
  check(op::Transpose{{0, 2, 1}}, {random_.floats({900, 2, 58})}, identical);
  check(op::Transpose{{1, 0, 2}}, {random_.floats({50, 61, 37})}, identical);
  check(op::Transpose{{1, 0}}, {any_elements({333, 401})}, identical);
}

TEST_P(Operators, TransposeOfBytes) {
  for (const int64_t channels : {3, 8, 19, 67}) {
    const Tensor x = random_.tensor(DType::kI8, {2, 143, channels}, -128, 127);
    check(op::Transpose{{0, 2, 1}}, {x}, identical);
    check(op::Transpose{{2, 1, 0}}, {x}, identical);
  }
}

TEST_P(Operators, PadOfChannels) {
  for (const int64_t channels : {1, 3, 6, 12, 24, 50}) {
    check(op::Pad{op::Pad::Mode::kConstant, {0, 1}, {0, 8}},
          {random_.tensor(DType::kU8, {150, channels}, 0, 255), ints({}, {7}, DType::kU8)},
          identical);
  }
}

TEST_P(Operators, SliceWithAnySteps) {
  for (int i = 0; i < 80; ++i) {
    const Tensor x = any_elements(awkward_shape(1 + i % 5));
    op::Slice slice;
    for (const int64_t size : x.shape()) {
      const bool whole = size == 0 || random_.chance(0.4);
      const int64_t step = whole ? 1 : random_.pick({1, 1, 1, 2, 3, -1, -2});
      const int64_t start = whole ? 0 : random_.integer(0, size - 1);
      const int64_t most = (step > 0 ? size - 1 - start : -start) / step + 1;
      slice.start.emplace_back(start);
      slice.step.push_back(step);
      slice.shape.emplace_back(whole ? size : random_.integer((most + 1) / 2, most));
    }
    check(slice, {x}, identical);
  }
  check(op::Slice{{1, 58}, {1, 1}, {2000, 58}}, {random_.floats({2001, 116})}, identical);
  check(op::Slice{{150000}, {-1}, {150001}}, {random_.floats({150001})}, identical);
  check(op::Slice{{1, 2}, {INT64_MAX, 1}, {1, 3}}, {random_.floats({3, 5})}, identical);
}

TEST_P(Operators, BroadcastAlongAnyAxes) {
  for (int i = 0; i < 50; ++i) {
    const Dims shape = i < 3 ? Dims{41, 53, 67} : awkward_shape(1 + i % 5);
    Dims source = shape;
    for (int64_t& size : source) size = random_.chance(0.5) ? 1 : size;
    check(op::Broadcast{to_shape(shape)}, {any_elements(source)}, identical);
  }
}

TEST_P(Operators, ConcatAlongAnyAxis) {
  for (int i = 0; i < 60; ++i) {
    Dims shape = awkward_shape(1 + i % 4, 20);
    const auto axis = static_cast<int>(random_.integer(0, shape.size() - 1));
    std::vector<Operand> parts{any_elements(shape)};
    for (int64_t more = random_.pick({1, 1, 2, 3, 20}); more > 0; --more) {
      shape[axis] = random_.chance(0.1) ? 0 : awkward(35);
      const Tensor part = random_.tensor(parts[0].tensor.dtype(), shape, -100, 100);
      parts.emplace_back(part, random_.chance(0.2));
    }
    check(op::Concat{axis}, parts, identical);
  }
  check(op::Concat{1}, {random_.floats({1500, 33}), random_.floats({1500, 64})}, identical);
  check(op::Concat{0}, {random_.floats({1000, 70}), random_.floats({901, 70})}, identical);
}

TEST_P(Operators, PadInEveryMode) {
  for (int i = 0; i < 100; ++i) {
    const bool large = i < 4;
    const Tensor x = any_elements(large ? Dims{1, 61, 59, 24} : awkward_shape(1 + i / 4 % 4, 35));
    op::Pad pad{static_cast<op::Pad::Mode>(i % 4)};
    const bool constant = pad.mode == op::Pad::Mode::kConstant;
    for (const int64_t size : x.shape()) {
      const bool padded = large ? size > 24 : (size > 0 || constant) && random_.chance(0.6);
      pad.begin.emplace_back(padded ? random_.pick({0, 1, 2, 7}) : 0);
      pad.end.emplace_back(padded ? random_.pick({0, 1, 3, 9}) : 0);
    }
    std::vector<Operand> operands{x};
    if (constant) operands.emplace_back(random_.tensor(x.dtype(), {}, 1e3, 1e9), i % 8 == 0);
    check(pad, operands, identical);
  }
}

TEST_P(Operators, GatherAlongAnyAxis) {
  for (int i = 0; i < 70; ++i) {
    Dims shape = awkward_shape(1 + i % 4);
    const op::Gather gather{static_cast<int>(random_.integer(0, shape.size() - 1)), i % 3 == 0};
    shape[gather.axis] = std::max<int64_t>(shape[gather.axis], 1);
    Dims picks = gather.elementwise ? shape : awkward_shape(random_.pick({0, 1, 2}), 20);
    if (gather.elementwise) picks[gather.axis] = awkward(9);
    const auto size = static_cast<double>(shape[gather.axis]);
    const DType index_type = random_.pick({DType::kI32, DType::kI64});
    check(gather,
          {any_elements(shape), {random_.tensor(index_type, picks, -size, size - 1), i % 2 == 0}},
          identical);
  }
  check(op::Gather{0},
        {{random_.floats({50, 131}), true}, random_.tensor(DType::kI64, {1000}, 0, 49)}, identical);
  check(op::Gather{1}, {random_.floats({2000, 58}), random_.tensor(DType::kI64, {58}, 0, 57)},
        identical);
}

TEST_P(Operators, GatherAndScatterOfElementsInACorner) {
  const Tensor x = random_.floats({9, 70, 80});
  for (int axis = 0; axis < 3; ++axis) {
    const Tensor picks = random_.tensor(DType::kI64, {7, 61, 53}, -9, 8);
    check(op::Gather{axis, true}, {x, picks}, identical);
    check(op::Scatter{axis, true, op::Scatter::Combine::kAdd},
          {x, picks, random_.floats(picks.shape())}, identical);
  }
}

// Both backends round each sum, and add in the same order.
TEST_P(Operators, ScatterAddsAlongAnyAxis) {
  for (int i = 0; i < 50; ++i) {
    Dims shape = awkward_shape(1 + i % 4);
    const op::Gather gather{static_cast<int>(random_.integer(0, shape.size() - 1)), i % 3 == 0};
    shape[gather.axis] = std::max<int64_t>(shape[gather.axis], 1);
    Dims picks = gather.elementwise ? shape : awkward_shape(random_.pick({0, 1, 2}), 20);
    if (gather.elementwise) picks[gather.axis] = awkward(9);
    const auto size = static_cast<double>(shape[gather.axis]);
    const DType index_type = random_.pick({DType::kI32, DType::kI64});
    std::vector<Operand> operands{random_.floats(shape),
                                  random_.tensor(index_type, picks, -size, size - 1)};
    operands.emplace_back(random_.floats(shape_of(gather, operands)));
    check(op::Scatter{gather.axis, gather.elementwise, op::Scatter::Combine::kAdd}, operands,
          identical);
  }
}

TEST_P(Operators, ScatterRefusesABadIndex) {
  for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MIN}) {
    if (!GetParam().tier && index < INT32_MIN) continue;  // The device leaves that to the CPU.
    const Program program =
        one_node(op::Scatter{0, true, op::Scatter::Combine::kAdd},
                 {random_.floats({3}), ints({2}, {0, index}), random_.floats({2})});
    expect_failure(Code::kInvalidInput, str(index),
                   [&] { interpret(program.graph, program.inputs, backend(), 2); });
  }
}

TEST_P(Cpu, RandomHasTheReferenceBits) {
  for (const Shape& shape : {Shape{}, Shape{3, 5}, Shape{20011}}) {
    check(op::Random{shape}, {random_.tensor(DType::kI64, {2}, -1e18, 1e18)}, identical);
  }
}

TEST_P(Operators, GatherRefusesABadIndex) {
  for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MIN, int64_t{1} << 32}) {
    if (!GetParam().tier && !std::in_range<int32_t>(index)) continue;
    const Program program =
        one_node(op::Gather{0}, {random_.floats({3, 5}), ints({2}, {0, index})});
    expect_failure(Code::kInvalidInput, str(index),
                   [&] { interpret(program.graph, program.inputs, backend(), 2); });
  }
}

TEST_P(Operators, ResizeInEveryMode) {
  for (int i = 0; i < 126; ++i) {
    const Dims shape = i % 2 == 0 ? Dims{random_.integer(1, 2), awkward(7), awkward(7), awkward(35)}
                                  : random_.shape(random_.pick({1, 2, 3, 4}), 1, 6);
    Resize resize{.filter = static_cast<Resize::Filter>(i % 3),
                  .rounding = static_cast<Resize::Rounding>(random_.integer(0, 3)),
                  .coordinates = static_cast<Resize::Coordinates>(i % 7),
                  .cubic_a = random_.pick({-0.75F, -0.5F}),
                  .exclude_outside = random_.chance(0.3),
                  .antialias = i % 3 != 0 && random_.chance(0.3),
                  .outside_value = 1.5F};
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (i % 2 == 0 ? axis == 1 || axis == 2 : random_.chance(0.6)) {
        resize.axes.push_back(any_resized_axis(random_, axis, shape[axis]));
      }
    }
    if (resize.filter == Resize::Filter::kNearest) {
      check(resize, {any_elements(shape)}, identical);
    } else {
      check(resize, {random_.floats(shape)}, each_within(2e-6, 2e-6));
    }
  }
}

TEST_P(Operators, ResizeLargeEnoughToShare) {
  for (const auto filter : {Resize::Filter::kNearest, Resize::Filter::kLinear}) {
    check(Resize{{{1, 46}, {2, 50}}, filter}, {random_.floats({1, 23, 25, 35})}, within(1e-6));
    check(Resize{{{2, 130}, {3, 131}}, filter}, {random_.floats({1, 5, 33, 31})}, within(1e-6));
  }
  check(Resize{{{1, 9}}, Resize::Filter::kLinear}, {random_.tensor(DType::kU8, {2, 5, 3}, 0, 255)},
        identical);
}

}  // namespace twite::test
