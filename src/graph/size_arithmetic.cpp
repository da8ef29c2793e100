// Arithmetic on Sizes, with the simplifications that keep them canonical and shallow.
#include <algorithm>
#include <numeric>

#include "base/checked.h"
#include "base/error.h"
#include "graph/size.h"
#include "graph/size_terms.h"

namespace twite {
namespace {

using Kind = SizeAtom::Kind;

// Nested quotients merge only below this divisor, which keeps their numerators far from overflow.
constexpr int64_t kMaxMergedDivisor = int64_t{1} << 24;

int64_t magnitude(int64_t value) { return value < 0 ? checked_sub(0, value) : value; }

// The term that `divisor` must be multiplied by to give `term`, if there is one.
std::optional<SizeTerm> divide_term(SizeTerm term, const SizeTerm& divisor) {
  if (magnitude(term.coefficient) % magnitude(divisor.coefficient) != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const SizeAtomPtr& factor : divisor.atoms) {
    const Size wanted = SizeSum::make({{1, {factor}}});
    const auto found = std::find_if(term.atoms.begin(), term.atoms.end(), [&](const auto& atom) {
      return atom->hash == factor->hash && SizeSum::make({{1, {atom}}}) == wanted;
    });
    if (found == term.atoms.end()) return std::nullopt;
    term.atoms.erase(found);
  }
  return term;
}

// Long division of polynomials, when it leaves nothing over.
std::optional<Size> divide_exactly(Size dividend, const Size& divisor) {
  constexpr int kMaxSteps = 64;
  const SizeTerm& leading = SizeSum::of(divisor)->terms[0];
  Size quotient;
  for (int step = 0; step < kMaxSteps && dividend != 0; ++step) {
    const auto term = divide_term(SizeSum::terms_of(dividend)[0], leading);
    if (!term) return std::nullopt;
    const Size part = SizeSum::make({*term});
    quotient = quotient + part;
    dividend = dividend - part * divisor;
  }
  return dividend == 0 ? std::optional(quotient) : std::nullopt;
}

Size divide_by_expression(const Size& a, const Size& b) {
  std::vector<SizeTerm> terms = SizeSum::terms_of(b);
  int64_t common = magnitude(terms[0].coefficient);
  for (const SizeTerm& term : terms) common = std::gcd(common, magnitude(term.coefficient));
  for (SizeTerm& term : terms) term.coefficient /= common;
  if (const auto exact = divide_exactly(a, SizeSum::make(terms))) return floor_div(*exact, common);
  return make_atom(Kind::kQuotient, a, b);
}

// (rest + x / d) / c is (rest * d + x) / (c * d). This keeps a stack of strided layers flat.
std::optional<Size> merge_quotients(const std::vector<SizeTerm>& terms, int64_t divisor) {
  for (const SizeTerm& term : terms) {
    if (term.coefficient != 1 || term.atoms.size() != 1) continue;
    const SizeAtom& atom = *term.atoms[0];
    const auto inner = atom.kind == Kind::kQuotient ? atom.b.constant() : std::nullopt;
    if (!inner || *inner > kMaxMergedDivisor / divisor) continue;
    const Size rest = SizeSum::make(terms) - SizeSum::make({term});
    return floor_div(rest * *inner + atom.a, *inner * divisor);
  }
  return std::nullopt;
}

// The quotient that stays has every coefficient below the divisor, and no factor shared with it.
Size divide_by_constant(const Size& a, int64_t divisor) {
  std::vector<SizeTerm> whole = SizeSum::terms_of(a);
  std::vector<SizeTerm> rest = whole;
  for (SizeTerm& term : whole) term.coefficient = floor_div(term.coefficient, divisor);
  int64_t common = divisor;
  for (SizeTerm& term : rest) {
    term.coefficient = floor_mod(term.coefficient, divisor);
    if (!term.atoms.empty()) common = std::gcd(common, term.coefficient);
  }
  for (SizeTerm& term : rest) term.coefficient /= common;
  divisor /= common;

  const Size outside = SizeSum::make(whole);
  const Size inside = SizeSum::make(rest);
  if (divisor == 1) return outside + inside;
  if (const auto merged = merge_quotients(rest, divisor)) return outside + *merged;
  const Bounds bounds = bounds_of(Kind::kQuotient, inside, divisor);
  if (bounds.low == bounds.high) return outside + bounds.low;
  return outside + make_atom(Kind::kQuotient, inside, divisor);
}

}  // namespace

Size operator+(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) {
    return checked_add(SizeSum::offset_of(a), SizeSum::offset_of(b));
  }
  if (b == 0) return a;
  std::vector<SizeTerm> terms = SizeSum::terms_of(a);
  for (SizeTerm& term : SizeSum::terms_of(b)) terms.push_back(std::move(term));
  return SizeSum::make(std::move(terms));
}

Size operator-(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) {
    return checked_sub(SizeSum::offset_of(a), SizeSum::offset_of(b));
  }
  return a + -b;
}

Size operator-(const Size& a) { return a * -1; }

Size operator*(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) {
    return checked_mul(SizeSum::offset_of(a), SizeSum::offset_of(b));
  }
  if (a == 1) return b;
  if (b == 1) return a;
  const std::vector<SizeTerm> right = SizeSum::terms_of(b);
  std::vector<SizeTerm> terms;
  for (const SizeTerm& x : SizeSum::terms_of(a)) {
    for (const SizeTerm& y : right) {
      SizeTerm& term = terms.emplace_back(x);
      term.coefficient = checked_mul(x.coefficient, y.coefficient);
      term.atoms.insert(term.atoms.end(), y.atoms.begin(), y.atoms.end());
    }
  }
  return SizeSum::make(std::move(terms));
}

Size floor_div(const Size& a, const Size& b) {
  const auto divisor = b.constant();
  if (!divisor) return divide_by_expression(a, b);
  if (*divisor == 0) fail(Code::kInvalidModel, "a size is divided by 0");
  if (*divisor < 0) return floor_div(-a, -b);
  if (const auto dividend = a.constant()) return floor_div(*dividend, *divisor);
  return *divisor == 1 ? a : divide_by_constant(a, *divisor);
}

Size ceil_div(const Size& a, const Size& b) {
  return quick_bounds(b).low > 0 ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Size floor_mod(const Size& a, const Size& b) { return a - b * floor_div(a, b); }

Size min(const Size& a, const Size& b) {
  if (prove_at_most(a, b) == true) return a;
  if (prove_at_most(b, a) == true) return b;
  return make_atom(Kind::kMin, a, b);
}

Size max(const Size& a, const Size& b) {
  if (prove_at_most(b, a) == true) return a;
  if (prove_at_most(a, b) == true) return b;
  return make_atom(Kind::kMax, a, b);
}

Shape permuted(const Shape& shape, const Dims& order) {
  Shape result;
  result.reserve(shape.size());
  for (int64_t axis : order) result.push_back(shape[axis]);
  return result;
}

Size product(std::span<const Size> sizes) {
  Size total = 1;
  for (const Size& size : sizes) total = total * size;
  return total;
}

}  // namespace twite
