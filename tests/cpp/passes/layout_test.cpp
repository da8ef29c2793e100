// The passes that move and drop transposes, on channels-first networks as importers give them.
#include <algorithm>

#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

using make::channels_first;
using make::channels_last;
using make::reshape;
using make::transpose;

struct PassLayout : PassTest {
  PassLayout()
      : PassTest({"simplify", "fold_constants", "sink_transposes", "drop_unit_transposes"}) {}

  // A channels-first convolution.
  Value layer(Value x, int64_t outputs = 4) {
    return channels_first(conv(channels_last(x), outputs));
  }
  // A channels-first result of one, of 4 channels.
  Value features() { return channels_first(conv(input({n_, h_, w_, 2}), 4)); }

  // The outline between two convolutions, where the graph's own ends are channels-last.
  std::string between(const std::function<Value(Value)>& step) {
    const std::string words = after(channels_last(layer(step(features()))));
    const size_t begin = words.find("conv ") + 5;
    const size_t end = words.rfind(" conv");
    return end < begin ? "" : words.substr(begin, end - begin);
  }
};

TEST_F(PassLayout, LeavesOneTransposeAtEachEndOfANetwork) {
  const Value x = layer(input({n_, 3, h_, w_}));
  EXPECT_EQ(after(relu(x + layer(relu(x) * weights({4, 1, 1})))),
            "transpose conv clamp mul conv add clamp transpose");
}

TEST_F(PassLayout, PassesOperatorsThatWorkInAnyLayout) {
  const auto applying = [&](const Op& op) {
    return between([&](Value x) { return builder().add(op, {x}); });
  };
  EXPECT_EQ(applying(op::Pad{op::Pad::Mode::kReflect, {0, 1, 2, 0}, {0, 0, 1, 3}}), "pad");
  EXPECT_EQ(applying(op::Slice{{0, 3, 1, 0}, {1, -2, 1, 2}, {n_, 2, h_ - 1, 3}}), "slice");
  EXPECT_EQ(applying(op::Reduce{Reduction::kMax, {1, 3}}), "reduce");
  EXPECT_EQ(applying(op::Cumulative{Reduction::kSum, 1}), "cumulative");
  EXPECT_EQ(applying(op::Softmax{1}), "softmax");
  EXPECT_EQ(applying(op::Normalize{{2, 3}, 0.1F}), "normalize");
  EXPECT_EQ(applying(op::Resize{{{1, 5}, {3, w_ * 2}}, op::Resize::Filter::kLinear}), "resize");
  EXPECT_EQ(between([](Value x) { return make::concat(std::array{x, relu(x)}, 1); }),
            "clamp concat");
}

TEST_F(PassLayout, StopsWhereAnOperatorNeedsTheLayout) {
  EXPECT_EQ(between([&](Value x) { return builder().add(op::Softmax{3}, {x}); }),
            "transpose softmax transpose");
  EXPECT_EQ(between([&](Value x) { return make::matmul(x, input({w_, 3})); }),
            "transpose matmul transpose");
}

TEST_F(PassLayout, KeepsAChannelShuffleInsideThePixel) {
  EXPECT_EQ(between([&](Value x) {
              const Value groups = reshape(x, {n_, 2, 2, h_, w_});
              return reshape(transpose(groups, {0, 2, 1, 3, 4}), {n_, 4, h_, w_});
            }),
            "reshape transpose reshape");
}

TEST_F(PassLayout, MovesAPixelShuffleOnce) {
  const std::string words = between([&](Value x) {
    const Value blocks = reshape(x, {n_, 1, 2, 2, h_, w_});
    return reshape(transpose(blocks, {0, 1, 4, 2, 5, 3}), {n_, 1, h_ * 2, w_ * 2});
  });
  EXPECT_EQ(words, "reshape transpose reshape");
}

TEST_F(PassLayout, MovesNothingForTheHeadOfAClassifierOrADetector) {
  EXPECT_EQ(after(reshape(make::reduce(features(), Reduction::kMean, {2, 3}), {n_, 4})),
            "conv reduce reshape");
  EXPECT_EQ(after(transpose(reshape(features(), {n_, 4, h_ * w_}), {0, 2, 1})), "conv reshape");
}

TEST_F(PassLayout, TransposesBeforeTheLastEnlargement) {
  EXPECT_EQ(after(builder().add(op::Resize{{{2, h_ * 4}, {3, w_ * 4}}}, {features()})),
            "conv transpose resize");
}

TEST_F(PassLayout, DropsOnlyTransposesOfAxesThatAreOne) {
  EXPECT_EQ(after(channels_last(input({n_, 1, h_, w_}))), "reshape");
  EXPECT_EQ(after(channels_last(input({1, n_, h_, w_}))), "transpose");
}

TEST_F(PassLayout, PicksOneIndexFromWhatIsStored) {
  const auto picked = [&](const Dims& order, int64_t axis, const Dims& back) {
    const Value x = transpose(input({n_, 3, h_, 4}), order);
    return after(transpose(make::gather(x, make::scalar(builder(), DType::kI64, 2), axis), back));
  };
  EXPECT_EQ(picked({1, 2, 0, 3}, 0, {1, 0, 2}), "gather");
  EXPECT_EQ(picked({3, 0, 1, 2}, 2, {1, 2, 0}), "gather");
  EXPECT_EQ(picked({3, 0, 1, 2}, 0, {1, 0, 2}), "transpose gather transpose");
}

// Sizes are few and alike, so that a mixed-up axis would still fit.
TEST_F(PassLayout, KeepsEveryElementThroughAnyReshape) {
  for (int i = 0; i < 600 && !HasFailure(); ++i) {
    Shape factors(5);
    for (Size& factor : factors) factor = random_.pick<Size>({1, 1, 2, 2, 3, n_});
    Value x = input(factors);
    for (int step = 0; step < 3; ++step) {
      const Dims order = random_.permutation(x.rank());
      x = transpose(x, order);
      if (random_.chance(0.5)) std::swap(factors[0], factors[random_.integer(0, 4)]);
      Shape shape{1};
      for (const Size& factor : step == 0 ? x.shape() : factors) {
        if (random_.chance(0.6)) shape.emplace_back(1);
        shape.back() = shape.back() * factor;
      }
      x = reshape(x, shape);
    }
    after({x}, 0);
  }
}

}  // namespace
}  // namespace twite::test
