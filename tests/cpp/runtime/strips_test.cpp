// Layers that run in strips, against the same layers one by one.
#include "backends/cpu/cpu.h"
#include "backends/windows.h"
#include "runtime/built_model.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

using Layers = std::function<Value(Value x, Random& random)>;

Value convolved(Value x, const Window& window, int64_t outputs, int64_t groups, Random& random) {
  const int64_t inputs = x.size(-1).evaluate({}) / groups;
  const Tensor weights = random.floats({outputs, inputs, window.kernel[0], window.kernel[1]});
  const Value operands[] = {x, make::constant(x.builder(), weights)};
  return x.builder().add(op::Conv{window, groups}, operands);
}

Value pooled(Value x, op::Pool::Kind kind, const Window& window) {
  return x.builder().add(op::Pool{kind, window}, {&x, 1});
}

// Over four megabytes for each 10,000 pixels, which is more than any core's cache holds.
Value widened(Value x, Random& random) { return convolved(x, square(1, 1), 104, 1, random); }

BuiltModel of_layers(const Layers& layers, const ModelOptions& options) {
  const auto build = [layers](Builder& /*builder*/, const Values& in) -> Values {
    Random random(3);
    return {layers(in[0], random)};
  };
  return {{input_spec("x", DType::kF32, {"n", "height", "width", "2"})}, 1, build, options};
}

uint64_t arena_for(const BuiltModel& model, const Tensor& x) {
  TensorList inputs;
  TensorList outputs;
  Report report;
  fill(inputs, {{"x", x}});
  model->run(inputs, outputs, nullptr, &report);
  return report.arena_bytes;
}

// The first shape must go in strips, which shows in the arena.
void expect_the_same_in_strips(const Layers& layers, const std::vector<Dims>& shapes) {
  const BuiltModel whole =
      of_layers(layers, {.threads = 1, .disabled_optimizations = {kStripsOptimization}});
  const BuiltModel alone = of_layers(layers, {.threads = 1});
  const BuiltModel shared = of_layers(layers, {.threads = 2});
  Random random(4);
  for (const Dims& shape : shapes) {
    const Tensor x = random.floats(shape);
    const Tensor expected = whole.run({{"x", x}})[0];
    EXPECT_TRUE(identical(alone.run({{"x", x}})[0], expected)) << str(shape);
    EXPECT_TRUE(identical(shared.run({{"x", x}})[0], expected)) << str(shape);
    if (&shape == shapes.data()) {
      EXPECT_LT(arena_for(alone, x), arena_for(whole, x) * 2 / 3);
    }
  }
}

TEST(Strips, AnInvertedResidualAtSizesThatComeAndGo) {
  const auto layers = [](Value x, Random& random) {
    const Value wide = make::map(widened(x, random), UnaryFn::kClamp, 0, 6);
    const Value mixed = convolved(wide, square(3, 1), 104, 104, random);
    return convolved(mixed, square(1, 1), 2, 1, random) + x;
  };
  expect_the_same_in_strips(layers, {{1, 173, 59, 2}, {1, 3, 5, 2}, {3, 41, 37, 2}});
}

TEST(Strips, WindowsThatSkipReachFarAndHangOver) {
  const auto layers = [](Value x, Random& random) {
    const Window uneven{{3, 1}, {1, 1}, {2, 1}, {3, 0}, {1, 0}};
    Window hanging{{3, 2}, {3, 1}, {1, 1}, {1, 0}, {0, 0}};
    hanging.ceil_mode = true;
    const Window skipping{{1, 1}, {2, 1}, {1, 1}, {0, 0}, {0, 0}};
    x = convolved(convolved(widened(x, random), uneven, 104, 104, random), skipping, 104, 104,
                  random);
    return pooled(x, op::Pool::Kind::kMeanWithPadding, hanging);
  };
  expect_the_same_in_strips(layers, {{1, 290, 35, 2}, {2, 87, 33, 2}});
}

TEST(Strips, AWindowOfNothingButPaddingRunsWhole) {
  const auto layers = [](Value x, Random& random) {
    const Window padded{{1, 1}, {1, 1}, {1, 1}, {2, 0}, {3, 0}};
    x = pooled(widened(x, random), op::Pool::Kind::kMax, square(3, 2));
    return convolved(x, padded, 3, 1, random);
  };
  expect_the_same_in_strips(layers, {{1, 150, 70, 2}});
}

TEST(Strips, OperandsThatBroadcastAndAResultInAConcat) {
  const auto layers = [](Value x, Random& random) {
    const Value of_image = make::reduce(x, Reduction::kMax, {1, 2, 3});
    const Value of_row = make::reduce(x, Reduction::kMin, {2, 3});
    const Value narrow =
        convolved(of_row + widened(x, random) * of_image, square(1, 1), 3, 1, random);
    const Value parts[] = {x, narrow};
    return make::concat(parts, 3);
  };
  expect_the_same_in_strips(layers, {{3, 70, 49, 2}, {1, 97, 31, 2}});
}

TEST(Strips, ARepeatedCallAllocatesNothing) {
  const auto layers = [](Value x, Random& random) {
    return pooled(widened(x, random), op::Pool::Kind::kMax, square(3, 2));
  };
  const Tensor x = Random(5).floats({1, 150, 70, 2});
  EXPECT_EQ(of_layers(layers, {.threads = 2}).allocations_when_repeated({{"x", x}}), 0);
}

}  // namespace
}  // namespace twite::test
