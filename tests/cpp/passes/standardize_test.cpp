// The passes for batch normalization in training.
#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

struct PassStandardize : PassTest {
  PassStandardize() : PassTest({"fuse_standardize", "repeat_standardize"}) {}

  Value standardized(Value x) {
    return builder().add(op::Standardize{0.1F},
                         {x, builder().add(op::Moments{}, {x}), weights({3}), weights({3})});
  }

  // Many nodes on.
  static Value much_later(Value x) {
    for (int i = 0; i < 60; ++i) x = make::map(x, UnaryFn::kSin);
    return x;
  }

  std::vector<int> places_of_standardize() const {
    std::vector<int> places;
    for (int i = 0; i < std::ssize(result_.nodes); ++i) {
      if (result_.nodes[static_cast<size_t>(i)].as<op::Standardize>()) places.push_back(i);
    }
    return places;
  }
};

TEST_F(PassStandardize, TakesInAClamp) {
  EXPECT_EQ(after(relu(standardized(input({h_, 3})))), "moments standardize");
  EXPECT_EQ(after(relu(make::reshape(standardized(input({h_, 3})), {h_ * 3}))),
            "moments standardize reshape");
}

TEST_F(PassStandardize, TakesInNothingElse) {
  const Value y = standardized(input({h_, 3}));
  EXPECT_EQ(after({relu(y), y}), "moments standardize clamp");
  EXPECT_EQ(after(make::map(standardized(input({h_, 3})), UnaryFn::kTanh)),
            "moments standardize tanh");
  EXPECT_EQ(after(make::map(relu(standardized(input({h_, 3}))), UnaryFn::kClamp, -1, 0.5F)),
            "moments standardize clamp");
}

TEST_F(PassStandardize, IsRepeatedOnceForLateReaders) {
  const Value x = input({h_, 3});
  const Value y = standardized(x);
  const Value flat = make::reshape(y, {h_ * 3});
  const Value late = make::reshape(much_later(flat) * flat, {h_, 3});
  const Value sum = late + y;
  after(sum + x);
  EXPECT_EQ(places_of_standardize(), (std::vector{1, 63}));
}

TEST_F(PassStandardize, IsNotRepeatedWhereThatFreesNothing) {
  Value y = standardized(input({h_, 3}));
  after(much_later(y) * y);
  EXPECT_EQ(places_of_standardize().size(), 1U);

  Value x = input({h_, 3});
  y = standardized(x);
  after({much_later(y) * y + x, y});
  EXPECT_EQ(places_of_standardize().size(), 1U);

  x = input({h_, 3});
  y = standardized(x);
  after(y * y * y + x);
  EXPECT_EQ(places_of_standardize().size(), 1U);
}

struct PassFoldIntoVariables : PassTest {
  PassFoldIntoVariables() : PassTest({"fold_constants", "fold_into_variables"}) {}

  Value convolved(const Shape& image, bool bias) {
    std::vector<Value> operands{input(image), input({4, 3, 1, 1})};
    if (bias) operands.push_back(input({4}));
    return builder().add(op::Conv{square(1, 1), 1, {.bias = bias}}, operands);
  }
  Value by_channel() { return input({1, 1, 1, 4}); }
};

TEST_F(PassFoldIntoVariables, ScalesTheWeightsAndShiftsTheBias) {
  Value y = convolved({n_, h_, w_, 3}, false);
  EXPECT_EQ(after(by_channel() * y), "reshape reshape mul conv");
  y = convolved({n_, h_, w_, 3}, true) * by_channel();
  EXPECT_EQ(after(y + by_channel()), "reshape mul reshape mul reshape add conv+bias");
}

TEST_F(PassFoldIntoVariables, LeavesWhatWouldCostMore) {
  EXPECT_EQ(after(convolved({1, 1, 2, 3}, false) * by_channel()), "conv mul");
  EXPECT_EQ(after(convolved({n_, h_, w_, 3}, false) * input({n_, 1, 1, 4})), "conv mul");
  // Constant weights are packed once, and have no gradient.
  EXPECT_EQ(after(conv(input({n_, h_, w_, 3}), 4) * by_channel()), "conv mul");
  const Value y = convolved({n_, h_, w_, 3}, false);
  EXPECT_EQ(after({y * by_channel(), y}), "conv mul");
}

}  // namespace
}  // namespace twite::test
