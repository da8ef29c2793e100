// Sizes that are valid, and far from any network's. Results are worked out by hand.
#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"
#include "base/budget_vector.h"
#include "graph/builder.h"
#include "graph/resample.h"
#include "support/failure.h"

namespace twite::test {
namespace {

constexpr int64_t kVast = int64_t{1} << 24;  // The most for a window, a stride or a dilation.

Window plane_window(int64_t kernel, int64_t stride, int64_t dilation, int64_t begin, int64_t end) {
  return {{kernel, kernel}, {stride, stride}, {dilation, dilation}, {begin, begin}, {end, end}};
}

Tensor without_elements(const Dims& shape, DType dtype = DType::kF32) { return {dtype, shape}; }

Tensor lone_pixel(double value) { return floats({1, 1, 1, 1}, {value}); }

TEST_P(Cpu, PoolingVisitsNoVastPadding) {
  using enum op::Pool::Kind;
  const Window window = plane_window(kVast, kVast, 1, kVast / 2, kVast / 2);
  const Tensor x = floats({1, 2, 2, 1}, {1, 2, 4, 3});
  check(op::Pool{kMax, window}, {x}, identical, lone_pixel(4));
  check(op::Pool{kMean, window}, {x}, identical, lone_pixel(2.5));
  check(op::Pool{kMeanWithPadding, window}, {x}, identical, lone_pixel(10 * 0x1p-48));
  check(op::PoolGradient{{kMax, window}}, {x, lone_pixel(7)}, identical,
        floats(x.shape(), {0, 0, 7, 0}));
}

TEST_P(Cpu, AVastDilationIsNotWrittenOut) {
  const Window window = plane_window(3, 1, kVast, kVast, kVast);
  const Tensor weights = floats({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  for (const bool constant : {false, true}) {
    check(op::Conv{window}, {lone_pixel(3), {weights, constant}}, identical, lone_pixel(15));
  }
  check(op::ConvWeightGradient{window}, {lone_pixel(3), lone_pixel(2)}, identical,
        floats(weights.shape(), {0, 0, 0, 0, 6, 0, 0, 0, 0}));
}

TEST_P(Cpu, AVastImageWithoutChannelsCostsNothing) {
  const Tensor x = without_elements({1, kVast, kVast, 0});
  for (const bool constant : {false, true}) {
    check(op::Conv{plane_window(kVast, 1, 1, 0, 0)},
          {x, {without_elements({1, 0, kVast, kVast}), constant}}, identical, lone_pixel(0));
    for (const int64_t kernel : {int64_t{1}, kVast}) {
      check(op::ConvTranspose{plane_window(kernel, 1, 1, kVast - 1, kernel - 1)},
            {x, {without_elements({0, 1, kernel, kernel}), constant}}, identical, lone_pixel(0));
    }
    const Window deep{{1, 1, 1}, Dims::filled(3, kVast), {1, 1, 1}, {0, 0, 1}, {0, 0, 0}};
    check(
        op::Conv{deep},
        {without_elements({1, kVast, kVast, 1, 0}), {without_elements({1, 0, 1, 1, 1}), constant}},
        identical, floats({1, 1, 1, 1, 1}, {0}));
  }
}

TEST_P(Cpu, VastWeightsWithoutElementsGetNoTables) {
  const Dims shape{0, int64_t{1} << 40};
  const Operand one{floats({1, 1}, {1}), true};
  const Operand zero{ints({1, 1}, {0}, DType::kI8), true};
  check(op::Quantized{op::MatMul{}, {op::Dequantize{}, op::Dequantize{}}},
        {without_elements({0, 0}, DType::kI8),
         {without_elements(shape, DType::kI8), true},
         one,
         zero,
         one,
         zero},
        identical, without_elements(shape));
}

TEST_P(Cpu, WorkThatCouldNotBeCancelledIsLeftToTheScalarKernels) {
  Team team(1);
  WeightCache weights;
  const auto compiled = [&](const Backend& by, const Op& op, const std::vector<Shape>& shapes) {
    Builder builder;
    std::vector<Value> inputs;
    for (const Shape& shape : shapes) {
      inputs.push_back(builder.add_input(str("x", inputs.size()), {DType::kF32, shape}));
    }
    builder.add_output("y", builder.add_many(op, inputs)[0]);
    const Graph graph = builder.finish();
    return by.compile(graph, graph.nodes[0], {weights, team});
  };
  const op::ConvTranspose phased{{{1 << 20, 1}, {1, 4096}, {1, 1}, {0, 0}, {0, 0}}};
  EXPECT_EQ(compiled(backend(), phased, {{1, 1, 1, 99}, {99, 99, 1 << 20, 1}})->name(), "scalar");

  // The two sorts are told apart by their scratch.
  const Dims shapes[] = {{kVast + 1}, {kVast + 1}};
  const auto scratch_of = [&](const Backend& by) {
    const auto kernel = compiled(by, op::TopK{0, kVast + 1}, {{kVast + 1}});
    return kernel->bind({{shapes, 1}, shapes})->scratch_size().shared;
  };
  EXPECT_EQ(scratch_of(backend()), scratch_of(reference_backend()));
}

// A batch that broadcasts can hold far more such products than memory holds floats.
TEST_P(Cpu, ProductsOfOneRowCanBeCancelled) {
  const Program program =
      one_node(op::MatMul{}, {random_.floats({3, 1, 1, 32}), random_.floats({1, 3, 32, 2})});
  CancelToken token;
  Team team(1, {&token});
  WeightCache weights;
  const auto kernel = backend().compile(program.graph, program.graph.nodes[0], {weights, team});
  const Tensor y(DType::kF32, {3, 3, 1, 2});
  const Dims shapes[] = {program.inputs[0].shape(), program.inputs[1].shape()};
  const auto step = kernel->bind({shapes, {&y.shape(), 1}});
  const Buffer scratch(step->scratch_size().total(1));
  const void* inputs[] = {program.inputs[0].data(), program.inputs[1].data()};
  void* outputs[] = {y.data()};
  token.cancel();
  expect_failure(Code::kCancelled, "", [&] {
    step->run({inputs, outputs, Scratch::in(scratch.data(), step->scratch_size()), team});
  });
}

TEST(KernelTables, CountAgainstTheMemoryLimitWhileTheyLive) {
  const uint64_t before = memory_in_use();
  {
    const Resampling table = resampling({}, {}, 3, 1000);
    EXPECT_GE(memory_in_use(), before + 1000 * (sizeof(int64_t) + sizeof(float)));
    BudgetVector<char> vast;
    if constexpr (sizeof(size_t) == 8) {
      expect_failure(Code::kOutOfMemory, "bytes", [&] { vast.reserve(SIZE_MAX / 16); });
    }
  }
  EXPECT_EQ(memory_in_use(), before);
}

}  // namespace
}  // namespace twite::test
