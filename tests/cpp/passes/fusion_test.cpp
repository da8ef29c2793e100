// The passes that join nodes.
#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

using make::map;

struct PassFuseEpilogues : PassTest {
  PassFuseEpilogues() : PassTest({"fold_constants", "fuse_epilogues"}) {}

  Value image() { return input({n_, h_, w_, 4}); }
};

TEST_F(PassFuseEpilogues, TakesABiasAResidualAndAnActivation) {
  const Value x = image();
  EXPECT_EQ(after(relu(x + (conv(x, 4) + input({1, 1, 1, 4})))),
            "reshape conv+bias+residual+clamp");
  const Value rows = make::reshape(make::matmul(input({h_, 6}), weights({6, 4})), {h_, 1, 4});
  EXPECT_EQ(after(map(rows, UnaryFn::kGelu)), "matmul+gelu reshape");
}

TEST_F(PassFuseEpilogues, MakesOneOfTwoProductsTheResidual) {
  const Value x = image();
  const Value shortcut = conv(x, 5, square(1, 2));
  EXPECT_EQ(after(relu(shortcut + conv(x, 5, square(3, 2)))), "conv conv+residual+clamp");
}

TEST_F(PassFuseEpilogues, AddsNothingAfterAnActivation) {
  const Value x = image();
  EXPECT_EQ(after(relu(conv(x, 4)) + x), "conv+clamp add");
  EXPECT_EQ(after(map(relu(conv(image(), 4)), UnaryFn::kExp)), "conv+clamp exp");
}

TEST_F(PassFuseEpilogues, NeverComputesAProductTwice) {
  Value y = conv(image(), 4);
  EXPECT_EQ(after({relu(y), y}), "conv clamp");
  y = conv(image(), 4);
  EXPECT_EQ(after(y + y), "conv add");
  y = conv(image(), 4);
  EXPECT_EQ(after({relu(make::reshape(y, {n_ * h_ * w_, 4})), y}), "conv reshape clamp");
}

TEST_F(PassFuseEpilogues, LeavesWhatAnEpilogueCannotHold) {
  EXPECT_EQ(after(conv(image(), 4) + input({n_, 1, 1, 4})), "conv add");
  EXPECT_EQ(after(conv(image(), 1) + weights({4})), "conv add");
  EXPECT_EQ(after(map(conv(image(), 4), UnaryFn::kIsNan)), "conv is_nan");
  const Value x = image();
  EXPECT_EQ(after(conv(x, 4) - x), "conv sub");
  const Value whole = input({3, 3}, DType::kI32);
  EXPECT_EQ(after(map(make::matmul(whole, whole), UnaryFn::kAbs)), "matmul abs");
}

struct PassFuseChains : PassTest {
  PassFuseChains() : PassTest({"fold_constants", "fuse_chains"}) {}
};

TEST_F(PassFuseChains, JoinsATree) {
  const Value x = input({h_, 3});
  const Value shifted = x - weights({3});
  const Value square = shifted * shifted;
  EXPECT_EQ(after(square / map(x, UnaryFn::kExp)), "chain(exp sub mul div)");
}

TEST_F(PassFuseChains, ComputesNothingTwice) {
  const Value shared = map(input({h_, 3}), UnaryFn::kExp);
  EXPECT_EQ(after({relu(shared - 1), shared}), "exp chain(sub clamp)");
  const Value gate = map(input({1, 3}), UnaryFn::kSigmoid);
  EXPECT_EQ(after(input({h_, 3}) * gate), "sigmoid mul");
}

TEST_F(PassFuseChains, TakesOnlyFloat32) {
  EXPECT_EQ(after(map(input({h_}, DType::kI32) + 1, UnaryFn::kNeg)), "add neg");
  EXPECT_EQ(after(map(input({h_}) + 1, UnaryFn::kIsInf)), "add is_inf");
}

TEST_F(PassFuseChains, CutsALongRunAtTheLimits) {
  Value x = input({h_});
  for (int i = 0; i < 2 * op::Chain::kMaxLinks; ++i) x = map(x, UnaryFn::kSin);
  after(x);
  EXPECT_EQ(result_.nodes.size(), 2U);
  x = input({h_});
  for (int i = 0; i < 2 * (op::Chain::kMaxOperands - 1); ++i) x = x - input({h_});
  after(x);
  EXPECT_EQ(result_.nodes.size(), 2U);
}

}  // namespace
}  // namespace twite::test
