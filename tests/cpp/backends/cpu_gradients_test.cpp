// The products and windows of training, where no operand is constant.
#include <cmath>

#include "backends/cpu_fixture.h"
#include "backends/windows.h"

namespace twite::test {
namespace {

Dims with_channels(Dims image, int64_t channels) {
  image.push_back(channels);
  return image;
}

Dims filters(int64_t first, int64_t second, const Window& window) {
  Dims shape{first, second};
  for (const int64_t size : window.kernel) shape.push_back(size);
  return shape;
}

// `op` on operands that are not constant, with any epilogue.
Case changing(Random& random, Op op, const Dims& x, const Dims& weights) {
  std::vector<Operand> operands{random.floats(x), random.floats(weights, -0.25, 0.25)};
  const Dims result = shape_of(op, operands);
  Epilogue& epilogue = *epilogue_of(op);
  epilogue = {
      random.chance(0.5), random.chance(0.3),
      random.pick<Unary>({{}, {UnaryFn::kClamp, 0, kInfinity}, {UnaryFn::kLeakyRelu, 0.1F}})};
  if (epilogue.bias) operands.emplace_back(random.floats({result.back()}));
  if (epilogue.residual) operands.emplace_back(random.floats(result));
  return {op, operands, within(1e-5)};
}

Case changing_matmul(Random& random, int turns, int64_t m, int64_t k, int64_t n) {
  const op::MatMul op{turns % 2 == 1, turns / 2 % 2 == 1};
  return changing(random, op, op.transpose_a ? Dims{k, m} : Dims{m, k},
                  op.transpose_b ? Dims{n, k} : Dims{k, n});
}

// `inputs` and `outputs` are the channels of one group.
Case weight_gradient(Random& random, const Window& window, const Dims& image, int64_t inputs,
                     int64_t outputs, int64_t groups = 1) {
  const Tensor x = random.floats(with_channels(image, inputs * groups));
  const Dims result = shape_of(op::Conv{window, groups},
                               {x, random.floats(filters(outputs * groups, inputs, window))});
  return {op::ConvWeightGradient{window, groups}, {x, random.floats(result)}, within(1e-5)};
}

Case pool_gradient(Random& random, const op::Pool& pool, const Tensor& x) {
  return {op::PoolGradient{pool}, {x, random.floats(shape_of(pool, {x}))}, within(1e-6)};
}

}  // namespace

TEST_P(Cpu, MatMulOfGradientsWithSilentUnits) {
  for (int i = 0; i < 20; ++i) {
    const op::MatMul op{i % 2 == 1, i / 2 % 2 == 1, {}, /*in_gradient=*/true};
    const int64_t examples = random_.integer(16, 19);
    const int64_t units = random_.integer(128, 135);
    const int64_t depth = op.transpose_a ? examples : units;
    const double silent = std::array{1.0, 0.9, 0.6, 0.3, 0.1}[i / 4];
    Tensor a = random_.floats({examples, units});
    for (int64_t unit = 0; unit < units; ++unit) {
      // A unit that is not silent may wake only at the last example.
      const int64_t zeros = random_.chance(silent) ? examples : random_.integer(0, examples - 1);
      for (int64_t row = 0; row < zeros; ++row) a.as<float>()[row * units + unit] = 0;
    }
    const Dims b = op.transpose_b ? Dims{129, depth} : Dims{depth, 129};
    Case each = i % 3 == 0 ? changing(random_, op, a.shape(), b)
                           : Case{op, {a, random_.floats(b)}, within(1e-5)};
    each.operands[0] = a;
    check(each);
  }
}

TEST_P(Cpu, MatMulOfChangingOperands) {
  for (int i = 0; i < 120; ++i) {
    const Dims sizes{awkward(i % 3 == 0 ? 5 : 40), awkward(70), awkward(i % 5 == 0 ? 11 : 70)};
    check(changing_matmul(random_, i, sizes[0], sizes[1], sizes[2]));
  }
}

TEST_P(Cpu, MatMulOfChangingOperandsInBlocks) {
  for (int turns = 0; turns < 4; ++turns) {
    check(changing_matmul(random_, turns, 3, 0, 5));
    check(changing_matmul(random_, turns, 1, 300, 210));
    check(changing_matmul(random_, turns, 3, 500, 70));
    check(changing_matmul(random_, turns, 601, 9, 35));
    check(changing_matmul(random_, turns, 270, 300, 3));
    check(changing_matmul(random_, turns, 263, 100, 90));
    check(changing_matmul(random_, turns, 31, 610, 53));
    check(changing_matmul(random_, turns, 9, 5003, 19));
  }
  // Rows of `a` that lie a power of two apart, and operands too large for the caches.
  check(changing_matmul(random_, 0, 70, 256, 257));
  check(changing_matmul(random_, 1, 256, 70, 257));
  check(changing_matmul(random_, 2, 3800, 70, 2));
  check(changing_matmul(random_, 1, 2, 16001, 17));
  check(changing(random_, op::MatMul{true, false}, {3, 4500, 5}, {3, 4500, 6}));
  check(changing(random_, op::MatMul{true, true}, {3, 20, 7}, {9, 20}));
}

TEST_P(Cpu, ConvOfChangingWeights) {
  for (int i = 0; i < 60; ++i) {
    const int rank = random_.pick({1, 2, 2, 3});
    const Window window = i % 4 == 0 ? square(1, 1 + i % 8 / 4, rank) : any_window(random_, rank);
    const Dims image = image_for(random_, window, rank == 3 ? 2 : 7);
    const Dims channels{awkward(rank == 3 ? 5 : 20), awkward(20), random_.pick({1, 1, 1, 2, 3})};
    check(changing(random_, op::Conv{window, channels[2]},
                   with_channels(image, channels[0] * channels[2]),
                   filters(channels[1] * channels[2], channels[0], window)));
  }
  check(changing(random_, op::Conv{square(5, 1)}, {5, 20, 21, 1}, {6, 1, 5, 5}));
  check(changing(random_, op::Conv{square(2, 1)}, {2, 0, 3, 2}, {6, 2, 2, 2}));
}

TEST_P(Cpu, ConvTransposeOfChangingWeights) {
  for (int i = 0; i < 60; ++i) {
    const int rank = random_.pick({1, 2, 2, 3});
    Window window = i % 4 == 0 ? square(1, 1 + i % 8 / 4, rank) : any_window(random_, rank);
    Dims image{random_.integer(1, 3)};
    for (size_t axis = 0; axis < window.pad_begin.size(); ++axis) {
      image.push_back(random_.integer(1, rank == 3 ? 3 : 7));
      if (i % 4 == 0) continue;
      const int64_t room = std::min<int64_t>(3, image.back() - 1);
      const int64_t begin = random_.integer(-1, room);
      window.pad_begin[axis] = begin;
      window.pad_end[axis] = random_.integer(-2, room - begin);
    }
    const Dims channels{awkward(20), awkward(rank == 3 ? 5 : 20), random_.pick({1, 1, 1, 2})};
    check(changing(random_, op::ConvTranspose{window, channels[2]},
                   with_channels(image, channels[0] * channels[2]),
                   filters(channels[0] * channels[2], channels[1], window)));
  }
  const auto plain = [&](const Window& window, const Dims& x, int64_t outputs) {
    check(op::ConvTranspose{window},
          {random_.floats(x), random_.floats(filters(x.back(), outputs, window))}, within(1e-5));
  };
  plain(square(5, 1), {6, 17, 19, 16}, 6);
  plain(square(3, 2), {2, 33, 40, 9}, 3);
  plain(square(3, 2), {2, 4, 3, 0}, 3);
}

TEST_P(Cpu, ConvWeightGradientOfAnyWindow) {
  for (int i = 0; i < 80; ++i) {
    const int rank = random_.pick({1, 2, 2, 3});
    const Window window = i % 4 == 0 ? square(1, 1 + i % 8 / 4, rank) : any_window(random_, rank);
    const Dims image = image_for(random_, window, rank == 3 ? 2 : 7);
    const Dims channels{awkward(rank == 3 ? 5 : 18), awkward(26), random_.pick({1, 1, 1, 2, 3})};
    check(weight_gradient(random_, window, image, channels[0], channels[1], channels[2]));
  }
}

TEST_P(Cpu, ConvWeightGradientOfManyPixels) {
  check(weight_gradient(random_, square(5, 1), {7, 28, 27}, 1, 6));
  check(weight_gradient(random_, square(3, 2), {2, 61, 67}, 3, 32));
  check(weight_gradient(random_, square(1, 1), {3, 45, 41}, 16, 21));
  check(weight_gradient(random_, square(1, 1), {3, 45, 41}, 3, 2, 2));
  check(weight_gradient(random_, square(3, 1), {2, 7, 7}, 70, 40));
}

TEST_P(Cpu, ConvWeightGradientOfNothing) {
  check(weight_gradient(random_, square(3, 1), {0, 4, 4}, 3, 5));
  check(weight_gradient(random_, {{2, 2}, {1, 1}, {1, 1}, {2, 1}, {1, 1}}, {1, 0, 3}, 2, 3));
}

TEST_P(Cpu, PoolGradientOfAnyWindow) {
  using Kind = op::Pool::Kind;
  for (const Kind kind : {Kind::kMax, Kind::kSum, Kind::kMean, Kind::kMeanWithPadding}) {
    for (int i = 0; i < 30; ++i) {
      const int rank = random_.pick({1, 2, 2, 2, 3});
      Window window = i % 2 == 0 ? square(2 + i % 3 / 2, 2, rank) : any_window(random_, rank);
      if (i % 4 == 0) window.pad_begin = window.pad_end = Shape(window.pad_end.size(), 0);
      window.ceil_mode = random_.chance(0.5);
      const Dims image = image_for(random_, window, rank == 3 ? 2 : 8);
      const Dims shape = with_channels(image, awkward(rank == 3 ? 9 : 40));
      check(pool_gradient(random_, {kind, window}, random_.floats(shape, -1, 0.25)));
    }
  }
  check(pool_gradient(random_, {Kind::kMax, square(3, 2)}, random_.floats({6, 25, 27, 19})));
}

TEST_P(Cpu, PoolGradientGoesToTheFirstLargest) {
  for (int i = 0; i < 12; ++i) {
    Tensor x = random_.floats({2, 8, 6, awkward(20)});
    for (int64_t at = 0; at < x.count(); ++at) {
      x.as<float>()[at] = random_.pick<float>(
          {-kInfinity, -kInfinity, -1, -0.0F, 0, 0, i < 6 ? 0 : kInfinity, i < 6 ? 0 : NAN});
    }
    const Window halving{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}};
    check(pool_gradient(random_, {op::Pool::Kind::kMax, i % 2 ? square(3, 2) : halving}, x));
  }
}

}  // namespace twite::test
