// The numbers of Winograd's method along one axis, where 3, 5 or 7 taps give 4 results.
//
// The taps and the results are the coefficients of polynomials, which are evaluated at 0, at pairs
// of points +p and -p, and at infinity. That is also the order of the terms.
#pragma once

namespace twite::cpu {

inline constexpr int kLineResults = 4;
inline constexpr int kMaxPairs = 4;
inline constexpr int kMaxLineTerms = 2 * kMaxPairs + 2;

struct WinogradPoints {
  int pairs = 0;
  float points[kMaxPairs] = {};

  // The coefficients, in powers of x * x, of the product of x * x - p * p: over all the pairs but
  // one, and at [pairs] over all.
  float vanishing[kMaxPairs + 1][kMaxPairs + 1] = {};
  // What a pair's terms count for in each result, and what the term at 0 does in the first. They
  // hold the divisors of Lagrange's formula, which makes the weights' terms cheaper.
  float shares[kMaxPairs][kLineResults] = {};
  float share_of_zero = 0;
};

consteval WinogradPoints with_coefficients(WinogradPoints line) {
  for (int spared = 0; spared <= line.pairs; ++spared) {
    const double point = spared < line.pairs ? line.points[spared] : 0;
    double product[kMaxPairs + 1] = {1};
    double divisor = spared < line.pairs ? 2 * point * point : 1;
    for (int pair = 0; pair < line.pairs; ++pair) {
      if (pair == spared) continue;
      const double square = double{line.points[pair]} * line.points[pair];
      for (int i = kMaxPairs; i >= 0; --i) {
        product[i] = (i > 0 ? product[i - 1] : 0) - square * product[i];
      }
      divisor *= point * point - square;
    }
    for (int i = 0; i <= kMaxPairs; ++i) line.vanishing[spared][i] = static_cast<float>(product[i]);
    double share = 1 / divisor;
    line.share_of_zero = static_cast<float>(share);
    for (int i = 0; spared < line.pairs && i < kLineResults; ++i, share *= point) {
      line.shares[spared][i] = static_cast<float>(share);
    }
  }
  return line;
}

// By taps / 2 - 1. The points are the short binary fractions that round least: the first row has a
// third of the error of the usual 1 and 2.
inline constexpr WinogradPoints kWinogradPoints[] = {
    with_coefficients({2, {0.625F, 1.5F}}),
    with_coefficients({3, {0.5F, 1, 2}}),
    with_coefficients({4, {0.375F, 0.875F, 1.25F, 2.25F}}),
};

}  // namespace twite::cpu
