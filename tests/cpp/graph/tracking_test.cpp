#include "graph/builder_fixture.h"
#include "support/interpret.h"

namespace twite::test {
namespace {

class GraphTracking : public Building {
 protected:
  Value shape_of(Value x) { return make::sizes(builder_, x.shape()); }

  // The facts that evaluating `value` asks for.
  MissingFacts missing(Value value) {
    try {
      builder_.evaluate(value, "the axes");
    } catch (const MissingFacts& facts) {
      return facts;
    }
    ADD_FAILURE() << "nothing is missing";
    return {};
  }

  Value image_ = input({n_, 8, h_, w_});
};

TEST_F(GraphTracking, AChainOfShapeArithmeticLeavesOnlyTheReshape) {
  const Value shape = shape_of(image_);
  const Value batch = make::unsqueeze(make::gather(shape, constant(ints({}, {0})), 0), {0});
  const Value area = make::reduce(make::slice(shape, 0, 2, 2), Reduction::kProduct, {0});
  const Value half = make::gather(shape, numbers({-3}), 0) / 2;
  const Value wanted = make::concat(std::array{batch, half, area * 2}, 0);
  builder_.add_output("y", make::reshape(image_, builder_.sizes_in(wanted, "the shape")));
  const Graph graph = builder_.finish();
  ASSERT_EQ(graph.nodes.size(), 1U);
  EXPECT_EQ(str(graph.type(graph.outputs[0].value)), "float32 [n, 4, 2 * h * w]");
  EXPECT_TRUE(graph.checks.empty());
}

// One random step of arithmetic on int64 [2, 2], from a seed, so that it can be taken twice.
Value any_step(uint64_t seed, Value a, Value b) {
  Random random(seed);
  Builder& builder = a.builder();
  switch (random.integer(0, 9)) {
    case 0:
      return make::map(a, random.pick({UnaryFn::kNeg, UnaryFn::kAbs}));
    case 1: {
      const BinaryFn fn = random.pick({BinaryFn::kDiv, BinaryFn::kMod, BinaryFn::kRem});
      if (random.chance(0.5)) return make::binary(fn, a, make::map(b, UnaryFn::kAbs) + 1);
      return make::binary(fn, a, make::scalar_like(a, random.pick({2, 3, -2})));
    }
    case 2: {
      const BinaryFn fn = random.pick({BinaryFn::kLess, BinaryFn::kLessEqual, BinaryFn::kEqual});
      const Value test = make::map(make::binary(fn, a, b), UnaryFn::kNot);
      const BinaryFn logic = random.pick({BinaryFn::kAnd, BinaryFn::kOr});
      return make::select(make::binary(logic, test, make::cast(b, DType::kBool)), a, b);
    }
    case 3:
      return make::transpose(a, {1, 0});
    case 4:
      return make::slice(make::concat(std::array{a, b}, 1), 1, random.integer(2, 3), 2, -2);
    case 5: {
      const op::Gather gather{random.pick({0, 1}), random.chance(0.5)};
      const Dims shape = gather.elementwise ? Dims{2, 2} : Dims{2};
      const Value indices = make::constant(builder, random.tensor(DType::kI64, shape, -2, 1));
      return builder.add(gather, {a, indices});
    }
    case 6: {
      const Reduction reduction = random.pick({Reduction::kSum, Reduction::kMin, Reduction::kMax});
      return make::broadcast(make::reduce(a, reduction, {random.integer(0, 1)}), {2, 2});
    }
    case 7:
      return make::cast(make::cast(a, DType::kI32) * 3, DType::kI64);
    default:
      return make::binary(random.pick({BinaryFn::kAdd, BinaryFn::kSub, BinaryFn::kMul,
                                       BinaryFn::kMin, BinaryFn::kMax}),
                          a, b);
  }
}

// The same steps are taken on sizes, where they are tracked, and on an input, where they are run.
TEST_F(GraphTracking, GivesWhatTheKernelsGive) {
  constexpr int kPrograms = 400;
  Random random(1);
  int compared = 0;
  for (int i = 0; i < kPrograms; ++i) {
    Builder symbolic(evaluate_node);
    Builder plain;
    const Shape sizes{symbolic.add_symbol("h"), symbolic.add_symbol("w"), 3, -5};
    symbolic.add_input("image", {DType::kF32, {sizes[0], sizes[1]}});
    std::vector<Value> tracked{make::reshape(make::sizes(symbolic, sizes), {2, 2})};
    std::vector<Value> run{plain.add_input("sizes", {DType::kI64, {2, 2}})};
    for (int step = 0; step < 4; ++step) {
      const uint64_t seed = random.bits();
      const auto other = static_cast<size_t>(random.integer(0, step));
      tracked.push_back(any_step(seed, tracked.back(), tracked[other]));
      run.push_back(any_step(seed, run.back(), run[other]));
    }
    const auto elements = symbolic.tracked(tracked.back());
    const Dims point = random.shape(2, 1, 9);
    const auto& checks = symbolic.graph().checks;
    const auto holds = [&](const Check& check) { return check.holds(point); };
    if (!elements || !std::all_of(checks.begin(), checks.end(), holds)) continue;

    plain.add_output("y", run.back());
    const Graph graph = plain.finish();
    const Tensor expected = interpret(graph, {ints({2, 2}, {point[0], point[1], 3, -5})})[0];
    ASSERT_EQ(evaluate(*elements, point), Dims(expected.to_ints()))
        << str(list(*elements), " at ", point, " from\n", to_text(graph));
    ++compared;
  }
  EXPECT_GT(compared, kPrograms / 3);
}

TEST_F(GraphTracking, AssumesUnderACheckThatADividendIsNotNegative) {
  const Value quotient = (make::size(builder_, h_) - 3) / 2;
  EXPECT_EQ(builder_.tracked(quotient), Shape{floor_div(h_ - 3, 2)});
  EXPECT_TRUE(accepts({1, 3, 1}));
  EXPECT_FALSE(accepts({1, 2, 1}));  // -1 / 2 is 0, where rounding down gives -1.
}

TEST_F(GraphTracking, LeavesWrappingToTheKernels) {
  EXPECT_EQ(builder_.tracked(numbers({INT64_MAX}) + 1), Shape{INT64_MIN});
  EXPECT_EQ(builder_.tracked(make::cast(numbers({(int64_t{1} << 32) + 5}), DType::kI32)), Shape{5});
  EXPECT_EQ(builder_.tracked(make::cast(numbers({300}), DType::kU8)), Shape{44});
}

TEST_F(GraphTracking, EvaluatesConstantsThroughFloatsAndLargeTensors) {
  const Value all = make::cast(make::iota(builder_, 1000), DType::kF32);
  const Value mean = make::reduce(all, Reduction::kMean, {0});
  EXPECT_EQ(builder_.sizes_in(make::cast(mean * 2, DType::kI64), "the size"), Shape{999});
}

TEST_F(GraphTracking, EvaluatesALongChainWithoutRecursion) {
  const Value one = constant(floats({}, {1}));
  Value total = one;
  for (int i = 1; i < 20000; ++i) total = total + one;
  EXPECT_TRUE(identical(builder_.evaluate(total, "the total"), floats({}, {20000})));
}

TEST_F(GraphTracking, NamesTheFactsThatItLacks) {
  const Value axes = input({2}, DType::kI64);
  const MissingFacts values = missing(axes + 1);
  EXPECT_FALSE(values.sizes);
  EXPECT_EQ(values.values, std::vector{1});
  const MissingFacts sizes = missing(make::cast(shape_of(image_), DType::kF32) * 0.5);
  EXPECT_TRUE(sizes.sizes);
  EXPECT_TRUE(sizes.values.empty());
  EXPECT_THROW(builder_.constant_size(h_, "the kernel"), MissingFacts);
}

TEST_F(GraphTracking, ASizeFromDataIsANewSymbolThatNoFactCanTell) {
  const Value count = builder_.add_many(op::NonZero{}, {&image_, 1})[1];
  expect_failure(Code::kUnsupported, "the axes depends on the data",
                 [&] { builder_.evaluate(count, "the axes"); });
  const Size size = builder_.sizes_in(count, "the count")[0];
  EXPECT_EQ(size.as_symbol()->id, 3);
  EXPECT_TRUE(builder_.depends_on_data(size + h_));
  EXPECT_FALSE(builder_.depends_on_data(h_));
  EXPECT_TRUE(builder_.depends_on_data(make::iota(builder_, size)));
  expect_failure(Code::kUnsupported, "the kernel depends on the data",
                 [&] { builder_.constant_size(size, "the kernel"); });
}

}  // namespace
}  // namespace twite::test
