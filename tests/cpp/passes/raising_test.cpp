// The passes that find one operator in the pieces that exporters write.
#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

using make::map;

Value sigmoid(Value x) { return map(x, UnaryFn::kSigmoid); }
Value erf(Value x) { return map(x, UnaryFn::kErf); }
Value tanh(Value x) { return map(x, UnaryFn::kTanh); }
Value sqrt(Value x) { return map(x, UnaryFn::kSqrt); }
Value relu6(Value x) { return map(x, UnaryFn::kClamp, 0, 6); }
Value mean(Value x, const Dims& axes = {2}) { return make::reduce(x, Reduction::kMean, axes); }

struct Spelling {
  const char* raised;  // Null if it only looks like something.
  Value (*build)(Value x);
};

struct PassRaise : PassTest {
  PassRaise() : PassTest({"fold_constants", "raise_normalizations", "raise_activations"}) {}

  void check(std::initializer_list<Spelling> spellings) {
    for (const auto& [raised, build] : spellings) {
      // Wide enough to reach both flat ends of a hard sigmoid.
      const std::string words = after(build(map(input({n_, h_, w_}), UnaryFn::kSinh)));
      if (raised != nullptr) {
        EXPECT_EQ(words, str("sinh ", raised));
      } else {
        EXPECT_EQ(words, outline(optimized(original_, others_than_folding())));
      }
    }
  }

  static std::vector<std::string> others_than_folding() {
    std::vector<std::string> names = optimization_names();
    std::erase(names, "fold_constants");
    return names;
  }
};

TEST_F(PassRaise, FindsActivationsHoweverTheyAreGrouped) {
  check({
      {"silu", [](Value x) { return x * sigmoid(x); }},
      {"silu", [](Value x) { return sigmoid(x) * x; }},
      {"hard_sigmoid", [](Value x) { return relu6(x + 3) / 6; }},
      {"hard_sigmoid", [](Value x) { return relu6(x * 1.2 + 3) * (1.0 / 6); }},
      {"hard_swish", [](Value x) { return x * relu6(x + 3) / 6; }},
      {"hard_swish", [](Value x) { return x * (relu6(x + 3) / 6); }},
      {"hard_swish", [](Value x) { return x * map(x, UnaryFn::kHardSigmoid, 0.2F, 0.5F); }},
      {"gelu", [](Value x) { return x * (erf(x / 1.4142135) + 1) * 0.5; }},
      {"gelu", [](Value x) { return (x * 0.5) * (erf(x * 0.70710678) + 1); }},
      {"gelu", [](Value x) { return x * ((erf(x / 1.4142135) + 1) * 0.5); }},
      {"gelu_tanh",
       [](Value x) { return x * 0.5 * (tanh((x + x * x * x * 0.044715) * 0.79788456) + 1); }},
      {"gelu_tanh",
       [](Value x) { return x * 0.5 * (tanh(x * 0.79788456 * (x * 0.044715 * x + 1)) + 1); }},
  });
}

TEST_F(PassRaise, LeavesWhatOnlyResemblesAnActivation) {
  check({
      {nullptr, [](Value x) { return x * sigmoid(x * 1.702); }},
      {nullptr, [](Value x) { return x * (sigmoid(x) + 1); }},
      {nullptr, [](Value x) { return tanh(x) * sigmoid(x); }},
      {nullptr, [](Value x) { return (x + 1) * sigmoid(x); }},
      {nullptr, [](Value x) { return x * relu6(x + 3) / 5; }},
      {nullptr, [](Value x) { return x * relu6(x * x) / 6; }},
      {nullptr, [](Value x) { return map(x + 3, UnaryFn::kClamp, 1, 6) / 6; }},
      {nullptr, [](Value x) { return x * (erf(x / 1.4) + 1) * 0.5; }},
      {nullptr, [](Value x) { return x * (erf(x / 1.4142135) + 1); }},
      {nullptr, [](Value x) { return x * 0.5 * (tanh(x * 0.79788456) + 1); }},
      // Multiplied out, the slope and the offset would overflow.
      {nullptr, [](Value x) { return relu6((x + 1) * 1e30 * 1e30) / 6; }},
  });
}

TEST_F(PassRaise, FindsLayerAndRmsNormalization) {
  check({
      {"normalize", [](Value x) { return x / sqrt(mean(x * x) + 0.1); }},
      {"normalize", [](Value x) { return map(sqrt(mean(x * x) + 0.1), UnaryFn::kReciprocal) * x; }},
      {"normalize", [](Value x) { return x * (make::scalar_like(x, 1) / sqrt(mean(x * x))); }},
      {"normalize",
       [](Value x) {
         const Value centered = x - mean(x, {1, 2});
         return centered / sqrt(mean(centered * centered, {1, 2}) + 0.1);
       }},
      {"normalize",
       [](Value x) {
         const Value center = mean(x);
         const Value centered = x - center;
         return (x - center) / sqrt(mean(centered * centered) + 0.1);
       }},
      {"reduce sub normalize",
       [](Value x) {
         const Value centered = x - mean(x, {1});
         return centered / sqrt(mean(centered * centered) + 0.1);
       }},
  });
}

TEST_F(PassRaise, LeavesWhatOnlyResemblesANormalization) {
  check({
      {nullptr, [](Value x) { return x / (sqrt(mean(x * x)) + 0.1); }},
      {nullptr, [](Value x) { return x / sqrt(mean(x * x) * 2 + 0.1); }},
      {nullptr, [](Value x) { return x / sqrt(mean(x * tanh(x)) + 0.1); }},
      {nullptr, [](Value x) { return (x - mean(x)) / sqrt(mean(x * x) + 0.1); }},
      {nullptr, [](Value x) { return x / sqrt(make::reduce(x * x, Reduction::kSum, {2})); }},
      {nullptr, [](Value x) { return x * (make::scalar_like(x, 2) / sqrt(mean(x * x))); }},
  });
}

}  // namespace
}  // namespace twite::test
