#include "backends/windows.h"
#include "graph/builder_fixture.h"

namespace twite::test {
namespace {

using GraphTyping = Building;

Type f32(Shape shape) { return {DType::kF32, std::move(shape)}; }
Type i64(Shape shape) { return {DType::kI64, std::move(shape)}; }

struct Misfit {
  const char* message;
  Op op;
  std::vector<Type> operands;
  Code code = Code::kInvalidModel;
};

TEST_F(GraphTyping, SaysWhyOperandsDoNotFit) {
  const Type image = f32({n_, 8, 8, 4});
  const Window window = square(3, 1);
  const Window unpadded{{9, 9}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  const Misfit misfits[] = {
      {"add of float32 [n, 3] and float32 [n, 4]: the shapes do not broadcast",
       op::Binary{},
       {f32({n_, 3}), f32({n_, 4})}},
      {"the element types differ", op::Binary{}, {f32({2}), i64({2})}},
      {"the ranks differ", op::Binary{}, {f32({2}), f32({1, 2})}},
      {"it takes 2 operands", op::Binary{}, {f32({2})}},
      {"it does not take int64", op::Map{{UnaryFn::kExp}}, {i64({2})}, Code::kUnsupported},
      {"the condition is not bool", op::Select{}, {f32({2}), f32({2}), f32({2})}},
      {"not written yet", op::Chain{{{BinaryFn::kAdd, 0, 1}}}, {f32({2})}},
      {"float32 throughout", op::Chain{{{BinaryFn::kLess, 0, 0}}}, {f32({2})}},
      {"the scale does not fit", op::Dequantize{0, 2}, {i64({7}), f32({3}), i64({3})}},
      {"another number of elements (6 * n against 7 * n)", op::Reshape{{n_, 7}}, {f32({n_, 6})}},
      {"a size is negative", op::Reshape{{-2, -3}}, {f32({6})}},
      {"not a permutation", op::Transpose{{0, 0}}, {f32({2, 3})}},
      {"do not broadcast", op::Broadcast{{4}}, {f32({2})}},
      {"runs past the axis", op::Slice{{1}, {2}, {3}}, {f32({5})}},
      {"runs past the axis", op::Slice{{1}, {1}, {h_}}, {f32({h_})}},
      {"starts before the axis", op::Slice{{1}, {-1}, {3}}, {f32({5})}},
      {"a step is 0", op::Slice{{0}, {0}, {1}}, {f32({5})}},
      {"a pad is negative", op::Pad{op::Pad::Mode::kEdge, {-1}, {0}}, {f32({5})}},
      {"no edge to pad", op::Pad{op::Pad::Mode::kWrap, {1}, {0}}, {f32({0})}},
      {"differ along another axis", op::Concat{0}, {f32({2, 3}), f32({2, 4})}},
      {"nothing to join", op::Concat{0}, {}},
      {"not int32 or int64", op::Gather{0}, {f32({2}), f32({2})}},
      {"outsize the input", op::Gather{0, true}, {f32({2, 2}), i64({5, 3})}},
      {"do not fit the indices", op::Scatter{}, {f32({4, 2}), i64({3}), f32({3, 3})}},
      {"do not ascend", op::Reduce{Reduction::kSum, {1, 0}}, {f32({2, 2})}},
      {"there is no axis 2", op::Softmax{2}, {f32({2, 2})}},
      {"there is no axis -1", op::Normalize{{-1}}, {f32({2, 2})}},
      {"the axis is empty", op::ArgReduce{}, {f32({0})}},
      {"k is larger than the axis", op::TopK{0, 3}, {f32({2})}},
      {"cannot be resized", op::Resize{{{0, 2}}}, {f32({0})}},
      {"inner sizes differ (3 against 4)", op::MatMul{false, true}, {f32({2, 3}), f32({3, 4})}},
      {"the bias does not fit",
       op::MatMul{.epilogue = {.bias = true}},
       {f32({2, 3}), f32({3, 4}), f32({2})}},
      {"the residual does not fit",
       op::MatMul{.epilogue = {.residual = true}},
       {f32({2, 3}), f32({3, 4}), f32({1, 4})}},
      {"not those that the weights take", op::Conv{window}, {image, f32({6, 3, 3, 3})}},
      {"not those that the weights take", op::ConvTranspose{window}, {image, f32({6, 4, 3, 3})}},
      {"do not divide into the groups", op::Conv{window, 2}, {image, f32({5, 2, 3, 3})}},
      {"there are no groups", op::Conv{window, 0}, {image, f32({4, 4, 3, 3})}},
      {"the kernel's size", op::Conv{window}, {image, f32({4, 4, 3, 5})}},
      {"is below 1", op::Pool{.window = square(3, 0)}, {image}},
      {"is too large", op::Pool{.window = square(3, INT64_MAX)}, {image}},
      {"smaller than the window", op::Pool{.window = unpadded}, {image}},
      {"only over 1 to 3", op::Pool{.window = square(1, 1, 4)}, {image}, Code::kUnsupported},
  };
  for (const Misfit& misfit : misfits) {
    Builder builder;
    std::vector<Value> operands;
    for (const Type& type : misfit.operands) operands.push_back(builder.add_input("x", type));
    expect_failure(misfit.code, misfit.message, [&] { builder.add_many(misfit.op, operands); });
  }
}

TEST_F(GraphTyping, RefusesAbsentOperandsAndImpossibleTensors) {
  const Value x = input({2});
  expect_failure(Code::kInvalidModel, "a required input is missing", [&] { x + Value(); });
  expect_failure(Code::kInvalidModel, "has no axis -2", [&] { x.size(-2); });
  expect_failure(Code::kInvalidModel, "given twice", [&] { make::unsqueeze(x, {0, -3}); });
  EXPECT_THROW(make::broadcast(x, {int64_t{1} << 32, int64_t{1} << 32, 2}), Failure);
  EXPECT_THROW(make::with_rank(x, kMaxRank + 1), Failure);
}

TEST_F(GraphTyping, CountsTheWindowsThatFit) {
  Random random(1);
  for (int i = 0; i < 300; ++i) {
    Window window = any_window(random, 1);
    window.ceil_mode = i % 2 == 0;
    const Size size = builder_.add(op::Pool{.window = window}, {input({1, h_, 1})}).size(1);
    const int64_t begin = window.pad_begin[0].evaluate({});
    const int64_t reach = (window.kernel[0] - 1) * window.dilation[0] + 1;
    for (int64_t length = reach; length < reach + 8; ++length) {
      const int64_t end = begin + length + window.pad_end[0].evaluate({});
      const int64_t overhang = window.ceil_mode ? window.stride[0] - 1 : 0;
      int64_t count = 0;
      for (int64_t start = 0; start + reach <= end + overhang; start += window.stride[0]) {
        if (!window.ceil_mode || start < begin + length) ++count;
      }
      ASSERT_EQ(size.evaluate(std::vector<int64_t>{1, length, 1}), count)
          << str(size, " at ", length);
    }
  }
}

TEST_F(GraphTyping, AResidualBlockNeedsNoCheck) {
  const Value x = input({n_, h_, w_, 4});
  const Value main = builder_.add(op::Conv{square(3, 2)}, {x, input({8, 4, 3, 3})});
  const Value shortcut = builder_.add(op::Conv{square(1, 2)}, {x, input({8, 4, 1, 1})});
  EXPECT_EQ(str((main + shortcut).type()), "float32 [n, (h + 1) / 2, (w + 1) / 2, 8]");
  EXPECT_TRUE(builder_.graph().checks.empty());
}

TEST_F(GraphTyping, LeavesOneCheckForWhatItCannotProve) {
  builder_.set_origin(std::make_shared<Origin>(Origin{"/head/Reshape", "Reshape"}));
  const Value x = input({n_, h_});
  make::reshape(x, {n_, floor_div(h_, 4), 4});
  make::reshape(x, {n_, 4, floor_div(h_, 4)});
  ASSERT_EQ(builder_.graph().checks.size(), 1U);
  EXPECT_TRUE(accepts({3, 8, 1}));
  EXPECT_FALSE(accepts({3, 9, 1}));
  EXPECT_EQ(builder_.graph().checks[0].explain(std::vector<int64_t>{3, 9, 1}),
            "node \"/head/Reshape\" (Reshape): the new shape has another number of elements (27 "
            "against 24)");
}

// Where the checks hold, the result must have NumPy's size. Where they don't, there is a new
// import.
TEST_F(GraphTyping, BroadcastsUnknownSizesUnderACheck) {
  const Size size = (input({h_}) + input({w_})).size(0);
  for (int64_t h = 1; h <= 3; ++h) {
    for (int64_t w = 1; w <= 3; ++w) {
      EXPECT_TRUE(h != w || accepts({1, h, w}));
      if (!accepts({1, h, w})) continue;
      EXPECT_TRUE(h == w || h == 1 || w == 1);
      EXPECT_EQ(size.evaluate(std::vector<int64_t>{1, h, w}), std::max(h, w));
    }
  }
}

TEST_F(GraphTyping, FollowsNumpyInMatMul) {
  const auto product_of = [&](Shape a, Shape b) {
    return str(list(make::matmul(input(std::move(a)), input(std::move(b))).shape()));
  };
  EXPECT_EQ(product_of({3}, {3}), "[]");
  EXPECT_EQ(product_of({3}, {n_, 3, 4}), "[n, 4]");
  EXPECT_EQ(product_of({n_, 2, 3}, {3}), "[n, 2]");
  EXPECT_EQ(product_of({n_, 1, 2, 3}, {5, 3, w_}), "[n, 5, 2, w]");
}

TEST_F(GraphTyping, AddsNoNodeThatDoesNothing) {
  const Value x = input({h_, h_});
  for (const Value same :
       {make::cast(x, DType::kF32), make::reshape(x, {h_, h_}), make::transpose(x, {0, 1}),
        make::slice(x, 0, 0, h_), make::concat({&x, 1}, 0), make::reduce(x, Reduction::kSum, {})}) {
    EXPECT_EQ(same, x);
  }
  // These keep the type, but not the elements.
  for (const Value other : {make::transpose(x, {1, 0}), make::slice(x, 0, h_ - 1, h_, -1),
                            builder_.add(op::Resize{{{0, h_, 1.01F}}}, {x})}) {
    EXPECT_NE(other, x);
  }
}

TEST_F(GraphTyping, FinishingDropsOnlyWhatNothingNeeds) {
  const Value x = input({h_});
  const Value count = input({}, DType::kI64);
  input({1});
  make::map(x * 2, UnaryFn::kExp);
  builder_.add_output("y", make::iota(builder_, builder_.measure(count)[0]));
  EXPECT_EQ(to_text(builder_.finish()),
            "%0 = input \"x0\" : float32 [h]\n"
            "%1 = input \"x1\" : int64 []\n"
            "%2 = input \"x2\" : float32 [1]\n"
            "measure(%1)\n"
            "%3 = iota() : int64 [count1]\n"
            "output \"y\" = %3\n");
}

}  // namespace
}  // namespace twite::test
