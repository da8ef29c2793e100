// The reference kernels that no ONNX operator reaches, and so no node test covers. A gradient is
// held to its definition: for an f that is linear in x, <f(x), g> = <x, gradient(g)>.
#include <cmath>
#include <numeric>

#include "backends/windows.h"
#include "support/interpret.h"

namespace twite::test {
namespace {

double inner_product(const Tensor& a, const Tensor& b) {
  EXPECT_EQ(a.shape(), b.shape());
  const std::vector<double> x = a.to_floats();
  const std::vector<double> y = b.to_floats();
  return x.size() == y.size() ? std::inner_product(x.begin(), x.end(), y.begin(), 0.0) : NAN;
}

Tensor any_image(Random& random, const Window& window, int64_t channels) {
  Dims shape = image_for(random, window, 3);
  shape.push_back(channels);
  return random.tensor(DType::kF64, shape);
}

TEST(Reference, ConvGradientsAreAdjoints) {
  Random random(1);
  for (int i = 0; i < 40; ++i) {
    Window window = any_window(random, 1 + i % 2);
    const int64_t groups = 1 + i % 3;
    const Tensor x = any_image(random, window, 2 * groups);
    Dims shape{3 * groups, 2};
    for (const int64_t size : window.kernel) shape.push_back(size);
    const Tensor weights = random.tensor(DType::kF64, shape);
    const Tensor y = run_op(op::Conv{window, groups}, {x, weights});
    const Tensor g = random.tensor(DType::kF64, y.shape());
    const double expected = inner_product(y, g);
    EXPECT_NEAR(inner_product(weights, run_op(op::ConvWeightGradient{window, groups}, {x, g})),
                expected, 1e-11);

    // The end pad gives back the pixels that the last window did not reach.
    for (int axis = 0; axis < window.rank(); ++axis) {
      const auto k = static_cast<size_t>(axis);
      const int64_t covered = (y.shape()[axis + 1] - 1) * window.stride[axis] +
                              (window.kernel[axis] - 1) * window.dilation[axis] + 1;
      window.pad_end[k] = covered - window.pad_begin[k] - x.shape()[axis + 1];
    }
    EXPECT_NEAR(inner_product(x, run_op(op::ConvTranspose{window, groups}, {g, weights})), expected,
                1e-11);
  }
}

// A maximum is linear too, as long as the same elements win.
TEST(Reference, PoolGradientsAreAdjoints) {
  using Kind = op::Pool::Kind;
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    op::Pool pool{static_cast<Kind>(i % 4), any_window(random, 1 + i % 3 / 2)};
    if (pool.kind == Kind::kMax) pool.window = square(3, 1 + i % 3);
    pool.window.ceil_mode = random.chance(0.5);
    const Tensor x = any_image(random, pool.window, 2);
    const Tensor y = run_op(pool, {x});
    const Tensor g = random.tensor(DType::kF64, y.shape());
    EXPECT_NEAR(inner_product(x, run_op(op::PoolGradient{pool}, {x, g})), inner_product(y, g),
                1e-11);
  }
}

TEST(Reference, RandomIsUniformAndFollowsFromTheKey) {
  constexpr int kCount = 16000;
  const auto draw = [](int64_t a, int64_t b, int64_t count) {
    return run_op(op::Random{{count}}, {ints({2}, {a, b})}).to_floats();
  };
  const std::vector<double> values = draw(1, 2, kCount);
  EXPECT_EQ(draw(1, 2, 5), std::vector(values.begin(), values.begin() + 5));
  EXPECT_NE(draw(1, 2, 5), draw(1, 3, 5));
  EXPECT_NE(draw(1, 2, 5), draw(2, 2, 5));
  EXPECT_NE(draw(1, 0, 1), draw(2, 0, 1));

  int bins[16] = {};
  for (const double value : values) {
    ASSERT_TRUE(value >= 0 && value < 1) << value;
    ++bins[static_cast<int>(value * 16)];
  }
  // Five standard deviations.
  for (const int bin : bins) EXPECT_NEAR(bin, kCount / 16.0, 5 * std::sqrt(kCount / 16.0));
}

}  // namespace
}  // namespace twite::test
