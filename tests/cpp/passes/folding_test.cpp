// The passes that compute ahead of time, or find a cheaper equal.
#include <cmath>

#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

using make::binary;
using make::cast;
using make::map;
using make::scalar_like;

struct PassSimplify : PassTest {
  PassSimplify() : PassTest({"simplify", "sink_broadcasts", "fold_constants"}) {}

  Value padded(Value x, const Shape& pads, double value = 0) {
    return builder().add(op::Pad{op::Pad::Mode::kConstant, pads, pads}, {x, scalar_like(x, value)});
  }
  Value pooled(op::Pool::Kind kind, const Window& window, const Shape& shape) {
    return builder().add(op::Pool{kind, window}, {input(shape)});
  }
};

TEST_F(PassSimplify, DropsNeutralScalars) {
  EXPECT_EQ(after((input({h_}) * 1 + 0 - 0) / 1), "");
  Value x = input({h_});
  EXPECT_EQ(after(scalar_like(x, 0) - x), "sub");
  x = input({h_});
  EXPECT_EQ(after(scalar_like(x, 1) / x), "div");
  EXPECT_EQ(after(input({h_}) * 0), "mul");  // An infinity times 0 is NaN.
}

TEST_F(PassSimplify, ReplacesCommonPowers) {
  const std::pair<double, const char*> cases[] = {{1, ""},        {2, "mul"},
                                                  {3, "mul mul"}, {-1, "reciprocal"},
                                                  {0.5, "sqrt"},  {-0.5, "sqrt reciprocal"},
                                                  {2.5, "pow"}};
  for (const auto& [exponent, expected] : cases) {
    const Value x = input({n_, w_});
    EXPECT_EQ(after(binary(BinaryFn::kPow, x, scalar_like(x, exponent))), expected);
  }
}

TEST_F(PassSimplify, JoinsClampsWhoseRangesMeet) {
  const auto limited = [&](double low, double high) {
    const Value x = input({h_, w_});
    return after(binary(BinaryFn::kMin, scalar_like(x, high),
                        binary(BinaryFn::kMax, x, scalar_like(x, low))));
  };
  EXPECT_EQ(limited(0, 1), "clamp");
  EXPECT_EQ(limited(1, 0), "clamp clamp");
  EXPECT_EQ(limited(std::nan(""), 1), "max clamp");
  EXPECT_EQ(after(relu(map(input({h_}), UnaryFn::kClamp, 1, -1))), "clamp clamp");
}

TEST_F(PassSimplify, DropsABroadcastThatItsReaderDoesAnyway) {
  const auto less_a_row = [&](const Shape& shape) {
    const Value x = input(shape);
    return after(x - make::broadcast(input({1, 3}), {h_, 3}));
  };
  EXPECT_EQ(less_a_row({h_, 3}), "sub");
  input({h_});
  EXPECT_EQ(less_a_row({1, 3}), "sub broadcast");
}

TEST_F(PassSimplify, KeepsABroadcastOfASizeThatMayBeOne) {
  const Value x = input({w_});
  after_unchecked({x - make::broadcast(input({h_}), {w_})});
  const std::vector inputs{floats({3}, {1, 2, 3}), floats({1}, {1})};
  EXPECT_TRUE(identical(interpret(result_, inputs)[0], floats({3}, {0, 1, 2})));
}

TEST_F(PassSimplify, JoinsReshapesAndTransposes) {
  EXPECT_EQ(after(make::reshape(make::reshape(input({h_, 6}), {h_ * 6}), {h_, 2, 3})), "reshape");
  EXPECT_EQ(after(make::channels_first(make::channels_last(input({n_, 3, h_, w_})))), "");
  EXPECT_EQ(after(make::transpose(make::transpose(input({3, 3, 3}), {1, 0, 2}), {0, 2, 1})),
            "transpose");
}

TEST_F(PassSimplify, GivesAMatMulItsOperandsTransposed) {
  const auto product = [&](const Dims& order) {
    const Value a = make::transpose(input({3, 3, 3}), order);
    return after(make::matmul(a, make::transpose(input({5, 3}), {1, 0})));
  };
  EXPECT_EQ(product({0, 2, 1}), "matmul");
  EXPECT_EQ(product({2, 1, 0}), "transpose matmul");
}

TEST_F(PassSimplify, GivesAMatMulTheMatrixThatABatchRepeats) {
  const auto product = [&](const Size& batch) {
    const Value a = input({batch, h_, 3});
    const Value b = make::with_rank(make::transpose(input({5, 3}), {1, 0}), 3);
    return after(make::matmul(a, make::broadcast(b, {n_, 3, 5})));
  };
  EXPECT_EQ(product(n_), "matmul");
  input({n_});
  EXPECT_EQ(product(1), "transpose reshape broadcast matmul");
}

TEST_F(PassSimplify, GivesAConvolutionOnlyZerosAroundTheImage) {
  EXPECT_EQ(after(conv(padded(input({n_, h_, w_, 2}), {0, 2, 1, 0}), 3, square(3, 2))), "conv");
  EXPECT_EQ(after(conv(padded(input({n_, h_, w_, 2}), {0, 2, 1, 0}, 1), 3)), "pad conv");
  EXPECT_EQ(after(conv(padded(input({n_, h_, w_, 2}), {0, 2, 1, 1}), 3)), "pad conv");
  const Shape pads{0, 1, 1, 0};
  const op::Pad reflect{op::Pad::Mode::kReflect, pads, pads};
  EXPECT_EQ(after(conv(builder().add(reflect, {input({n_, h_, w_, 2})}), 3)), "pad conv");
}

TEST_F(PassSimplify, ReducesWhereAWindowCoversTheImage) {
  using Kind = op::Pool::Kind;
  const Window whole{{3, 4}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  for (const Kind kind : {Kind::kMax, Kind::kSum, Kind::kMean, Kind::kMeanWithPadding}) {
    EXPECT_EQ(after(pooled(kind, whole, {n_, 3, 4, 2})), "reduce");
  }
  EXPECT_EQ(after(pooled(Kind::kArgMax, whole, {n_, 3, 4, 2})), "pool");
  EXPECT_EQ(after(pooled(Kind::kMean, whole, {n_, 3, w_, 2})), "pool");
  EXPECT_EQ(after(pooled(Kind::kMean, square(3, 3), {n_, 3, 3, 2})), "pool");
  EXPECT_EQ(after(pooled(Kind::kMax, square(1, 1), {n_, h_, w_, 2})), "");
  EXPECT_EQ(after(pooled(Kind::kMax, square(1, 2), {n_, h_, w_, 2})), "pool");
}

struct PassFoldConstants : PassTest {
  PassFoldConstants() : PassTest({"fold_constants"}) {}
};

TEST_F(PassFoldConstants, LeavesOnlyWhatNeedsTheInput) {
  const Value scale = weights({3}) / map(weights({3}, 1, 2) + 1e-5, UnaryFn::kSqrt);
  EXPECT_EQ(after(input({h_, 3}) * scale), "mul");
  input({h_});
  EXPECT_EQ(after(make::broadcast(weights({3}) * 2, {h_, 3})), "broadcast");
  input({h_});
  EXPECT_EQ(after(make::slice(weights({9}), 0, h_, 2)), "slice");
}

TEST_F(PassFoldConstants, ReshapesAndWidensAWeightWithoutCopyingIt) {
  const Value half = make::constant(builder(), random_.tensor(DType::kF16, {6}));
  EXPECT_EQ(after(make::reshape(cast(half, DType::kF32), {2, 3})), "");
  EXPECT_EQ(result_[result_.outputs[0].value].constant->view_depth(), 2);
}

TEST_F(PassFoldConstants, KeepsQuantizedWeightsSmall) {
  const auto bytes = [&](int64_t count) {
    return make::constant(builder(), random_.tensor(DType::kI8, {count}, -99, 99));
  };
  EXPECT_EQ(after(builder().add(op::Dequantize{}, {bytes(9), weights({1}), bytes(1)})),
            "dequantize");
}

TEST_F(PassFoldConstants, LeavesLargeResultsAndLongWork) {
  EXPECT_EQ(after_unchecked({make::broadcast(weights({1}), {1 << 15, 1 << 15})}), "broadcast");
  EXPECT_EQ(after_unchecked({make::matmul(weights({300, 300}), weights({300, 300}))}), "matmul");
  EXPECT_EQ(after(make::matmul(weights({3, 4}), weights({4, 5}))), "");
  const Value steps = weights({1, 1, 4096, 1});
  EXPECT_EQ(after_unchecked({builder().add(op::Attention{}, {steps, steps, steps})}), "attention");
}

TEST_F(PassFoldConstants, LeavesABlendAlongManyAxes) {
  const auto blended = [&](int rank) {
    op::Resize resize{.filter = op::Resize::Filter::kCubic};
    for (int axis = 0; axis < rank; ++axis) resize.axes.push_back({axis, 3});
    return after_unchecked({builder().add(resize, {weights(Dims::filled(rank, 2))})});
  };
  EXPECT_EQ(blended(2), "");
  EXPECT_EQ(blended(7), "resize");
}

TEST_F(PassFoldConstants, LeavesBadDataToTheCallThatReachesIt) {
  const Value index = make::constant(builder(), ints({1}, {3}));
  EXPECT_EQ(after_unchecked({make::gather(weights({3}), index, 0)}), "gather");
}

struct PassFoldBatchNorm : PassTest {
  PassFoldBatchNorm() : PassTest({"fold_constants", "fold_batch_norm"}) {}

  Value normalized(Value x) {
    const Dims channels{x.size(-1).evaluate({})};
    const Value centered = x - weights(channels);
    const Value divided = centered / weights(channels, 0.5, 2);
    const Value scaled = weights(channels) * divided;
    return scaled + weights(channels);
  }
  Value image() { return input({n_, h_, w_, 4}); }
  Value transposed_conv(int64_t groups, int64_t outputs) {
    return builder().add(op::ConvTranspose{square(3, 2), groups},
                         {image(), weights({4, outputs, 3, 3})});
  }
};

// The weights are square, so that scaling the wrong axis of them would not be refused.
TEST_F(PassFoldBatchNorm, FoldsIntoEveryKindOfProduct) {
  for (const int64_t groups : {1, 2, 4}) {
    EXPECT_EQ(after(normalized(conv(image(), 4, square(3, 1), groups))), "conv+bias");
  }
  for (const bool transposed : {false, true}) {
    const op::MatMul matmul{.transpose_b = transposed};
    EXPECT_EQ(after(normalized(builder().add(matmul, {image(), weights({4, 4})}))), "matmul+bias");
  }
  EXPECT_EQ(after(normalized(transposed_conv(1, 4))), "conv_transpose+bias");
  EXPECT_EQ(after(normalized(transposed_conv(4, 1))), "conv_transpose+bias");
  EXPECT_EQ(after(conv(image(), 4) * 3), "conv");
}

TEST_F(PassFoldBatchNorm, LooksThroughAReshapeThatKeepsTheChannels) {
  EXPECT_EQ(after(normalized(make::reshape(conv(image(), 4), {n_, h_ * w_, 4}))),
            "conv+bias reshape");
  const Value regrouped = make::reshape(conv(image(), 4), {n_, h_ * w_ * 2, 2});
  EXPECT_EQ(after(regrouped * weights({2})), "conv reshape mul");
}

TEST_F(PassFoldBatchNorm, LeavesWhatItCannotFold) {
  const Value shared = conv(image(), 4);
  EXPECT_EQ(after({shared * weights({4}), shared}), "conv mul");
  EXPECT_EQ(after(conv(input({1, 4, 4, 4}), 4) * weights({4, 1})), "conv mul");
  EXPECT_EQ(after(conv(image(), 1) * weights({4})), "conv mul");
  EXPECT_EQ(after(weights({4}) - conv(image(), 4)), "conv sub");
  EXPECT_EQ(after(conv(image(), 4) / 0), "conv div");
  EXPECT_EQ(after(transposed_conv(2, 2) * weights({4})), "conv_transpose mul");
  EXPECT_EQ(after(make::matmul(input({h_, 4}), input({4, 4})) * 2), "matmul mul");
  const op::MatMul activated{.epilogue = {.activation = {UnaryFn::kTanh}}};
  EXPECT_EQ(after(builder().add(activated, {image(), weights({4, 4})}) + 2), "matmul+tanh add");
  const Value x = image();
  const op::MatMul summed{.epilogue = {.residual = true}};
  EXPECT_EQ(after(builder().add(summed, {x, weights({4, 4}), x}) * 2), "matmul+residual mul");
}

struct PassWidenFloats : PassTest {
  PassWidenFloats() : PassTest({"widen_floats", "fold_constants"}) {}
};

TEST_F(PassWidenFloats, RoundsOnlyAtTheEnd) {
  const Value x = input({2}, DType::kF16);
  EXPECT_EQ(after_unchecked({make::reshape(x + 2048, {2, 1}) - 2048}), "cast add reshape sub cast");
  const Tensor y = interpret(result_, {floats({2}, {0.25, 0.5}, DType::kF16)})[0];
  EXPECT_TRUE(identical(y, floats({2, 1}, {0.25, 0.5}, DType::kF16)));
}

TEST_F(PassWidenFloats, KeepsTheRoundingThatTheFileAsksFor) {
  const Value rounded = cast(input({h_, w_}), DType::kBF16);
  after({cast(rounded * 2, DType::kF32)}, 0);
}

TEST_F(PassWidenFloats, LeavesATableNarrow) {
  const Value table = make::constant(builder(), random_.tensor(DType::kF16, {5, 3}));
  const Value rows = make::gather(table, input({h_}, DType::kI64), 0);
  EXPECT_EQ(after(map(rows, UnaryFn::kAbs)), "gather cast abs cast");
}

}  // namespace
}  // namespace twite::test
