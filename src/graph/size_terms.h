// The inside of a Size, shared by the files that implement it.
#pragma once

#include <memory>
#include <vector>

#include "graph/size.h"

namespace twite {

// A factor that arithmetic cannot take apart. A remainder is written a - b * (a / b).
struct SizeAtom {
  enum class Kind : uint8_t { kSymbol, kQuotient, kMin, kMax };
  Kind kind = Kind::kSymbol;
  Symbol symbol;
  Size a;
  Size b;
  Bounds bounds;
  uint64_t hash = 0;
  int weight = 1;
  int highest_symbol = -1;
};
using SizeAtomPtr = std::shared_ptr<const SizeAtom>;

struct SizeTerm {
  int64_t coefficient = 0;
  std::vector<SizeAtomPtr> atoms;  // Greatest first. None in a constant term.
};

struct SizeSum {
  std::vector<SizeTerm> terms;  // Greatest first, and none is constant.
  Bounds bounds;                // Of the terms, each taken alone.
  uint64_t hash = 0;
  int weight = 0;  // The atoms in the whole tree. Its limit also limits every recursion on a Size.
  int highest_symbol = -1;

  static const SizeSum* of(const Size& size) { return size.sum_.get(); }
  static int64_t offset_of(const Size& size) { return size.constant_; }

  // The constant term comes last, unless it is 0.
  static std::vector<SizeTerm> terms_of(const Size& size);

  // Sorts the terms and merges the like ones.
  static Size make(std::vector<SizeTerm> terms);
};

Size make_atom(SizeAtom::Kind kind, const Size& a, const Size& b);

// Bounds that treat the terms as independent. Size::bounds() is tighter, and slower.
Bounds quick_bounds(const Size& size);
Bounds bounds_of(const SizeTerm& term);
Bounds bounds_of(SizeAtom::Kind kind, const Size& a, const Size& b);
Bounds add_bounds(Bounds a, Bounds b);

}  // namespace twite
