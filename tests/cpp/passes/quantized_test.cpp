// The passes that gather Quantize and Dequantize nodes into op::Quantized.
#include "graph/quantized.h"

#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

constexpr Grid kSigned{DType::kI8, 0.03F, -5};
constexpr Grid kUnsigned{DType::kU8, 0.05F, 120};

class PassQuantized : public PassTest {
 protected:
  Value filled(DType dtype, double value, int rank) {
    return make::constant(builder(), floats(Dims::filled(rank, 1), {value}, dtype));
  }
  Value convert(const Op& op, Value x, const Grid& grid) {
    return builder().add(op, {x, filled(DType::kF32, grid.scale, x.rank()),
                              filled(grid.dtype, grid.zero_point, x.rank())});
  }
  Value q(Value x, const Grid& grid = kSigned) { return convert(op::Quantize{}, x, grid); }
  Value dq(Value x, const Grid& grid = kSigned) { return convert(op::Dequantize{}, x, grid); }
  Value rounded(Value x, const Grid& grid = kSigned) { return dq(q(x, grid), grid); }
  Value bytes(const Shape& shape) { return dq(input(shape, DType::kI8)); }

  Value coded(const Dims& shape, const Dims& entries, DType dtype = DType::kI8,
              op::Dequantize op = {}, DType scale = DType::kF32) {
    const auto any = [&](DType type, const Dims& dims, double low, double high) {
      return make::constant(builder(), random_.tensor(type, dims, low, high));
    };
    return builder().add(
        op, {any(dtype, shape, -7, 7), any(scale, entries, 0.05, 0.2), any(dtype, entries, -2, 2)});
  }

  // Channels-first, as an ONNX file has it.
  Value layer(Value x, int64_t outputs, const Window& window = square(3, 1)) {
    const int64_t inputs = x.size(1).evaluate({});
    const Value filters =
        coded({outputs, inputs, window.kernel[0], window.kernel[1]}, {outputs, 1, 1, 1});
    return make::channels_first(
        builder().add(op::Conv{window, 1, {.bias = true}},
                      {make::channels_last(x), filters, coded({outputs}, {outputs}, DType::kI32)}));
  }

  int64_t largest_float_constant() const {
    int64_t most = 0;
    for (const ValueInfo& info : result_.values) {
      if (info.constant && is_float(info.type.dtype)) most = std::max(most, info.constant->count());
    }
    return most;
  }
};

TEST_F(PassQuantized, LeavesOneNodeForEachLayerOfAChannelsFirstFile) {
  const Value x = rounded(input({n_, 3, h_, w_}));
  const Value a = rounded(relu(layer(x, 4)), kUnsigned);
  const Value sum = rounded(relu(a + rounded(layer(a, 4))));
  const Value mean = make::reduce(sum, Reduction::kMean, {2, 3});
  const Value flat = rounded(make::reshape(rounded(mean), {n_, 4}));
  const Value logits = rounded(make::matmul(flat, coded({4, 5}, {1, 5})) + coded({5}, {1}));
  EXPECT_EQ(after(q(builder().add(op::Softmax{1}, {logits}), kUnsigned)),
            "quantize transpose conv+bias+clamp[qqq>q] conv+bias[qqq>q] add+clamp[qq>q] "
            "reduce[q>q] reshape matmul+bias[qqq>q] softmax[q>q]");
}

TEST_F(PassQuantized, CancelsPairsOnOneGridAndRequantizesBetweenTwo) {
  EXPECT_EQ(after(q(bytes({h_}))), "");
  EXPECT_EQ(after(q(bytes({h_}), kUnsigned)), "identity[q>q]");
  EXPECT_EQ(after(rounded(input({h_}))), "quantize dequantize");
  EXPECT_EQ(after(q(make::map(bytes({h_}), UnaryFn::kClamp, -9, 9))), "");
  EXPECT_EQ(after(q(relu(rounded(bytes({h_}) * bytes({h_}))))), "mul+clamp[qq>q]");
}

TEST_F(PassQuantized, SkipsChangesOfSignednessAtEitherEnd) {
  const Grid shifted{DType::kU8, kSigned.scale, kSigned.zero_point + 128};
  const Value x = rounded(dq(input({h_, 4}, DType::kU8), shifted));
  EXPECT_EQ(after(q(rounded(make::matmul(x, coded({4, 3}, {1, 3}))), shifted)), "matmul[qq>q]");
  EXPECT_EQ(after(q(bytes({h_}), shifted)), "identity[q>q]");
}

TEST_F(PassQuantized, MovesIntegers) {
  Value x = make::slice(make::transpose(bytes({h_, w_}), {1, 0}), 0, 1, 3, 2);
  x = make::broadcast(make::reshape(x, {1, 3, h_}), {2, 3, h_});
  x = make::gather(x, make::constant(builder(), ints({2}, {2, -3})), 1);
  EXPECT_EQ(after(q(x)), "slice reshape broadcast transpose gather");

  const op::Pad pad{op::Pad::Mode::kConstant, {1}, {2}};
  EXPECT_EQ(after(q(builder().add(pad, {bytes({h_}), filled(DType::kF32, 0.4, 0)}))), "pad");
  EXPECT_EQ(
      after(q(make::concat(std::array{bytes({h_}), dq(input({3}, DType::kU8), kUnsigned)}, 0))),
      "identity[q>q] concat");
  EXPECT_EQ(
      after(builder().add(op::Pool{op::Pool::Kind::kMax, square(2, 2)}, {bytes({1, h_, w_, 2})})),
      "pool[q>q] dequantize");
  EXPECT_EQ(after(builder().add(op::Resize{{{1, w_ * 2}}}, {bytes({h_, w_})})),
            "resize[q>q] dequantize");
}

TEST_F(PassQuantized, FoldsPaddingWithZeroIntoTheConvolution) {
  const auto padded = [&](double value) {
    const op::Pad pad{op::Pad::Mode::kConstant, {0, 0, 0, 1}, {0, 0, 2, 1}};
    const Value x = builder().add(pad, {bytes({1, 2, h_, w_}), filled(DType::kF32, value, 0)});
    return after(q(layer(rounded(x), 3)));
  };
  EXPECT_EQ(padded(0), "transpose conv+bias[qqq>q] transpose");
  EXPECT_EQ(padded(1), "pad transpose conv+bias[qqq>q] transpose");
}

TEST_F(PassQuantized, MakesOneLayerOfAFunctionBetweenGrids) {
  Value x = bytes({h_, w_});
  EXPECT_EQ(after(q(x * make::map(x, UnaryFn::kSigmoid), kUnsigned)), "silu[q>q]");
  x = bytes({h_, w_});
  EXPECT_EQ(after(q(make::map(x * coded({1, 1}, {1, 1}), UnaryFn::kTanh))),
            "chain(mul tanh)[qf>q]");
  x = bytes({h_, w_});
  EXPECT_EQ(after(q(x * rounded(make::map(x, UnaryFn::kSigmoid), kUnsigned))),
            "chain(sigmoid div round clamp mul mul)[qf>q]");
  x = bytes({h_, w_});
  EXPECT_EQ(after(q(bytes({h_, w_}) * rounded(make::map(x, UnaryFn::kSigmoid)))),
            "sigmoid[q>q] mul[qq>q]");
  // A float for each channel is in no form.
  EXPECT_EQ(after(q(bytes({h_, 3}) * weights({3}))), "dequantize mul quantize");
}

TEST_F(PassQuantized, GivesAFloatResultWhereBytesCannotBeHad) {
  const auto dense = [&](Value x) { return make::matmul(x, coded({6, 6}, {1, 6})); };
  Value x = bytes({h_, 6});
  EXPECT_EQ(after(q(dense(x) + x)), "dequantize matmul+residual[qqf>f] quantize");
  EXPECT_EQ(after(q(make::map(dense(bytes({h_, 6})), UnaryFn::kTanh))),
            "matmul+tanh[qq>f] quantize");
  x = dense(bytes({h_, 6}));
  EXPECT_EQ(after({x, q(x)}), "matmul[qq>f] quantize");
  x = dense(bytes({h_, 6}));
  EXPECT_EQ(after(relu(x + input({6}))), "matmul[qq>f] reshape chain(add clamp)");
  EXPECT_EQ(after(dense(make::transpose(bytes({6, h_}), {1, 0}))), "transpose matmul[qq>f]");

  x = input({h_, 6});
  const Value scale = make::reduce(make::map(x, UnaryFn::kAbs), Reduction::kMax, {1}) / 127;
  const Value zero = make::broadcast(filled(DType::kI8, 0, 2), scale.shape());
  x = builder().add(op::Dequantize{},
                    {builder().add(op::Quantize{}, {x, scale, zero}), scale, zero});
  EXPECT_EQ(after(q(dense(x))), "abs reduce div broadcast quantize matmul[qq>f] quantize");
}

TEST_F(PassQuantized, KeepsWeightsNarrowWhateverIsDoneToThem) {
  const auto through = [&](Value matrix) {
    const Value y = make::matmul(input({n_, h_, matrix.size(-2)}), matrix);
    const std::string words = after(y);
    EXPECT_LE(largest_float_constant(), 24);
    return words;
  };
  for (const DType dtype : {DType::kI8, DType::kI4}) {
    EXPECT_EQ(through(make::transpose(coded({6, 16}, {6, 2}, dtype, {1, 8}), {1, 0})),
              "matmul[fq>f]");
    EXPECT_EQ(through(make::reshape(coded({12, 2, 8}, {12, 2, 1}, dtype), {12, 16})),
              "matmul[fq>f]");
    EXPECT_EQ(through(make::reshape(coded({6, 16}, {6, 1}, dtype), {1, 12, 8})), "matmul[fq>f]");
    EXPECT_EQ(through(make::slice(coded({20, 6}, {3, 6}, dtype, {0, 8}), 0, 8, 12)),
              "matmul[fq>f]");
    const Value turned = make::transpose(coded({5, 3, 4}, {5, 1, 1}, dtype), {2, 1, 0});
    EXPECT_EQ(through(make::reshape(turned, {12, 5})), "matmul[fq>f]");
    const std::array gates{coded({8, 5}, {1, 1}, dtype), coded({8, 7}, {1, 7}, dtype)};
    EXPECT_EQ(through(make::concat(gates, 1)), "matmul[fq>f]");
  }
  // Here the scales cannot follow, so the weights are expanded in each run.
  const Value joined = make::reshape(coded({80, 9, 8}, {1, 1, 8}), {80, 72});
  EXPECT_EQ(through(joined), "dequantize reshape matmul");
}

TEST_F(PassQuantized, GathersFromATiedTableBeforeDequantizing) {
  for (const auto& [entries, blocks] :
       {std::pair{Dims{9, 2}, op::Dequantize{1, 4}}, std::pair{Dims{3, 8}, op::Dequantize{0, 4}}}) {
    const Value table = coded({9, 8}, entries, DType::kI4, blocks);
    const Value rows = make::gather(table, input({n_, h_}, DType::kI64), 0);
    const std::string words = after(make::matmul(rows, make::transpose(table, {1, 0})));
    EXPECT_TRUE(words.ends_with("gather gather dequantize matmul[fq>f]")) << words;
    EXPECT_LE(largest_float_constant(), 24);
  }
}

TEST_F(PassQuantized, WidensHalfScalesAndFoldsABatchNormIntoThem) {
  Value x = input({h_, 8}, DType::kF16);
  Value y = make::matmul(x, coded({8, 6}, {2, 6}, DType::kI4, {0, 4}, DType::kF16));
  EXPECT_EQ(after({y}, 4e-3), "cast matmul[fq>f] cast");
  x = input({h_, 8}, DType::kF16);
  y = make::matmul(x, make::cast(coded({8, 6}, {1, 6}), DType::kF16));
  EXPECT_EQ(after({y}, 4e-3), "cast matmul[fq>f] cast");

  y = layer(input({1, 1, h_, w_}), 3) * make::along_axis(weights({3}, 0.5, 2), 1, 4);
  EXPECT_EQ(after(relu(y + make::along_axis(weights({3}), 1, 4))),
            "reshape conv+bias+clamp[fqf>f] transpose");
}

TEST_F(PassQuantized, ExpandsOnlySmallConstants) {
  EXPECT_EQ(after(input({h_, 8}) * coded({8}, {1})), "mul");
  EXPECT_EQ(after(input({5000}) * coded({5000}, {1})), "dequantize mul");
}

TEST_F(PassQuantized, RaisesNothingBeforeGradients) {
  after(q(layer(bytes({1, 2, h_, w_}), 3)));
  const Graph early = optimize(original_, {.evaluator = evaluate_node, .before_gradients = true});
  EXPECT_EQ(outline(early).find('['), std::string::npos) << outline(early);
  EXPECT_EQ(outline(optimized(early)), "transpose conv+bias[qqq>q] transpose");
}

}  // namespace
}  // namespace twite::test
