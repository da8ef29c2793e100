// The canonical form of a Size: making, comparing, evaluating and printing it.
#include "graph/size.h"

#include <algorithm>
#include <compare>

#include "base/checked.h"
#include "base/error.h"
#include "base/hash.h"
#include "graph/size_terms.h"

namespace twite {
namespace {

// Real models stay under 100. Each bind evaluates the whole tree.
constexpr int kMaxWeight = 400;

using Kind = SizeAtom::Kind;

std::strong_ordering compare(const Size& a, const Size& b);

std::strong_ordering compare(const SizeAtom& a, const SizeAtom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  // Earlier symbols rank higher, so that they print first.
  if (a.kind == Kind::kSymbol) return b.symbol.id <=> a.symbol.id;
  if (a.hash != b.hash) return a.hash <=> b.hash;
  const auto order = compare(a.a, b.a);
  return std::is_eq(order) ? compare(a.b, b.b) : order;
}

// By degree and then by atoms: multiplying two products by a third keeps their order, which
// long division relies on.
std::strong_ordering compare_products(const SizeTerm& a, const SizeTerm& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() <=> b.atoms.size();
  for (size_t i = 0; i < a.atoms.size(); ++i) {
    const auto order = compare(*a.atoms[i], *b.atoms[i]);
    if (std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering compare(const Size& a, const Size& b) {
  const auto offsets = SizeSum::offset_of(a) <=> SizeSum::offset_of(b);
  const SizeSum* x = SizeSum::of(a);
  const SizeSum* y = SizeSum::of(b);
  if (std::is_neq(offsets) || x == y) return offsets;
  if (x == nullptr || y == nullptr) return (x != nullptr) <=> (y != nullptr);
  if (x->hash != y->hash) return x->hash <=> y->hash;
  if (x->terms.size() != y->terms.size()) return x->terms.size() <=> y->terms.size();
  for (size_t i = 0; i < x->terms.size(); ++i) {
    auto order = x->terms[i].coefficient <=> y->terms[i].coefficient;
    if (std::is_eq(order)) order = compare_products(x->terms[i], y->terms[i]);
    if (std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

int weight_of(const Size& size) { return size.is_constant() ? 0 : SizeSum::of(size)->weight; }

Size from_atom(SizeAtom atom) {
  return SizeSum::make({{1, {std::make_shared<const SizeAtom>(std::move(atom))}}});
}

int64_t evaluate_atom(const SizeAtom& atom, std::span<const int64_t> symbols) {
  if (atom.kind == Kind::kSymbol) {
    const auto id = static_cast<size_t>(atom.symbol.id);
    if (id >= symbols.size()) fail(Code::kInternal, quote(atom.symbol.name), " is not bound");
    return symbols[id];
  }
  const int64_t a = atom.a.evaluate(symbols);
  const int64_t b = atom.b.evaluate(symbols);
  if (atom.kind == Kind::kMin) return std::min(a, b);
  if (atom.kind == Kind::kMax) return std::max(a, b);
  if (b == 0) fail(Code::kInvalidInput, "a size is divided by ", atom.b, ", which is 0");
  return b > 0 ? floor_div(a, b) : floor_div(checked_sub(0, a), checked_sub(0, b));
}

void append_operand(std::string& out, const Size& size) {
  const bool plain = size.is_constant() || size.as_symbol() != nullptr;
  out += plain ? str(size) : str('(', size, ')');
}

void append_atom(std::string& out, const SizeAtom& atom, bool alone) {
  if (atom.kind == Kind::kSymbol) {
    out += printable(atom.symbol.name);
  } else if (atom.kind == Kind::kQuotient) {
    if (!alone) out += '(';
    append_operand(out, atom.a);
    out += " / ";
    append_operand(out, atom.b);
    if (!alone) out += ')';
  } else {
    out += str(atom.kind == Kind::kMin ? "min(" : "max(", atom.a, ", ", atom.b, ')');
  }
}

}  // namespace

std::vector<SizeTerm> SizeSum::terms_of(const Size& size) {
  std::vector<SizeTerm> terms;
  if (size.sum_) terms = size.sum_->terms;
  if (size.constant_ != 0) terms.push_back({size.constant_, {}});
  return terms;
}

Size SizeSum::make(std::vector<SizeTerm> terms) {
  for (SizeTerm& term : terms) {
    std::sort(term.atoms.begin(), term.atoms.end(),
              [](const auto& a, const auto& b) { return std::is_gt(compare(*a, *b)); });
  }
  std::sort(terms.begin(), terms.end(),
            [](const auto& a, const auto& b) { return std::is_gt(compare_products(a, b)); });

  Size size;
  SizeSum sum;
  for (SizeTerm& term : terms) {
    if (term.atoms.empty()) {
      size.constant_ = checked_add(size.constant_, term.coefficient);
    } else if (!sum.terms.empty() && std::is_eq(compare_products(sum.terms.back(), term))) {
      sum.terms.back().coefficient = checked_add(sum.terms.back().coefficient, term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const SizeTerm& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return size;

  for (const SizeTerm& term : sum.terms) {
    sum.bounds = add_bounds(sum.bounds, bounds_of(term));
    sum.hash = hash_combine(sum.hash, static_cast<uint64_t>(term.coefficient));
    for (const SizeAtomPtr& atom : term.atoms) {
      sum.hash = hash_combine(sum.hash, atom->hash);
      sum.weight += atom->weight;
      sum.highest_symbol = std::max(sum.highest_symbol, atom->highest_symbol);
      if (sum.weight > kMaxWeight) throw SizeTooComplex{};
    }
  }
  size.sum_ = std::make_shared<const SizeSum>(std::move(sum));
  return size;
}

Size make_atom(Kind kind, const Size& a, const Size& b) {
  const bool swap = kind != Kind::kQuotient && std::is_lt(compare(a, b));
  SizeAtom atom{.kind = kind, .a = swap ? b : a, .b = swap ? a : b};
  atom.bounds = bounds_of(kind, a, b);
  atom.hash = hash_combine(hash_combine(static_cast<uint64_t>(kind), atom.a.hash()), atom.b.hash());
  atom.weight = 1 + weight_of(a) + weight_of(b);
  atom.highest_symbol = std::max(a.highest_symbol(), b.highest_symbol());
  return from_atom(std::move(atom));
}

Size::Size(const Symbol& symbol)
    : Size(from_atom({.symbol = symbol,
                      .bounds = symbol.bounds,
                      .hash = hash_combine(0, static_cast<uint64_t>(symbol.id)),
                      .highest_symbol = symbol.id})) {}

const Symbol* Size::as_symbol() const {
  if (!sum_ || constant_ != 0 || sum_->terms.size() != 1) return nullptr;
  const SizeTerm& term = sum_->terms[0];
  const bool lone = term.coefficient == 1 && term.atoms.size() == 1;
  return lone && term.atoms[0]->kind == Kind::kSymbol ? &term.atoms[0]->symbol : nullptr;
}

uint64_t Size::hash() const {
  return hash_combine(sum_ ? sum_->hash : 0, static_cast<uint64_t>(constant_));
}

int Size::highest_symbol() const { return sum_ ? sum_->highest_symbol : -1; }

int64_t Size::evaluate_sum(std::span<const int64_t> symbols) const {
  int64_t total = constant_;
  for (const SizeTerm& term : sum_->terms) {
    int64_t value = term.coefficient;
    for (const SizeAtomPtr& atom : term.atoms) {
      value = checked_mul(value, evaluate_atom(*atom, symbols));
    }
    total = checked_add(total, value);
  }
  return total;
}

bool operator==(const Size& a, const Size& b) {
  return a.constant_ == b.constant_ && (a.sum_ == b.sum_ || std::is_eq(compare(a, b)));
}

void append(std::string& out, const Size& size) {
  const std::vector<SizeTerm> terms = SizeSum::terms_of(size);
  if (terms.empty()) out += '0';
  for (const SizeTerm& term : terms) {
    const bool negative = term.coefficient < 0;
    const bool first = &term == terms.data();
    if (!first) out += negative ? " - " : " + ";
    if (first && negative) out += '-';
    const auto bits = static_cast<uint64_t>(term.coefficient);
    const uint64_t magnitude = negative ? 0 - bits : bits;
    const bool shown = magnitude != 1 || term.atoms.empty();
    if (shown) append(out, magnitude);
    for (size_t i = 0; i < term.atoms.size(); ++i) {
      if (shown || i > 0) out += " * ";
      append_atom(out, *term.atoms[i], !shown && term.atoms.size() == 1 && !(first && negative));
    }
  }
}

Shape to_shape(const Dims& dims) { return {dims.begin(), dims.end()}; }

std::optional<Dims> constant_dims(const Shape& shape) {
  Dims dims;
  for (const Size& size : shape) {
    if (!size.is_constant()) return std::nullopt;
    dims.push_back(SizeSum::offset_of(size));
  }
  return dims;
}

Dims evaluate(const Shape& shape, std::span<const int64_t> symbols) {
  Dims dims;
  for (const Size& size : shape) dims.push_back(size.evaluate(symbols));
  return dims;
}

}  // namespace twite
