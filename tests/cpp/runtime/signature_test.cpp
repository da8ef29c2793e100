// Fixed values, unused inputs, ranges, and the input to blame for a bad index.

#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

// y0 = table[ids]
BuiltModel embedding() {
  const auto fixed = [](const char* name, FixedValue value) {
    return Spec{.name = name, .optional = true, .fixed = std::move(value)};
  };
  Spec unused = input_spec("unused", DType::kF32, {"steps"});
  unused.optional = true;
  Spec ids = input_spec("ids", DType::kI64, {"steps"});
  ids.shape = {{{-1, "steps", {1, 3}}}};
  return {{fixed("mode", std::string("fast")), unused, ids, fixed("scale", 0.1),
           fixed("layers", int64_t{1}), fixed("causal", true), fixed("mask", {})},
          1,
          [](Builder& builder, const Values& in) -> Values {
            const Value table = make::constant(builder, floats({2}, {5, 6}));
            return {builder.add(op::Gather{}, {table, in[0]})};
          }};
}

void run_with(const BuiltModel& model, const char* name, FixedValue value) {
  TensorList given;
  TensorList results;
  fill(given, {{"ids", ints({1}, {1})}});
  given.set_value(name, std::move(value));
  model->run(given, results);
  EXPECT_TRUE(identical(copy_of(results.entries()[0].tensor), floats({1}, {6})));
}

TEST(Signature, FixedAndUnusedInputsAreLeftOutOrPassedUnchanged) {
  const BuiltModel model = embedding();
  EXPECT_TRUE(identical(model.run({{"", ints({1}, {0})}})[0], floats({1}, {5})));
  model.run(
      {{"ids", ints({1}, {0})}, {"unused", floats({2}, {1, 2})}, {"scale", floats({}, {0.1})}});
  run_with(model, "mode", std::string("fast"));
  run_with(model, "scale", 0.1);
  run_with(model, "layers", 1.0);
  run_with(model, "causal", true);
  run_with(model, "mask", {});
  run_with(model, "unused", {});
}

TEST(Signature, AnotherValueSaysThatItWasFixedAtExport) {
  const BuiltModel model = embedding();
  expect_failure(Code::kInvalidInput,
                 R"(input "mode": expected "fast", but got "slow"; the value was fixed at export)",
                 [&] { run_with(model, "mode", std::string("slow")); });
  const std::vector<std::pair<const char*, FixedValue>> changes = {
      {"scale", 0.2}, {"layers", true}, {"layers", int64_t{2}}, {"causal", {}}, {"mask", false}};
  for (const auto& change : changes) {
    expect_failure(Code::kInvalidInput, "fixed at export",
                   [&] { run_with(model, change.first, change.second); });
  }
  expect_failure(Code::kInvalidInput, "expected None, but got float32 [1]",
                 [&] { model.run({{"ids", ints({1}, {0})}, {"mask", floats({1}, {0})}}); });
  expect_failure(Code::kInvalidInput, "but got 2.5, which is not a tensor",
                 [&] { run_with(model, "ids", 2.5); });
  expect_failure(Code::kInvalidInput, "missing input \"ids\"\n",
                 [&] { run_with(model, "ids", {}); });
}

TEST(Signature, ARangeAndABadIndexNameTheirInput) {
  const BuiltModel model = embedding();
  expect_failure(Code::kInvalidInput,
                 "steps is 4, outside the range that was set at export: 1 to 3",
                 [&] { model.run({{"ids", ints({4}, {0, 0, 0, 0})}}); });
  expect_failure(Code::kInvalidInput, "steps is 0", [&] { model.run({{"ids", ints({0}, {})}}); });
  expect_failure(Code::kInvalidInput, R"(input "ids": node "the_node" (Test): index 2)",
                 [&] { model.run({{"ids", ints({1}, {2})}}); });
  run_with(model, "mask", {});
}

}  // namespace
}  // namespace twite::test
