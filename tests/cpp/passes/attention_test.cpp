// The passes that prepare a transformer.
#include <limits>

#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

struct PassAttention : PassTest {
  static constexpr double kHidden = -std::numeric_limits<double>::infinity();

  // [batch, heads, positions, depth], from an input that has positions before heads.
  Value heads(int64_t count = 2) {
    return make::transpose(input({n_, h_, count, 4}), {0, 2, 1, 3});
  }
  Value scores() {
    const Value query = heads();
    return make::matmul(query, make::transpose(heads(), {0, 1, 3, 2}));
  }
  Value softmax(Value x, int axis = 3) { return builder().add(op::Softmax{axis}, {x}); }
  Value attend(Value weights) {
    return make::transpose(make::matmul(weights, heads()), {0, 2, 1, 3});
  }
  Value filled(Value x, double fill) {
    return make::select(input({n_, 1, h_, h_}, DType::kBool), make::scalar_like(x, fill), x);
  }
  bool fuses(Value output) { return after(output).find("attention") != std::string::npos; }
};

TEST_F(PassAttention, TakesInScalesMasksAndTransposes) {
  EXPECT_EQ(after(attend(softmax(scores() / 2))), "attention");
  const Value scaled = scores() * 0.5;
  EXPECT_EQ(after(attend(softmax(scaled + input({n_, 1, 1, h_})))), "attention");
  EXPECT_EQ(after(attend(softmax(filled(scores(), -1e9)))), "select attention");
}

TEST_F(PassAttention, LooksThroughJoinedBatchAndHeads) {
  const auto joined = [&](Value x) { return make::reshape(x, {n_ * 2, x.size(2), x.size(3)}); };
  const Value query = joined(heads() * 0.5);
  const Value key = joined(make::transpose(heads(), {0, 1, 3, 2}) * 0.5);
  const Value weights = softmax(make::reshape(make::matmul(query, key), {n_, 2, h_, h_}));
  const Value result = make::matmul(joined(weights), joined(heads()));
  EXPECT_EQ(after(make::transpose(make::reshape(result, {n_, 2, h_, 4}), {0, 2, 1, 3})),
            "attention");
}

TEST_F(PassAttention, KeepsTheGuardForRowsThatAreMaskedWhole) {
  const Value weights = softmax(filled(scores(), kHidden));
  const Value guarded =
      make::select(make::map(weights, UnaryFn::kIsNan), make::scalar_like(weights, 0), weights);
  EXPECT_EQ(after(attend(guarded)), "select attention");

  const Value masked = filled(scores(), kHidden);
  const Value hidden = make::binary(BinaryFn::kEqual, masked, make::scalar_like(masked, kHidden));
  const Value any_seen = make::reduce(make::map(hidden, UnaryFn::kNot), Reduction::kMax, {3});
  EXPECT_EQ(after(attend(make::select(make::map(any_seen, UnaryFn::kNot),
                                      make::scalar_like(masked, 0), softmax(masked)))),
            "select attention");
}

TEST_F(PassAttention, LeavesWhatOnlyLooksLikeIt) {
  EXPECT_FALSE(fuses(attend(softmax(scores(), 2))));
  EXPECT_FALSE(fuses(attend(softmax(filled(scores(), -3)))));
  const Value product = scores();
  EXPECT_FALSE(fuses(attend(softmax(product * input({n_, 1, 1, h_})))));
}

TEST_F(PassAttention, SharesKeyHeadsAndAMaskOfOneRow) {
  const auto repeated = [&] {
    const Value once = make::unsqueeze(heads(1), {2});
    return make::reshape(make::broadcast(once, {n_, 1, 2, h_, 4}), {n_, 2, h_, 4});
  };
  const Value query = heads();
  const Value mask = make::broadcast(input({n_, 1, 1, h_}), {n_, 1, h_, h_}) * 3;
  const Value result = builder().add(op::Attention{}, {query, repeated(), repeated(), mask});
  EXPECT_EQ(after(make::transpose(result, {0, 2, 1, 3})), "mul attention");
}

TEST_F(PassAttention, AppendsToACacheInTheOrderThatItIsStoredIn) {
  const Value query = heads();
  const Value past = make::transpose(input({w_, n_, 2, 4}), {1, 2, 0, 3});
  const Value present = make::concat(std::array{past, heads()}, 2);
  const Value result = builder().add(op::Attention{}, {query, present, present});
  EXPECT_EQ(after({make::transpose(result, {0, 2, 1, 3}), make::transpose(present, {2, 0, 1, 3})}),
            "transpose concat attention");
}

TEST_F(PassAttention, FindsBothKindsOfRotaryEmbedding) {
  const auto rotated = [&](int64_t second_start, int64_t step) {
    const Value x = input({n_, h_, 6});
    const auto half = [&](int64_t start) {
      const Value part = make::slice(x, 2, start, 3, step);
      return step == 2 ? make::unsqueeze(part, {3}) : part;
    };
    const std::array parts{make::map(half(second_start), UnaryFn::kNeg), half(0)};
    const Value turned = make::reshape(make::concat(parts, -1), x.shape());
    const Value straight = x * input({1, h_, 6});
    return after(straight + input({1, h_, 6}) * turned);
  };
  EXPECT_EQ(rotated(3, 1), "rotary");
  EXPECT_EQ(rotated(1, 2), "rotary");
  EXPECT_NE(rotated(2, 1), "rotary");
}

TEST_F(PassAttention, ComputesEqualNodesOnce) {
  const Value x = input({n_, h_});
  const auto sum = [&](double factor) { return make::reduce(x * factor, Reduction::kSum, {1}); };
  EXPECT_EQ(after({sum(2), sum(2), sum(3)}), "mul reduce mul reduce");
}

}  // namespace
}  // namespace twite::test
