#include "graph/size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

// Few enough values that a claim about all of them can be checked by trying them all.
const std::array<Symbol, 3> kSymbols{{{0, "a", {1, 11}}, {1, "b", {0, 4}}, {2, "c", {2, 4}}}};

std::vector<std::array<int64_t, 3>> all_points() {
  std::vector<std::array<int64_t, 3>> points;
  for (int64_t a = 1; a <= 11; ++a) {
    for (int64_t b = 0; b <= 4; ++b) {
      for (int64_t c = 2; c <= 4; ++c) points.push_back({a, b, c});
    }
  }
  return points;
}

// A Size, beside its value at every point by plain arithmetic. Doubles hold these exactly.
struct Expression {
  Size size;
  std::string text;
  std::vector<double> values;
};

struct Operation {
  const char* name;
  Size (*on_sizes)(const Size&, const Size&);
  double (*on_numbers)(double, double);
  bool divides = false;
};

const Operation kOperations[] = {
    {"add", operator+, [](double a, double b) { return a + b; }},
    {"sub", operator-, [](double a, double b) { return a - b; }},
    {"mul", operator*, [](double a, double b) { return a * b; }},
    {"min", min, [](double a, double b) { return std::min(a, b); }},
    {"max", max, [](double a, double b) { return std::max(a, b); }},
    {"floor", floor_div, [](double a, double b) { return std::floor(a / b); }, true},
    {"ceil", ceil_div, [](double a, double b) { return std::ceil(a / b); }, true},
    {"mod", floor_mod, [](double a, double b) { return a - b * std::floor(a / b); }, true},
};

class SizeAgainstBruteForce : public testing::Test {
 protected:
  Expression leaf() {
    const auto id = static_cast<size_t>(random_.pick({0, 0, 0, 1, 2, 3, 3, 3}));
    const int64_t number = random_.integer(-4, 9);
    Expression result{id < 3 ? Size(kSymbols[id]) : Size(number)};
    result.text = str(result.size);
    for (const auto& point : points_) {
      result.values.push_back(static_cast<double>(id < 3 ? point[id] : number));
    }
    return result;
  }

  Expression any(int depth) {
    if (depth == 0) return leaf();
    const Operation& operation = kOperations[random_.integer(0, std::ssize(kOperations) - 1)];
    Expression a = any(depth - 1);
    Expression b = any(random_.chance(0.5) ? 0 : depth / 2);
    while (operation.divides && std::count(b.values.begin(), b.values.end(), 0) > 0) b = leaf();
    if (!operation.divides && random_.chance(0.5)) std::swap(a, b);
    for (size_t i = 0; i < a.values.size(); ++i) {
      a.values[i] = operation.on_numbers(a.values[i], b.values[i]);
    }
    return {operation.on_sizes(a.size, b.size), str(operation.name, '(', a.text, ", ", b.text, ')'),
            a.values};
  }

  Random random_{1};
  std::vector<std::array<int64_t, 3>> points_ = all_points();
};

TEST_F(SizeAgainstBruteForce, HasTheValuesOfWhatItSimplifiesAndKeepsItsBounds) {
  for (int i = 0; i < 3000; ++i) {
    const Expression x = any(1 + i % 5);
    const Bounds bounds = x.size.bounds();
    for (size_t p = 0; p < points_.size(); ++p) {
      const auto expected = static_cast<int64_t>(x.values[p]);
      const int64_t actual = x.size.evaluate(points_[p]);
      if (actual == expected && bounds.low <= expected && expected <= bounds.high) continue;
      FAIL() << str(x.text, " became ", x.size, ", from ", bounds.low, " to ", bounds.high, ". At ",
                    list(points_[p]), " it is ", actual, " and should be ", expected);
    }
  }
}

TEST_F(SizeAgainstBruteForce, ProvesNothingFalse) {
  constexpr int kPairs = 3000;
  int proofs = 0;
  for (int i = 0; i < kPairs; ++i) {
    const Expression x = any(1 + i % 3);
    const Expression y = any(i % 4);
    const auto at_most = prove_at_most(x.size, y.size);
    const auto equal = prove_equal(x.size, y.size);
    proofs += at_most ? 1 : 0;
    for (size_t p = 0; p < points_.size(); ++p) {
      if ((at_most && *at_most != (x.values[p] <= y.values[p])) ||
          (equal && *equal != (x.values[p] == y.values[p]))) {
        FAIL() << str(x.text, " against ", y.text, " at ", list(points_[p]));
      }
    }
  }
  EXPECT_GT(proofs, kPairs / 3);
}

Size symbol(int id, const char* name) { return Size(Symbol{id, name, {1, kMaxSymbolValue}}); }

class SizeOfImages : public testing::Test {
 protected:
  // The length after a window of `kernel`, padded by half of it.
  static Size strided(const Size& size, int64_t kernel, int64_t stride) {
    return floor_div(size + kernel / 2 * 2 - kernel, stride) + 1;
  }

  Size n_ = symbol(0, "n");
  Size h_ = symbol(1, "h");
  Size w_ = symbol(2, "w");
};

TEST_F(SizeOfImages, FindsTheEqualitiesThatModelsNeed) {
  EXPECT_EQ(h_ * w_ * n_, n_ * (w_ * h_));
  EXPECT_EQ((h_ + 1) * (h_ - 1), h_ * h_ - 1);
  EXPECT_EQ(h_ - h_, Size(0));
  EXPECT_EQ(min(h_, w_), min(w_, h_));
  EXPECT_EQ(strided(h_, 3, 1), h_);
  EXPECT_EQ(strided(h_, 3, 2), strided(h_, 1, 2));
  EXPECT_EQ(strided(strided(h_, 7, 2), 3, 2), ceil_div(h_, 4));
  EXPECT_EQ(floor_div(n_ * 64 * (h_ + 2) * w_, n_ * 16 * (h_ + 2)), w_ * 4);
  EXPECT_EQ(floor_mod(h_ * 6 + 4, 3), Size(1));
  EXPECT_NE(floor_div(h_, 2) * 2, h_);
}

TEST_F(SizeOfImages, StaysSmallThroughManyLayers) {
  Size size = h_;
  for (int layer = 0; layer < 500; ++layer) size = strided(size, 3, layer % 50 == 0 ? 2 : 1);
  EXPECT_EQ(size, ceil_div(h_, 1024));
}

TEST_F(SizeOfImages, ProvesWhatSlicesAndPadsNeed) {
  EXPECT_EQ(prove_at_most(floor_div(h_, 2), h_), true);
  EXPECT_EQ(prove_at_most(min(h_, 5), h_), true);
  EXPECT_EQ(prove_at_most(h_, ceil_div(h_, 32) * 32), true);
  EXPECT_EQ(prove_at_most(floor_mod(h_, 7), 6), true);
  EXPECT_EQ(prove_at_most(h_ + 1, h_), false);
  EXPECT_EQ(prove_at_most(h_, w_), std::nullopt);
  EXPECT_EQ(prove_equal(h_ * w_, 0), false);
  EXPECT_EQ(prove_equal(h_, 224), std::nullopt);
  // Exporters write the end of an open slice so.
  EXPECT_EQ(min(h_ * w_ * n_, INT64_MAX), h_ * w_ * n_);
  EXPECT_EQ(max(-h_, INT64_MIN), -h_);
}

TEST_F(SizeOfImages, TellsItsSymbols) {
  EXPECT_EQ(h_.as_symbol()->name, "h");
  for (const Size& size : {Size(3), h_ + 1, h_ * 2, h_ * h_, floor_div(h_, 2)}) {
    EXPECT_EQ(size.as_symbol(), nullptr);
  }
  EXPECT_EQ(min(n_, floor_div(w_, 2)).highest_symbol(), 2);
  EXPECT_EQ((n_ + w_ - w_).highest_symbol(), 0);
  EXPECT_EQ(constant_dims({2, h_ - h_}), Dims({2, 0}));
  EXPECT_EQ(constant_dims({2, h_}), std::nullopt);
}

TEST_F(SizeOfImages, PrintsAsOneWouldWriteIt) {
  EXPECT_EQ(str(ceil_div(h_, 2)), "(h + 1) / 2");
  EXPECT_EQ(str(w_ * h_ * 3 - n_ - 1), "3 * h * w - n - 1");
  EXPECT_EQ(str(floor_div(h_, 2) * 2), "2 * (h / 2)");
  EXPECT_EQ(str(Size(INT64_MIN)), "-9223372036854775808");
}

TEST_F(SizeOfImages, NeverWrapsAround) {
  const Size huge = INT64_MAX;
  const std::array<int64_t, 3> largest{kMaxSymbolValue, kMaxSymbolValue, kMaxSymbolValue};
  EXPECT_THROW(huge + 1, Failure);
  EXPECT_THROW(h_ * huge * 2, Failure);
  EXPECT_THROW(-Size(INT64_MIN), Failure);
  EXPECT_THROW(floor_div(Size(INT64_MIN), Size(-1)), Failure);
  EXPECT_THROW((n_ * h_ * w_).evaluate(largest), Failure);
  EXPECT_THROW((h_ + huge).evaluate(largest), Failure);
  EXPECT_EQ((n_ * h_ * w_).bounds().high, INT64_MAX);
  EXPECT_EQ(prove_at_most(h_ * huge, w_ * huge), std::nullopt);
  EXPECT_EQ(prove_equal(n_ * h_ * w_, n_ * n_ * n_), std::nullopt);
}

TEST_F(SizeOfImages, RefusesToDivideByZero) {
  expect_failure(Code::kInvalidModel, "divided by 0", [&] { floor_mod(h_, 0); });
  expect_failure(Code::kInvalidInput, "divided by w - 1, which is 0",
                 [&] { floor_div(h_, w_ - 1).evaluate(std::vector<int64_t>{1, 5, 1}); });
}

TEST_F(SizeOfImages, GivesUpBeforeAnExpressionGrowsWithoutLimit) {
  const auto repeat = [&](auto step) {
    Size size = h_;
    for (int i = 0; i < 10000; ++i) size = step(size);
  };
  EXPECT_THROW(repeat([&](const Size& x) { return x * (n_ + w_); }), SizeTooComplex);
  EXPECT_THROW(repeat([&](const Size& x) { return floor_div(x + n_, w_); }), SizeTooComplex);
  EXPECT_THROW(repeat([&](const Size& x) { return max(min(x, w_) - 1, n_); }), SizeTooComplex);
}

}  // namespace
}  // namespace twite::test
