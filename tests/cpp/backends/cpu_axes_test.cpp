#include <limits>

#include <cmath>

#include "backends/cpu_fixture.h"

namespace twite::test {
namespace {

// At least one.
Dims any_axes(Random& random, int rank) {
  const int64_t mask = random.integer(1, (1 << rank) - 1);
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if ((mask >> axis & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

// A decomposition rounds after each step, so in float32 it would be no better than the kernel.
Tensor through_float64(const Op& op, const Tensor& x) {
  const Tensor wide = floats(x.shape(), x.to_floats(), DType::kF64);
  const Graph graph = one_node(op, {wide}).graph;
  return floats(x.shape(), evaluate_node(graph, graph.nodes[0], {&wide, 1})[0].to_floats());
}

}  // namespace

TEST_P(Operators, ReduceOverAnyAxes) {
  for (int i = 0; i < 150; ++i) {
    const auto reduction = static_cast<Reduction>(i % 5);
    const Dims shape = awkward_shape(random_.pick({1, 2, 3, 4, 5}), i % 7 == 0 ? 300 : 70);
    const op::Reduce op{reduction, any_axes(random_, shape.size())};
    if (reduction == Reduction::kProduct) {
      check(op, {random_.floats(shape, 0.9, 1.1)}, each_within(2e-5, 0));
    } else if (reduction == Reduction::kMin) {
      check(op, {random_.floats(shape, 1, 2)}, identical);
    } else if (reduction == Reduction::kMax) {
      check(op, {random_.floats(shape, -2, -1)}, identical);
    } else {
      check(op, {random_.floats(shape, 0, 1)}, each_within(1e-5, 0));
    }
  }
}

TEST_P(Operators, ArgReduceWithTiesAndNan) {
  for (int i = 0; i < 48; ++i) {
    const Dims shape{random_.integer(1, 3), awkward(40), i % 3 == 0 ? 1 : awkward(150)};
    const Tensor x = random_.floats(shape, -3, 3);
    for (int64_t k = 0; k < x.count(); ++k) {
      const double whole = std::round(x.as<float>()[k]);
      store_float(DType::kF32, x.data(), k, random_.chance(0.02) ? kNan : whole);
    }
    check(op::ArgReduce{1, i % 2 == 0, i % 4 < 2}, {x}, identical);
  }
}

TEST_P(Operators, TopKWithTiesAndNan) {
  for (int i = 0; i < 16; ++i) {
    const Dims shape{random_.integer(1, 5), awkward(300)};
    const Tensor x = random_.floats(shape, -20, 20);
    for (int64_t k = 0; k < x.count(); ++k) {
      const double whole = std::round(x.as<float>()[k]);
      store_float(DType::kF32, x.data(), k, random_.chance(0.02) ? kNan : whole);
    }
    const int64_t k = random_.integer(1, i < 8 ? shape[1] : std::min<int64_t>(shape[1], 9));
    check(op::TopK{1, k, i % 2 == 0}, {x}, identical);
  }
}

TEST_P(Operators, ReduceOverNothing) {
  for (int i = 0; i < 5; ++i) {
    for (const int axis : {0, 1}) {
      check(op::Reduce{static_cast<Reduction>(i), {axis}},
            {random_.floats({axis * 19, (1 - axis) * 19})}, each_within(0, 0));
    }
  }
}

TEST_P(Operators, ReduceKeepsNan) {
  for (int i = 0; i < 5; ++i) {
    for (const int axis : {0, 1}) {
      const Tensor x = random_.floats({37, 37}, 0.9, 1.1);
      for (int64_t k = 0; k < 37; k += 2) store_float(DType::kF32, x.data(), k * 37 + k, kNan);
      check(op::Reduce{static_cast<Reduction>(i), {axis}}, {x}, each_within(1e-5, 0));
    }
  }
}

TEST_P(Operators, ReduceLargeEnoughToShare) {
  const Tensor x = random_.floats({2, 47, 53, 35}, 0, 1);
  for (const Dims& axes :
       {Dims{1, 2}, Dims{3}, Dims{0}, Dims{0, 2}, Dims{0, 1, 2}, Dims{0, 1, 2, 3}}) {
    check(op::Reduce{Reduction::kMean, axes}, {x}, each_within(1e-5, 0));
  }
  check(op::Reduce{Reduction::kMax, {1, 2}}, {x}, identical);
}

TEST_P(Operators, SoftmaxAlongAnyAxis) {
  for (int i = 0; i < 70; ++i) {
    const Dims shape = i < 2 ? Dims{70, 1001} : awkward_shape(1 + i % 4, i % 5 == 0 ? 1100 : 70);
    const op::Softmax op{static_cast<int>(i < 2 ? i : random_.integer(0, shape.size() - 1)),
                         random_.chance(0.4)};
    // Far from 0, the exponentials overflow or vanish unless the maximum is taken off.
    const double center = random_.pick({0, 0, 500, -500});
    const Tensor x = random_.floats(shape, center - 8, center + 8);
    check(op, {x}, each_within(1e-5, op.log ? 2e-6 : 0), through_float64(op, x));
  }
}

TEST_P(Operators, SoftmaxOfMaskedRows) {
  const Tensor x = floats(
      {4, 3}, {1, -kInfinity, 2, -1e30, 0, -1e30, -kInfinity, -kInfinity, -kInfinity, 1, kNan, 2});
  for (const bool log : {false, true}) {
    for (const int axis : {0, 1}) check(op::Softmax{axis, log}, {x}, each_within(1e-6, 1e-6));
  }
}

TEST_P(Operators, NormalizeOverAnyAxes) {
  for (int i = 0; i < 70; ++i) {
    const Dims shape = awkward_shape(1 + i % 5, i % 7 == 0 ? 800 : 70);
    // The epsilon keeps two nearly equal elements from magnifying their mean's rounding.
    const op::Normalize op{any_axes(random_, shape.size()), 1e-2F, random_.chance(0.7)};
    const Tensor x = random_.floats(shape, -1, 2);
    check(op, {x}, each_within(1e-5, 1e-5), through_float64(op, x));
  }
}

TEST_P(Operators, NormalizeLargeEnoughToShare) {
  const Tensor x = random_.floats({2, 1201, 4, 9}, -1, 2);
  for (const Dims& axes : {Dims{2, 3}, Dims{1}, Dims{1, 3}, Dims{1, 2, 3}}) {
    const op::Normalize op{axes, 1e-5F};
    check(op, {x}, within(1e-5), through_float64(op, x));
  }
}

// A variance taken as the mean square less the squared mean would have no correct digit here.
TEST_P(Operators, NormalizeWithALargeMeanAndASmallVariance) {
  constexpr double kSpread = 0.1;
  constexpr double kLastPlace = 0x1p-14;  // Of 1000, and so of the mean.
  for (const Dims& shape : {Dims{3, 777}, Dims{2000, 19}}) {
    const op::Normalize op{{shape[0] == 3 ? 1 : 0}, 1e-9F};
    const Tensor x = random_.floats(shape, 1000 - kSpread, 1000 + kSpread);
    check(op, {x}, within(4 * kLastPlace / kSpread), through_float64(op, x));
  }
  const op::Normalize op{{1}, 1e-5F};
  check(op, {floats({2, 20}, std::vector<double>(40, 3))}, each_within(0, 0));
}

}  // namespace twite::test
