#include <deque>

#include "graph/builder_fixture.h"

namespace twite::test {
namespace {

using Step = std::function<Value(Value)>;

class GraphRegions : public Building {
 protected:
  std::shared_ptr<const Graph> branch(const Step& step) {
    Builder region(&builder_);
    region.add_output("y", step(region.add_input("x", x_.type())));
    return std::make_shared<const Graph>(region.finish());
  }

  Value choose(const Step& yes, const Step& no) {
    return builder_.add(op::If{branch(yes), branch(no)}, {flag_, x_});
  }

  // Carries x through `step`, and stacks what each trip starts with.
  std::vector<Value> loop(Value most, Value condition, bool grows, const Step& step) {
    Builder body(&builder_);
    body.add_input("trip", {DType::kI64, {}});
    body.add_output("again", body.add_input("again", {DType::kBool, {}}));
    const Value x = body.add_input("x", {DType::kF32, {grows ? body.add_symbol("rows") : h_, 4}});
    body.add_output("next", step(x));
    body.add_output("item", x);
    return builder_.add_many(op::Loop{std::make_shared<const Graph>(body.finish()), 1},
                             std::array{most, condition, x_});
  }

  static Value same(Value x) { return x; }
  static Value doubled(Value x) { return make::concat(std::array{x, x}, 0); }

  Value x_ = input({h_, 4});
  Value flag_ = input({}, DType::kBool);
  Value always_ = constant(ints({}, {1}, DType::kBool));
  Value y_ = input({n_, w_});
};

TEST_F(GraphRegions, CapturesDataOnceAndCopiesWhatIsKnown) {
  const Value weights = constant(Random(1).floats({100}));
  const Value size = make::size(builder_, h_);
  const Value six = constant(floats({}, {2})) * 3;
  Builder outer(&builder_);
  Builder inner(&outer);
  EXPECT_EQ(inner.capture(x_), inner.capture(x_));
  EXPECT_EQ(inner.graph()[inner.capture(weights).id()].constant,
            builder_.graph()[weights.id()].constant);
  EXPECT_EQ(inner.tracked(size), Shape{h_});
  EXPECT_TRUE(identical(inner.evaluate(six, "six"), floats({}, {6})));
  EXPECT_EQ(outer.captured(), std::vector{x_});
  EXPECT_EQ(inner.captured(), std::vector{outer.capture(x_)});
}

TEST_F(GraphRegions, OnlySizesInWhichTheBranchesDifferAreNew) {
  EXPECT_EQ(choose(same, [](Value x) { return x * 2; }).type(), x_.type());
  const Value either = choose(same, doubled);
  EXPECT_TRUE(builder_.depends_on_data(either.size(0)));
  EXPECT_EQ(either.size(1), Size(4));
}

TEST_F(GraphRegions, RefusesBranchesThatDifferInRankOrType) {
  expect_failure(Code::kUnsupported, "differ in rank: float32 [h, 4] and float32 [1, h, 4]",
                 [&] { choose(same, [](Value x) { return make::with_rank(x, 3); }); });
  expect_failure(Code::kInvalidModel, "float32 [h, 4] and int64 [h, 4]",
                 [&] { choose(same, [](Value x) { return make::cast(x, DType::kI64); }); });
}

TEST_F(GraphRegions, ABranchKeepsItsChecksToItself) {
  const Value y = choose(same, [](Value x) { return make::slice(x, 0, 5, 1); });
  EXPECT_TRUE(builder_.graph().checks.empty());
  EXPECT_EQ(builder_.graph().producer(y.id())->as<op::If>()->else_branch->checks.size(), 1U);
}

TEST_F(GraphRegions, SymbolsBoundInBranchesStayApart) {
  const auto counted = [](Value x) {
    Builder& region = x.builder();
    return make::iota(region, region.measure(region.add_many(op::NonZero{}, {&x, 1})[1])[0]);
  };
  EXPECT_EQ(choose(counted, counted).size(0).as_symbol()->id, 5);
  EXPECT_EQ(builder_.graph().symbols.size(), 6U);
}

TEST_F(GraphRegions, AStackHasAKnownSizeOnlyIfTheLoopCannotEndEarly) {
  const Value most = make::size(builder_, w_);
  const std::vector<Value> counted = loop(most, always_, false, same);
  EXPECT_EQ(counted[0].type(), x_.type());
  EXPECT_EQ(counted[1].shape(), (Shape{w_, h_, 4}));
  const Value stack = loop(most, flag_, false, same)[1];
  EXPECT_TRUE(builder_.depends_on_data(stack.size(0)));
  EXPECT_EQ(stack.size(1), h_);
  EXPECT_EQ(loop(constant(ints({}, {-3})), always_, false, same)[1].size(0), Size(0));
}

TEST_F(GraphRegions, ACarriedSizeChangesOnlyIfItIsASymbolOfItsOwn) {
  const Value most = constant(ints({}, {3}));
  expect_failure(Code::kInvalidModel, "a carried value changes its size",
                 [&] { loop(most, always_, false, doubled); });
  const Value grown = loop(most, always_, true, doubled)[0];
  EXPECT_TRUE(builder_.depends_on_data(grown.size(0)));
  EXPECT_EQ(grown.size(1), Size(4));
}

TEST_F(GraphRegions, LimitsNesting) {
  std::deque<Builder> nest;
  nest.emplace_back(&builder_);
  while (nest.back().depth() < Builder::kMaxRegionDepth) nest.emplace_back(&nest.back());
  expect_failure(Code::kLimitExceeded, "nested more than 32 deep",
                 [&] { nest.emplace_back(&nest.back()); });
}

}  // namespace
}  // namespace twite::test
