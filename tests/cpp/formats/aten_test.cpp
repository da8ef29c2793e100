// What tests/slow cannot show by comparing results with PyTorch's: the errors, and the draws.
#include <gtest/gtest.h>

#include <algorithm>

#include "formats/aten/call.h"
#include "formats/aten/parameters.h"
#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

Values call_aten(Builder& builder, std::string_view name,
                 const std::vector<aten::Argument>& arguments, DType result) {
  const aten::Resolved resolved = aten::find_operator(name);
  if (resolved.row == nullptr) fail(Code::kInternal, name, " has no row");
  std::vector<aten::Passed> passed;
  passed.reserve(arguments.size());
  for (const aten::Argument& argument : arguments) passed.push_back({{}, argument});
  int64_t keys = 0;
  const auto key = [&] { return make::sizes(builder, {7, keys++}); };
  const aten::Call call(*resolved.row, resolved.name, passed, {&builder, {result}, key});
  return {make::cast(resolved.row->lower(call)[0], result)};
}

std::vector<double> aten_draws(std::string_view name, const std::vector<aten::Argument>& arguments,
                               DType result) {
  const BuiltModel model({}, 1, [&](Builder& builder, const Values& /*inputs*/) {
    return call_aten(builder, name, arguments, result);
  });
  return model.run({})[0].to_floats();
}

TEST(Aten, EveryRowDeclaresItsArguments) {
  for (const std::string& name : aten::operator_names()) {
    EXPECT_FALSE(aten::parameters_of(*aten::find_operator(name).row).empty()) << name;
  }
}

TEST(Aten, AnEmbeddingRefusesAnIndexOutsideItsTable) {
  for (const BackendKind backend : {BackendKind::kCpu, BackendKind::kReference}) {
    ModelOptions options;
    options.backend = backend;
    const auto build = [](Builder& builder, const Values& inputs) {
      const Value table = make::constant(builder, floats({3, 1}, {10, 20, 30}));
      return call_aten(builder, "embedding", {{table}, {inputs[0]}}, DType::kF32);
    };
    const BuiltModel model({input_spec("ids", DType::kI64, {"n"})}, 1, build, options);
    for (const int64_t index : {-1, 3}) {
      expect_failure(Code::kInvalidInput, str("index ", index, " is outside the table"),
                     [&] { model.run({{"ids", ints({2}, {0, index})}}); });
    }
    EXPECT_TRUE(identical(model.run({{"ids", ints({2}, {2, 0})}})[0], floats({2, 1}, {30, 10})));
  }
}

TEST(Aten, RandomIntegersFillTheirRangeEvenly) {
  const aten::Argument shape{aten::Argument::List{{Size(3000)}}};
  const auto draws = aten_draws("randint.low", {{Size(-1)}, {Size(2)}, shape}, DType::kI64);
  int64_t total = 0;
  for (const double number : {-1, 0, 1}) {
    const auto count = std::count(draws.begin(), draws.end(), number);
    EXPECT_NEAR(static_cast<double>(count), 1000, 130);  // Five standard deviations.
    total += count;
  }
  EXPECT_EQ(total, 3000);
}

TEST(Aten, ARandomPermutationHasEachNumberOnce) {
  std::vector<double> draws = aten_draws("randperm", {{Size(50)}}, DType::kI64);
  EXPECT_FALSE(std::is_sorted(draws.begin(), draws.end()));
  std::sort(draws.begin(), draws.end());
  for (size_t i = 0; i < 50; ++i) EXPECT_EQ(draws.at(i), static_cast<double>(i));
}

}  // namespace
}  // namespace twite::test
