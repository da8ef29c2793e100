// Floats for a quantized input, aliases, and inputs that may be resized.

#include <cmath>
#include <limits>

#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

// y0 = x, which shows the integers that reached the graph.
BuiltModel quantized_echo(DType dtype, Quantization how, const std::vector<std::string>& axes) {
  Spec x = input_spec("x", dtype, axes);
  x.alias = "x:0";
  x.quantization = std::move(how);
  return {{x}, 1, [](Builder&, const Values& in) { return in; }};
}

TEST(QuantizedInputs, FloatsRoundToEvenAndSaturate) {
  const double inf = std::numeric_limits<double>::infinity();
  const std::vector<double> reals = {0.25, 0.75, 1.25, -0.25, -0.75, 0.3, 1e30, -inf, 100, -100};
  const std::vector<std::pair<DType, std::vector<int64_t>>> cases = {
      {DType::kI8, {3, 5, 5, 3, 1, 4, 127, -128, 127, -128}},
      {DType::kU8, {3, 5, 5, 3, 1, 4, 255, 0, 203, 0}},
      {DType::kI16, {3, 5, 5, 3, 1, 4, 32767, -32768, 203, -197}}};
  // Enough for whole blocks and a rest, which other code does.
  const auto repeated = [](const auto& ten) {
    auto all = ten;
    for (int i = 1; i < 15; ++i) all.insert(all.end(), ten.begin(), ten.end());
    return all;
  };
  for (const auto& [dtype, expected] : cases) {
    const BuiltModel model = quantized_echo(dtype, {{0.5F}, {3}}, {"n"});
    for (const DType given : {DType::kF32, DType::kF64, DType::kF16}) {
      EXPECT_TRUE(identical(model.run({{"x", floats({150}, repeated(reals), given)}})[0],
                            ints({150}, repeated(expected), dtype)));
    }
    for (const size_t place : {size_t{3}, size_t{149}}) {
      std::vector<double> damaged = repeated(reals);
      damaged[place] = std::nan("");
      expect_failure(Code::kInvalidInput, "input \"x\": it holds a NaN",
                     [&] { model.run({{"x", floats({150}, damaged)}}); });
    }
    EXPECT_EQ(model.allocations_when_repeated({{"x", Random(1).floats({2000})}}), 0);
  }
}

TEST(QuantizedInputs, EachChannelHasItsOwnScale) {
  const BuiltModel model = quantized_echo(DType::kI8, {{1, 0.5F}, {0, 10}, 1}, {"2", "c", "2"});
  EXPECT_TRUE(identical(model.run({{"x", floats({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8})}})[0],
                        ints({2, 2, 2}, {1, 2, 16, 18, 5, 6, 24, 26}, DType::kI8)));
  expect_failure(Code::kInvalidInput, "2 scales along axis 1, but its shape is [2, 1, 2]",
                 [&] { model.run({{"x", floats({2, 1, 2}, {1, 2, 3, 4})}}); });
}

TEST(QuantizedInputs, BytesOfTheOtherSignAreRefusedWithTheWayOut) {
  const BuiltModel model = quantized_echo(DType::kI8, {{0.5F}, {3}}, {"1"});
  expect_failure(Code::kInvalidInput,
                 "but got uint8 [1]; unsigned bytes would be misread as signed ones: subtract 128 "
                 "from each to move them into the range of int8, or pass the real values as "
                 "floats, which Twite quantizes with scale 0.5 and zero point 3",
                 [&] { model.run({{"x", ints({1}, {200}, DType::kU8)}}); });
}

TEST(QuantizedInputs, AnAliasIsTheSameInput) {
  const BuiltModel model = quantized_echo(DType::kI8, {{0.5F}, {3}}, {"1"});
  const Tensor x = ints({1}, {7}, DType::kI8);
  EXPECT_TRUE(identical(model.run({{"x:0", x}})[0], x));
  expect_failure(Code::kInvalidInput, "given twice", [&] { model.run({{"x", x}, {"x:0", x}}); });
}

TEST(ResizableInputs, OtherSizesAreImportedOnceOrExplained) {
  Spec x = input_spec("x", DType::kF32, {"1", "2"});
  x.resizable = true;
  const BuiltModel model({x}, 1, [](Builder& builder, const Values& in) -> Values {
    return {make::matmul(in[0], make::constant(builder, floats({2, 1}, {1, 10})))};
  });
  const Tensor three = floats({3, 2}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(identical(model.run({{"x", three}})[0], floats({3, 1}, {21, 43, 65})));
  EXPECT_TRUE(identical(model.run({{"x", floats({1, 2}, {1, 2})}})[0], floats({1, 1}, {21})));
  EXPECT_EQ(model.allocations_when_repeated({{"x", three}}), 0);
  EXPECT_EQ(model.imports(), 2);
  for (const char* words : {"expected float32 [1, 2], but got float32 [1, 3]", "matmul"}) {
    expect_failure(Code::kInvalidInput, words,
                   [&] { model.run({{"x", floats({1, 3}, {1, 2, 3})}}); });
  }
  expect_failure(Code::kInvalidInput, "but got float32 [2]",
                 [&] { model.run({{"x", floats({2}, {1, 2})}}); });
}

}  // namespace
}  // namespace twite::test
