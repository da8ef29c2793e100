// Models that are imported again, for the sizes or the values of a call's inputs.

#include <thread>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"
#include "train/turns.h"

namespace twite::test {
namespace {

// y0 = x times its length, which it must know.
Values times_length(Builder& builder, const Values& in) {
  return {in[0] * static_cast<double>(builder.constant_size(in[0].size(0), "the length"))};
}

Tensor filled(const Dims& shape, double value) {
  return floats(shape, std::vector<double>(static_cast<size_t>(element_count(shape)), value));
}

bool scales_right(const BuiltModel& model, int64_t length) {
  return identical(model.run({{"x", filled({length}, 1)}})[0],
                   filled({length}, static_cast<double>(length)));
}

TEST(Variants, EachSizeIsImportedOnceAndTheLeastRecentIsForgotten) {
  const BuiltModel model({input_spec("x", DType::kF32, {"n"})}, 1, times_length);
  EXPECT_NE(to_table(model->placement()).find("at its first run"), std::string::npos);
  constexpr int kCached = Variants::kMostCached;
  for (int round = 0; round < 2; ++round) {
    for (int length = 2; length < 2 + kCached; ++length) EXPECT_TRUE(scales_right(model, length));
    EXPECT_EQ(model.imports(), 1 + kCached);
  }
  EXPECT_FALSE(model->placement().steps.empty());

  for (const int length : {2, 100, 2}) EXPECT_TRUE(scales_right(model, length));
  EXPECT_EQ(model.imports(), 2 + kCached);
  EXPECT_TRUE(scales_right(model, 3));
  EXPECT_EQ(model.imports(), 3 + kCached);
  EXPECT_EQ(model.allocations_when_repeated({{"x", filled({5}, 1)}}), 0);
}

TEST(Variants, ATokenStopsTheArithmeticThatAnImportAsksFor) {
  CancelToken token;
  bool computed = false;
  const auto build = [&](Builder& builder, const Values& in) -> Values {
    const Value square = make::broadcast(make::scalar(builder, DType::kF32, 1), {64, 64});
    const Value product = make::matmul(square, square);
    token.cancel();
    computed = builder.try_evaluate(product).has_value();
    return {in[0]};
  };
  const BuiltModel model({input_spec("x", DType::kF32, {"1"})}, 1, build, {.lazy = true});
  TensorList inputs;
  TensorList outputs;
  fill(inputs, {{"x", filled({1}, 1)}});
  expect_failure(Code::kCancelled, "cancelled", [&] { model->run(inputs, outputs, &token); });
  EXPECT_FALSE(computed);
}

#ifndef _WIN32
TEST(Variants, AForkedChildClosesAModelThatAnotherThreadWasCompiling) {
  std::atomic<bool> importing = false;
  std::atomic<bool> forked = false;
  const auto build = [&](Builder& /*builder*/, const Values& in) {
    importing = true;
    while (!forked) std::this_thread::yield();
    return in;
  };
  std::unique_ptr<BuiltModel> model(new BuiltModel({input_spec("x", DType::kF32, {"1"})}, 1, build,
                                                   {.threads = 1, .lazy = true}));
  train::Turns readers;  // As the C interface keeps for a model.
  std::thread caller([&] {
    const train::Turns::Visit visit(readers);
    model->run({{"x", filled({1}, 1)}});
  });
  while (!importing) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    readers.close();
    model.reset();
    _exit(0);
  }
  forked = true;
  caller.join();
  ASSERT_GT(child, 0);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}
#endif

TEST(Variants, ThreadsWithOneNeedImportOnce) {
  const BuiltModel model({input_spec("x", DType::kF32, {"n"})}, 1, times_length, {.lazy = true});
  EXPECT_EQ(model.imports(), 0);
  std::vector<std::thread> callers(8);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int i = 0; i < 20; ++i) EXPECT_TRUE(scales_right(model, 2 + (i % 4)));
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(model.imports(), 1 + 4);
}

TEST(Variants, AnInputsValueSelectsOneThatHoldsForAllSizes) {
  const BuiltModel model(
      {input_spec("x", DType::kF32, {"h", "w"}), input_spec("axis", DType::kI64, {"1"})}, 1,
      [](Builder& builder, const Values& in) -> Values {
        const std::vector<int64_t> axes = builder.evaluate(in[1], "the axis").to_ints();
        return {make::reduce(in[0], Reduction::kSum, make::axes_in(axes, 2))};
      });
  const auto sum = [&](const Dims& shape, int64_t axis) {
    return model.run({{"x", filled(shape, 1)}, {"axis", ints({1}, {axis})}})[0];
  };
  EXPECT_TRUE(identical(sum({2, 3}, 0), filled({1, 3}, 2)));
  EXPECT_TRUE(identical(sum({2, 3}, 1), filled({2, 1}, 3)));
  EXPECT_TRUE(identical(sum({5, 4}, 0), filled({1, 4}, 5)));
  EXPECT_EQ(model.imports(), 3);
  expect_failure(Code::kInvalidInput, "the model cannot take", [&] { sum({2, 3}, 7); });
}

TEST(Variants, SizesThatAreTooComplexAreWorkedOutAtTheCall) {
  const BuiltModel model({input_spec("x", DType::kF32, {"n"})}, 1,
                         [](Builder& builder, const Values& in) {
                           if (!in[0].size(0).is_constant()) throw SizeTooComplex();
                           return times_length(builder, in);
                         });
  EXPECT_TRUE(scales_right(model, 3));
}

TEST(Variants, ABrokenAssumptionFindsAnotherWayOrSaysWhatIsWrong) {
  const BuiltModel model({input_spec("a", DType::kF32, {"n"}), input_spec("b", DType::kF32, {"m"})},
                         1, [](Builder& builder, const Values& in) -> Values {
                           if (!in[0].size(0).is_constant())
                             builder.require_equal(in[0].size(0), in[1].size(0), "");
                           return {in[0] + in[1]};
                         });
  const auto add = [&](int64_t n, int64_t m) {
    return model.run({{"a", filled({n}, 1)}, {"b", filled({m}, 2)}})[0];
  };
  EXPECT_TRUE(identical(add(4, 4), filled({4}, 3)));
  EXPECT_EQ(model.imports(), 1);
  for (int round = 0; round < 2; ++round) EXPECT_TRUE(identical(add(1, 4), filled({4}, 3)));
  EXPECT_EQ(model.imports(), 2);
  expect_failure(Code::kInvalidInput, "the model cannot take a float32 [3]; b float32 [4]",
                 [&] { add(3, 4); });
  EXPECT_TRUE(identical(add(2, 2), filled({2}, 3)));
}

TEST(Variants, ShareTheirPackedWeights) {
  const Tensor weights = Random(1).floats({128, 128});
  const BuiltModel model({input_spec("x", DType::kF32, {"n", "128"})}, 1,
                         [&](Builder& builder, const Values& in) -> Values {
                           builder.constant_size(in[0].size(0), "the batch");
                           return {make::matmul(in[0], make::constant(builder, weights))};
                         });
  model.run({{"x", filled({1, 128}, 1)}});
  const uint64_t once = model->placement().weight_bytes;
  EXPECT_GE(once, weights.bytes());
  for (const int64_t rows : {2, 3, 50}) model.run({{"x", filled({rows, 128}, 1)}});
  EXPECT_EQ(model.imports(), 5);
  EXPECT_EQ(model->placement().weight_bytes, once);
}

TEST(Variants, AnImportThatIsNeverSatisfiedEnds) {
  const BuiltModel model(
      {input_spec("x", DType::kF32, {"n"})}, 1,
      [](Builder&, const Values&) -> Values { throw MissingFacts{.sizes = true}; });
  expect_failure(Code::kUnsupported, "cannot be worked out", [&] { scales_right(model, 1); });
}

}  // namespace
}  // namespace twite::test
