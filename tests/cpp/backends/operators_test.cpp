// Cases for which the cpu backend mostly borrows the reference's kernels, and vulkan has its own.
#include <cmath>

#include "backends/cpu_fixture.h"
#include "backends/windows.h"
#include "support/failure.h"
#include "support/on_device.h"

namespace twite::test {
namespace {

constexpr DType kWholeTypes[] = {DType::kI8,  DType::kU8,  DType::kI16, DType::kU16,
                                 DType::kI32, DType::kU32, DType::kI64, DType::kU64};

Tensor whole_numbers(Random& random, DType dtype, const Dims& shape, double most) {
  return random.tensor(dtype, shape, is_signed(dtype) ? -most : 0, most);
}

class RareOperators : public Cpu {
 protected:
  void check_all_results(const Op& op, const std::vector<Operand>& operands) {
    const Program program = one_node(op, operands);
    const std::vector<Tensor> expected = interpret(program.graph, program.inputs);
    const std::vector<Tensor> actual = interpret(program.graph, program.inputs, backend());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(identical(actual[i], expected[i])) << to_text(program.graph);
    }
    if (!GetParam().tier) {
      EXPECT_EQ(on_vulkan().take_refusals(), std::vector<std::string>());
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, RareOperators, testing::ValuesIn(and_vulkan(built_isas().first(1))),
                         testing::PrintToStringParamName());

TEST_P(RareOperators, EveryFunctionOfIntegers) {
  for (const DType dtype : kWholeTypes) {
    const Tensor a = whole_numbers(random_, dtype, {19, 1}, 100);
    for (int i = 0; i < static_cast<int>(UnaryFn::kCount); ++i) {
      const auto fn = static_cast<UnaryFn>(i);
      if (row_of(fn).on_ints != nullptr) check(op::Map{{fn}}, {a}, identical);
    }
    for (int i = 0; i < static_cast<int>(BinaryFn::kCount); ++i) {
      const auto fn = static_cast<BinaryFn>(i);
      if (row_of(fn).on_ints == nullptr) continue;
      const bool negative = is_signed(dtype) && fn != BinaryFn::kPow;
      check(op::Binary{fn},
            {a, ints({1, 5}, {1, 2, negative ? -1 : 4, negative ? -7 : 1, 3}, dtype)}, identical);
    }
  }
}

// A device that holds an int64 in 32 bits must give the right result, or none.
TEST_P(RareOperators, IntegersAtTheEdgeOf32Bits) {
  using enum BinaryFn;
  for (const DType dtype : {DType::kI32, DType::kU32, DType::kI64, DType::kU64}) {
    const int64_t most = is_signed(dtype) ? INT32_MAX : UINT32_MAX;
    const int64_t least = is_signed(dtype) ? INT32_MIN : 0;
    for (const int64_t a : {least, most, int64_t{46341}, int64_t{1}}) {
      const Tensor x = ints({1}, {a}, dtype);
      for (const UnaryFn fn : {UnaryFn::kAbs, UnaryFn::kNeg}) check(op::Map{{fn}}, {x}, identical);
      for (const int64_t b : {is_signed(dtype) ? int64_t{-1} : most, int64_t{2}, int64_t{33}}) {
        if (a == INT32_MIN && b == 33) continue;  // Even 64 bits wrap then, to a small result.
        for (const BinaryFn fn : {kAdd, kSub, kMul, kDiv, kMod, kPow, kShiftLeft, kShiftRight}) {
          check(op::Binary{fn}, {x, ints({1}, {b}, dtype)}, identical);
        }
      }
      check(op::Reduce{Reduction::kSum, {0}}, {ints({2}, {a, a}, dtype)}, identical);
      check(op::Cumulative{Reduction::kProduct}, {ints({2}, {a, a}, dtype)}, identical);
    }
  }
}

TEST_P(RareOperators, DividingAnIntegerByZeroFails) {
  const Program program =
      one_node(op::Binary{BinaryFn::kDiv}, {ints({2}, {1, 2}), ints({2}, {1, 0})});
  expect_failure(Code::kInvalidInput, "integer division by zero",
                 [&] { interpret(program.graph, program.inputs, backend()); });
}

TEST_P(RareOperators, IntegersAlongAxes) {
  for (const DType dtype : kWholeTypes) {
    const Tensor x = whole_numbers(random_, dtype, {3, 300, 4}, 100);
    for (const Reduction reduction :
         {Reduction::kSum, Reduction::kMean, Reduction::kMin, Reduction::kMax}) {
      check(op::Reduce{reduction, random_.pick<Dims>({{1}, {0, 2}})}, {x}, identical);
    }
    check(op::ArgReduce{1, random_.chance(0.5), random_.chance(0.5)}, {x}, identical);
    check(op::Cumulative{Reduction::kSum, 1}, {x}, identical);
    check_all_results(op::TopK{1, 7, random_.chance(0.5)}, {x});
  }
}

TEST_P(RareOperators, CumulativeInEveryDirection) {
  for (int i = 0; i < 24; ++i) {
    const op::Cumulative op{i % 8 < 4 ? Reduction::kSum : Reduction::kProduct, i % 3, i % 2 == 0,
                            i % 4 < 2};
    check(op, {random_.floats(awkward_shape(3), 0.9, 1.1)}, each_within(1e-5, 0));
  }
}

TEST_P(RareOperators, LinesLongerThanOneLoop) {
  const Tensor x = random_.floats({70001}, 0, 1);
  check(op::ArgReduce{}, {x}, identical);
  check(op::Softmax{}, {x}, each_within(1e-5, 0));
  check(op::Normalize{{0}, 1e-5F}, {x}, within(1e-5));
  check_all_results(op::TopK{0, 300}, {x});
  const Tensor whole = random_.tensor(DType::kI32, {40000}, -9, 9);
  check(op::Cumulative{Reduction::kSum, 0, true, true}, {whole}, identical);
  check(op::Scatter{0, true, op::Scatter::Combine::kAdd},
        {random_.tensor(DType::kI32, {10}), whole, whole}, identical);
  check_all_results(op::NonZero{}, {whole});
}

TEST_P(RareOperators, ScatterCombinesInOrder) {
  for (int i = 0; i < 20; ++i) {
    const DType dtype = i < 10 ? DType::kF32 : DType::kI16;
    const op::Scatter op{1, i % 2 == 0, static_cast<op::Scatter::Combine>(i % 5)};
    check(op,
          {random_.tensor(dtype, {3, 4, 5}, -9, 9),
           random_.tensor(DType::kI32, op.elementwise ? Dims{3, 6, 5} : Dims{2, 3}, -4, 3),
           random_.tensor(dtype, op.elementwise ? Dims{3, 6, 5} : Dims{3, 2, 3, 5}, -9, 9)},
          identical);
  }
}

TEST_P(RareOperators, QuantizationInBlocks) {
  for (const DType dtype : {DType::kI4, DType::kU4, DType::kI8}) {
    for (const Dims& entries : {Dims{3, 4, 8}, Dims{1, 4, 1}}) {
      const Operand scales{random_.floats(entries, 0.1, 0.2), entries[0] == 1};
      const Tensor zeros = whole_numbers(random_, dtype, entries, 7);
      check(op::Quantize{1, 3}, {random_.floats({3, 11, 8}, -2, 2), scales, zeros}, identical);
      check(op::Dequantize{1, 3}, {whole_numbers(random_, dtype, {3, 11, 8}, 7), scales, zeros},
            identical);
    }
  }
}

TEST_P(RareOperators, TopKAlongAnyAxis) {
  for (int i = 0; i < 9; ++i) {
    const Dims shape = random_.shape(3, 1, 17);
    check_all_results(op::TopK{i % 3, random_.integer(1, shape[i % 3]), i % 2 == 0},
                      {random_.tensor(DType::kI8, shape, -5, 5)});
  }
}

TEST_P(RareOperators, NonZero) {
  check_all_results(op::NonZero{}, {floats({5}, {0, -0.0, kNan, -1, 0})});
  for (const int64_t count : {0, 1, 17, 1000}) {
    check_all_results(op::NonZero{}, {random_.tensor(DType::kBool, {count})});
  }
}

TEST_P(RareOperators, NonMaxSuppression) {
  for (const int64_t boxes : {0, 1, 64, 65, 300}) {
    for (const int64_t most : {0, 5, 1000}) {
      check_all_results(op::NonMaxSuppression{},
                        {random_.floats({2, boxes, 4}),
                         random_.floats({2, 3, boxes}),
                         {ints({}, {most}), true},
                         {floats({}, {random_.real(0, 0.7)}), most == 5},
                         {floats({}, {random_.pick({-double{kInfinity}, 0.3})}), true}});
    }
  }
}

TEST_P(RareOperators, ChainOfEightOperandsInTwoHomes) {
  op::Chain chain;
  std::vector<Operand> operands;
  for (int k = 0; k < op::Chain::kMaxOperands; ++k) {
    operands.emplace_back(random_.floats({k % 3 == 0 ? 1 : 5, k % 4 == 0 ? 1 : 12}), k % 2 == 0);
    if (k > 0) chain.links.push_back({BinaryFn::kSub, k == 1 ? 0 : 6 + k, k});
  }
  check(chain, operands, each_within(0, 1e-6));
}

// Operands are float16 numbers already, so only a result's rounding is left.
TEST(VulkanOperators, EachShaderReadsAndWritesHalves) {
  if (vulkan_stride() == 0) GTEST_SKIP() << "TWITE_VULKAN_CASES is not set";
  Random random(5);
  const auto halves = [&](const Dims& shape) {
    return floats(shape, random.tensor(DType::kF16, shape).to_floats());
  };
  const Tensor picks = ints({2}, {4, 0});
  for (const int64_t channels : {3, 8}) {
    const Tensor x = halves({1, 5, 70, channels});
    const Operand row{halves({1, 1, 1, channels}), true};
    const Operand tiny{floats({1, 1, 1, 1}, {1e-6}), true};
    const Tensor zero = ints({1, 1, 1, 1}, {0}, DType::kI16);
    const std::pair<Op, std::vector<Operand>> cases[] = {
        {op::Binary{BinaryFn::kSub}, {x, row}},
        {op::Binary{BinaryFn::kLess}, {x, row}},
        {op::Select{}, {random.tensor(DType::kBool, {1, 5, 1, 1}), x, row}},
        {op::Cast{DType::kBool}, {x}},
        {op::Dequantize{}, {random.tensor(DType::kI16, x.shape(), -3e4, 3e4), tiny, zero}},
        {op::Transpose{{0, 3, 2, 1}}, {x}},
        {op::Concat{3}, {x, x}},
        {op::Pad{op::Pad::Mode::kConstant, {0, 1, 0, 0}, {0, 0, 2, 0}}, {x, halves({})}},
        {op::Gather{1}, {x, picks}},
        {op::Scatter{1, false, op::Scatter::Combine::kAdd},
         {x, picks, halves({1, 2, 70, channels})}},
        {op::Reduce{Reduction::kMean, {1, 2}}, {x}},
        {op::ArgReduce{2}, {x}},
        {op::Cumulative{Reduction::kSum, 2}, {x}},
        {op::TopK{2, 3}, {x}},
        {op::Softmax{3}, {x}},
        {op::Normalize{{2}, 1e-5F}, {x}},
        {op::Pool{op::Pool::Kind::kMean, square(3, 2)}, {x}},
        {op::Resize{{{1, 7}, {2, 9}}, op::Resize::Filter::kLinear}, {x}},
        {op::NonZero{}, {x}},
    };
    for (const auto& [op, operands] : cases) {
      const Program program = one_node(op, operands);
      const OnDevice& device = on_vulkan(Precision::kF16);
      EXPECT_TRUE(
          near(interpret(program.graph, program.inputs, device)[0], run_op(op, operands), 1e-3))
          << to_text(program.graph);
      EXPECT_EQ(device.take_refusals(), std::vector<std::string>());
    }
  }
}

}  // namespace
}  // namespace twite::test
