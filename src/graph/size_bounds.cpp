// What can be proved about a Size from the ranges of its symbols.
#include <algorithm>

#include "base/checked.h"
#include "base/error.h"
#include "graph/size.h"
#include "graph/size_terms.h"

namespace twite {
namespace {

using Kind = SizeAtom::Kind;

// Each level of a min or max doubles the work.
constexpr int kRefinements = 4;

bool unbounded(int64_t end) { return end == INT64_MIN || end == INT64_MAX; }

int64_t add_ends(int64_t a, int64_t b, int64_t no_bound) {
  int64_t sum = 0;
  return unbounded(a) || unbounded(b) || __builtin_add_overflow(a, b, &sum) ? no_bound : sum;
}

int64_t multiply_ends(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (!unbounded(a) && !unbounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

Bounds multiply(Bounds a, Bounds b) {
  const auto [low, high] =
      std::minmax({multiply_ends(a.low, b.low), multiply_ends(a.low, b.high),
                   multiply_ends(a.high, b.low), multiply_ends(a.high, b.high)});
  return {low, high};
}

// For a positive divisor.
Bounds divide(Bounds a, Bounds b) {
  return {unbounded(a.low) ? INT64_MIN : floor_div(a.low, a.low < 0 ? b.low : b.high),
          unbounded(a.high) ? INT64_MAX : floor_div(a.high, a.high < 0 ? b.high : b.low)};
}

Bounds lesser(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::min(a.high, b.high)}; }
Bounds greater(Bounds a, Bounds b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }

Bounds refine(const Size& size, int depth);

// The bounds of rest + factor * atom, with the atom opened up so that it can cancel against the
// rest: h - h / 2 is not negative, and neither is h - min(h, 5).
Bounds open_atom(const Size& rest, int64_t factor, const SizeAtom& atom, int depth) {
  if (atom.kind == Kind::kQuotient) {
    const int64_t divisor = SizeSum::offset_of(atom.b);
    const Bounds lost = multiply({-(divisor - 1), 0}, {factor, factor});
    const Bounds scaled = add_bounds(refine(rest * divisor + atom.a * factor, depth), lost);
    return divide(add_bounds(scaled, {divisor - 1, 0}), {divisor, divisor});
  }
  const Bounds with_a = refine(rest + atom.a * factor, depth);
  const Bounds with_b = refine(rest + atom.b * factor, depth);
  return (atom.kind == Kind::kMin) == (factor > 0) ? lesser(with_a, with_b)
                                                   : greater(with_a, with_b);
}

Bounds refine(const Size& size, int depth) {
  const Bounds quick = quick_bounds(size);
  if (depth == 0 || size.is_constant() || SizeSum::of(size)->terms.size() < 2) return quick;
  for (const SizeTerm& term : SizeSum::of(size)->terms) {
    const SizeAtom& atom = *term.atoms[0];
    if (term.atoms.size() != 1 || atom.kind == Kind::kSymbol) continue;
    if (atom.kind == Kind::kQuotient && !atom.b.is_constant()) continue;
    const Bounds opened =
        open_atom(size - SizeSum::make({term}), term.coefficient, atom, depth - 1);
    return {std::max(quick.low, opened.low), std::min(quick.high, opened.high)};
  }
  return quick;
}

// A proof that outgrows the arithmetic is no proof, and no error either.
template <class Attempt>
Bounds bounds_or(Bounds fallback, const Attempt& attempt) {
  try {
    return attempt();
  } catch (const Failure&) {
    return fallback;
  } catch (const SizeTooComplex&) {
    return fallback;
  }
}

Bounds difference(const Size& a, const Size& b) {
  return bounds_or({INT64_MIN, INT64_MAX}, [&] { return (a - b).bounds(); });
}

}  // namespace

Bounds add_bounds(Bounds a, Bounds b) {
  return {add_ends(a.low, b.low, INT64_MIN), add_ends(a.high, b.high, INT64_MAX)};
}

Bounds bounds_of(const SizeTerm& term) {
  Bounds bounds{term.coefficient, term.coefficient};
  for (const SizeAtomPtr& atom : term.atoms) bounds = multiply(bounds, atom->bounds);
  return bounds;
}

Bounds bounds_of(Kind kind, const Size& a, const Size& b) {
  const Bounds x = a.bounds();
  const Bounds y = b.bounds();
  if (kind == Kind::kMin) return lesser(x, y);
  if (kind == Kind::kMax) return greater(x, y);
  if (y.low < 0 || y.high < 1) return {INT64_MIN, INT64_MAX};
  return divide(x, {std::max<int64_t>(y.low, 1), y.high});
}

Bounds quick_bounds(const Size& size) {
  const Bounds offset{SizeSum::offset_of(size), SizeSum::offset_of(size)};
  return size.is_constant() ? offset : add_bounds(SizeSum::of(size)->bounds, offset);
}

Bounds Size::bounds() const {
  return bounds_or(quick_bounds(*this), [&] { return refine(*this, kRefinements); });
}

std::optional<bool> prove_at_most(const Size& a, const Size& b) {
  const Bounds x = quick_bounds(a);
  const Bounds y = quick_bounds(b);
  if (x.high <= y.low || a == b) return true;
  if (x.low > y.high) return false;
  const Bounds gap = difference(b, a);
  if (gap.low >= 0) return true;
  if (gap.high < 0) return false;
  return std::nullopt;
}

std::optional<bool> prove_equal(const Size& a, const Size& b) {
  if (a == b) return true;
  const Bounds x = quick_bounds(a);
  const Bounds y = quick_bounds(b);
  if (x.high < y.low || y.high < x.low) return false;
  const Bounds gap = difference(a, b);
  if (gap.low > 0 || gap.high < 0) return false;
  if (gap.low == 0 && gap.high == 0) return true;
  return std::nullopt;
}

}  // namespace twite
