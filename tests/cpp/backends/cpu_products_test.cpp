#include <cmath>
#include <limits>

#include "backends/cpu_fixture.h"
#include "backends/windows.h"

namespace twite::test {
namespace {

// The operands are scaled so that sums are near 1, where the activations bend. float32 sums of a
// few thousand such terms are good to a few 1e-6.
const Comparison kSumsAgree = each_within(1e-5, 1e-5);

Unary any_activation(Random& random) {
  return random.pick<Unary>({{},
                             {},
                             {UnaryFn::kClamp, 0, kInfinity},
                             {UnaryFn::kClamp, 0, 6},
                             {UnaryFn::kClamp, -0.25F, 0.5F},
                             {UnaryFn::kLeakyRelu, 0.1F},
                             {UnaryFn::kHardSwish, 1.0F / 6, 0.5F},
                             {UnaryFn::kHardSigmoid, 0.2F, 0.5F},
                             {UnaryFn::kSigmoid},
                             {UnaryFn::kSilu},
                             {UnaryFn::kGelu},
                             {UnaryFn::kTanh},
                             {UnaryFn::kElu, 1},
                             {UnaryFn::kSin}});
}

// Gives `op` random operands and a random epilogue. Each result is a sum of `terms` products.
Case with_operands(Random& random, Op op, const Dims& x, const Dims& weights, int64_t terms) {
  const double size = 2 / std::sqrt(static_cast<double>(std::max<int64_t>(terms, 1)));
  std::vector<Operand> operands{{random.floats(x), random.chance(0.05)},
                                {random.floats(weights, -size, size), random.chance(0.75)}};
  const Dims result = shape_of(op, operands);
  Epilogue& epilogue = *epilogue_of(op);
  epilogue = {random.chance(0.6), random.chance(0.4), any_activation(random)};
  if (epilogue.bias) operands.emplace_back(random.floats({result.back()}), random.chance(0.75));
  if (epilogue.residual) operands.emplace_back(random.floats(result), random.chance(0.1));
  return {op, operands, kSumsAgree};
}

Case matmul(Random& random, Dims a, Dims b, int64_t m, int64_t k, int64_t n) {
  const op::MatMul op{random.chance(0.25), random.chance(0.4)};
  a.push_back(op.transpose_a ? k : m);
  a.push_back(op.transpose_a ? m : k);
  b.push_back(op.transpose_b ? n : k);
  b.push_back(op.transpose_b ? k : n);
  return with_operands(random, op, a, b, k);
}

Dims joined(Dims front, const Dims& back) {
  for (const int64_t size : back) front.push_back(size);
  return front;
}

// `inputs` and `outputs` are the channels of one group.
Case conv(Random& random, const Window& window, const Dims& image, int64_t inputs, int64_t outputs,
          int64_t groups = 1) {
  return with_operands(random, op::Conv{window, groups}, joined(image, {inputs * groups}),
                       joined({outputs * groups, inputs}, window.kernel),
                       inputs * element_count(window.kernel));
}

Case conv_transpose(Random& random, const Window& window, const Dims& image, int64_t inputs,
                    int64_t outputs, int64_t groups = 1) {
  return with_operands(random, op::ConvTranspose{window, groups}, joined(image, {inputs * groups}),
                       joined({inputs * groups, outputs}, window.kernel),
                       inputs * element_count(window.kernel));
}

}  // namespace

TEST_P(Operators, MatMulWithTails) {
  for (int i = 0; i < 80; ++i) {
    const Dims sizes{awkward(33), awkward(50), awkward(130)};
    check(matmul(random_, {}, {}, sizes[0], sizes[1], sizes[2]));
  }
}

TEST_P(Operators, MatMulOfEveryTileHeight) {
  for (int64_t m = 1; m <= 30; ++m) check(matmul(random_, {}, {}, m, 9, 67));
}

TEST_P(Operators, MatMulOfEveryTailWidth) {
  for (int64_t n = 1; n <= 66; ++n) check(matmul(random_, {}, {}, 15, 5, n));
}

TEST_P(Operators, MatMulOfOneRow) {
  for (int i = 0; i < 20; ++i) {
    const Dims sizes{awkward(300), awkward(300)};
    check(matmul(random_, {}, {}, 1, sizes[0], sizes[1]));
  }
  check(matmul(random_, {}, {}, 1, 1100, 500));
}

TEST_P(Operators, MatMulWithBatches) {
  for (int i = 0; i < 40; ++i) {
    Dims a = random_.shape(random_.pick({1, 2, 3}), 1, 3);
    Dims b = a;
    for (int axis = 0; axis < a.size(); ++axis) {
      if (random_.chance(0.4)) (random_.chance(0.5) ? a : b)[axis] = 1;
    }
    if (random_.chance(0.25)) b = {};
    const Dims sizes{awkward(15), awkward(20), awkward(40)};
    check(matmul(random_, a, b, sizes[0], sizes[1], sizes[2]));
  }
}

TEST_P(Operators, MatMulOfNothing) {
  for (int i = 0; i < 8; ++i) check(matmul(random_, {}, {}, 1 + 3 * i, 0, 19));
  check(matmul(random_, {2}, {2}, 3, 0, 5));
  check(matmul(random_, {}, {}, 0, 4, 5));
  check(matmul(random_, {}, {}, 4, 5, 0));
  check(matmul(random_, {0}, {1}, 4, 5, 6));
}

TEST_P(Operators, MatMulOfLongRows) {
  for (const int64_t k : {255, 257, 513, 1024, 1025, 1500, 2049, 4100}) {
    const Dims sizes{awkward(15), awkward(70)};
    check(matmul(random_, {}, {}, sizes[0], k, sizes[1]));
  }
}

TEST_P(Operators, MatMulLargeEnoughToShare) {
  check(matmul(random_, {}, {}, 131, 130, 197));
  check(matmul(random_, {}, {}, 2003, 33, 35));
  check(matmul(random_, {}, {}, 7, 300, 1001));
  check(matmul(random_, {}, {}, 37, 1200, 101));
  check(matmul(random_, {6}, {6}, 50, 64, 81));
}

TEST_P(Operators, ConvOfOnePixel) {
  for (int i = 0; i < 30; ++i) {
    Window window = square(1, random_.pick({1, 1, 2, 3}));
    if (random_.chance(0.2)) window.pad_begin[1] = window.pad_end[0] = 1;
    const Dims image = image_for(random_, window, 8);
    const Dims channels{awkward(50), awkward(100)};
    check(conv(random_, window, image, channels[0], channels[1]));
  }
}

TEST_P(Operators, ConvOfCommonWindows) {
  for (int i = 0; i < 40; ++i) {
    const int64_t kernel = random_.pick({3, 3, 3, 5});
    const Window window = square(kernel, random_.pick({1, 1, 2}));
    const Dims image = image_for(random_, window, 10);
    const Dims channels{awkward(18), awkward(66)};
    check(conv(random_, window, image, channels[0], channels[1]));
  }
}

TEST_P(Operators, ConvOfAnyWindow) {
  for (int i = 0; i < 90; ++i) {
    const int rank = 1 + i % 3;
    const Window window = any_window(random_, rank);
    const Dims image = image_for(random_, window, rank == 1 ? 40 : rank == 2 ? 9 : 3);
    const Dims channels{awkward(9), awkward(rank == 3 ? 9 : 34)};
    check(conv(random_, window, image, channels[0], channels[1]));
  }
}

TEST_P(Operators, ConvLeavesOutRowsOfPadding) {
  check(conv(random_, square(3, 1), {5, 3, 9}, 14, 20));
  check(conv(random_, {{7, 1}, {1, 1}, {1, 1}, {3, 0}, {3, 0}}, {2, 9, 11}, 13, 17));
  // Some windows are nothing but padding, and others have it at both ends.
  check(conv(random_, {{3, 3}, {1, 1}, {2, 1}, {6, 1}, {5, 1}}, {1, 2, 10}, 3, 9, 2));
  check(conv(random_, square(3, 1), {1, 4, 8}, 130, 5));
}

TEST_P(Operators, ConvInGroups) {
  for (int i = 0; i < 40; ++i) {
    const Window window = i % 2 == 0 ? any_window(random_, random_.pick({1, 2}))
                                     : square(random_.pick({1, 3}), 1 + i % 3 / 2);
    const Dims image = image_for(random_, window, 6);
    const Dims channels{awkward(9), awkward(18), random_.pick({2, 3, 4, 8})};
    check(conv(random_, window, image, channels[0], channels[1], channels[2]));
  }
}

TEST_P(Operators, ConvDepthwiseOfCommonWindows) {
  for (const int64_t kernel : {3, 5, 7}) {
    for (int i = 0; i < 24; ++i) {
      Window window = square(kernel, 1 + i % 2);
      if (i % 8 >= 6) window.pad_begin = {0, 0};
      const Dims image = image_for(random_, window, i % 3 == 0 ? 19 : 7);
      const int64_t channels = awkward(i % 3 == 0 ? 20 : 70);
      check(conv(random_, window, image, 1, 1, channels));
    }
  }
}

TEST_P(Operators, ConvDepthwiseOfAnyWindowAndMultiplier) {
  for (int i = 0; i < 60; ++i) {
    const int rank = random_.pick({1, 2, 2, 2, 3});
    const Window window = any_window(random_, rank);
    const Dims image = image_for(random_, window, rank == 3 ? 2 : 8);
    const Dims channels{random_.pick({1, 1, 1, 2, 3}), awkward(rank == 3 ? 9 : 35)};
    check(conv(random_, window, image, 1, channels[0], channels[1]));
  }
}

TEST_P(Operators, ConvOfAPhoto) {
  check(conv(random_, square(3, 2), {1, 61, 67}, 3, 32));
  check(conv(random_, square(7, 2), {1, 30, 33}, 3, 64));
  check(conv(random_, square(3, 1), {2, 17, 23}, 3, 24));
  check(conv(random_, square(5, 1), {1, 14, 14}, 1, 8));
  check(conv(random_, square(9, 1), {1, 12, 21}, 4, 3));
  check(conv(random_, {{4, 4}, {4, 4}, {1, 1}, {0, 0}, {0, 0}}, {1, 24, 30}, 3, 40));
}

TEST_P(Operators, ConvOfManyChannelsOnATinyMap) {
  check(conv(random_, square(3, 1), {1, 3, 3}, 600, 70));
  check(conv(random_, square(3, 2), {1, 4, 5}, 130, 257));
  check(conv(random_, square(3, 1), {1, 1, 1}, 300, 65));
  check(conv(random_, square(1, 1), {1, 1, 1}, 577, 601));
  check(conv(random_, square(1, 1), {1, 7, 7}, 520, 130));
  check(conv(random_, square(1, 2), {2, 3, 3}, 1100, 33));
  check(conv(random_, square(3, 1), {1, 7, 7}, 1, 1, 601));
  check(conv(random_, square(7, 1), {1, 2, 2}, 1, 1, 577));
}

TEST_P(Operators, ConvLargeEnoughToShare) {
  check(conv(random_, square(3, 1), {1, 23, 29}, 17, 40));
  check(conv(random_, square(3, 1), {1, 14, 15}, 64, 64));
  check(conv(random_, square(1, 1), {2, 28, 27}, 24, 70));
  check(conv(random_, square(3, 1), {1, 14, 14}, 8, 8, 16));
  check(conv(random_, square(3, 1), {1, 45, 41}, 1, 1, 52));
  check(conv(random_, square(5, 2), {2, 29, 31}, 1, 1, 72));
  check(conv(random_, square(5, 1, 1), {1, 1500}, 12, 20));
  check(conv(random_, square(3, 1, 3), {1, 7, 8, 9}, 7, 20));
}

TEST_P(Operators, ConvOfNothing) {
  check(conv(random_, square(3, 1), {0, 4, 4}, 3, 5));
  check(conv(random_, square(3, 1), {1, 4, 4}, 3, 0));
  for (int i = 0; i < 4; ++i) {
    check(conv(random_, square(1 + i / 2 * 2, 1), {1, 4, 4}, 0, 5));
    check(conv(random_, {{2, 2}, {1, 1}, {1, 1}, {2, 1}, {1, 1}}, {1, 0, 3}, 1, 1, 1 + i));
  }
}

TEST_P(Operators, ConvTransposeOfAnyWindow) {
  for (int i = 0; i < 70; ++i) {
    const int rank = random_.pick({1, 2, 2, 2, 3});
    Window window = any_window(random_, rank);
    Dims image{random_.pick({1, 1, 2})};
    for (size_t axis = 0; axis < window.pad_begin.size(); ++axis) {
      image.push_back(random_.integer(1, rank == 3 ? 3 : 7));
      const int64_t room = std::min<int64_t>(3, image.back() - 1);
      const int64_t begin = random_.integer(-1, room);
      window.pad_begin[axis] = begin;
      window.pad_end[axis] = random_.integer(-2, room - begin);
    }
    const int64_t groups = random_.pick({1, 1, 1, 2, 3, 17});
    const Dims channels =
        groups == 17 ? Dims{1, 1} : Dims{awkward(13), awkward(rank == 3 ? 5 : 20)};
    check(conv_transpose(random_, window, image, channels[0], channels[1], groups));
  }
}

TEST_P(Operators, ConvTransposeThatUpsamples) {
  const Window doubling{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}};
  check(conv_transpose(random_, doubling, {1, 17, 19}, 40, 33));
  check(conv_transpose(random_, doubling, {1, 2, 2}, 600, 20));
  check(conv_transpose(random_, doubling, {1, 3, 3}, 0, 5));
  check(conv_transpose(random_, {{4, 4}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, {2, 9, 11}, 24, 17));
  check(conv_transpose(random_, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {0, 0}}, {1, 14, 13}, 32, 16));
}

TEST_P(Operators, ProductsOfOtherTypes) {
  for (const DType dtype : {DType::kF16, DType::kF64, DType::kI32}) {
    check(op::MatMul{},
          {random_.tensor(dtype, {5, 7}, -9, 9), {random_.tensor(dtype, {7, 3}, -9, 9), true}},
          within(dtype == DType::kF16 ? 1e-3 : 1e-14));
  }
  check(op::Conv{square(3, 1)},
        {random_.tensor(DType::kF64, {1, 4, 4, 2}),
         {random_.tensor(DType::kF64, {3, 2, 3, 3}), true}},
        within(1e-14));
}

}  // namespace twite::test
