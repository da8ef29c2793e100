// Symbolic sizes: integers that are known only when a call's inputs are.
//
// A Size is kept as a canonical sum of products, so that `==` finds most equalities: the two
// branches of a residual block get the same Size for their height. It never finds a false one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dims.h"

namespace twite {

// The upper bound of a symbol that has no other.
inline constexpr int64_t kMaxSymbolValue = (int64_t{1} << 31) - 1;

// Both ends belong to the range. INT64_MIN and INT64_MAX stand for no bound.
struct Bounds {
  int64_t low = 0;
  int64_t high = 0;
};

struct Symbol {
  int id = 0;  // Its place among the values given to Size::evaluate.
  std::string name;
  Bounds bounds;
};

struct SizeSum;

class Size {
 public:
  Size(int64_t value = 0) : constant_(value) {}
  explicit Size(const Symbol& symbol);

  bool is_constant() const { return !sum_; }
  std::optional<int64_t> constant() const {
    return sum_ ? std::nullopt : std::optional<int64_t>(constant_);
  }
  const Symbol* as_symbol() const;  // When it is a symbol and nothing more.

  Bounds bounds() const;
  uint64_t hash() const;
  int highest_symbol() const;  // The largest id that it mentions, or -1.

  // `symbols` holds a value for each id. Fails on overflow and on division by zero.
  int64_t evaluate(std::span<const int64_t> symbols) const {
    return sum_ ? evaluate_sum(symbols) : constant_;
  }

  // Whether the two are the same expression. False does not mean that their values differ.
  friend bool operator==(const Size& a, const Size& b);

 private:
  friend struct SizeSum;
  int64_t evaluate_sum(std::span<const int64_t> symbols) const;

  int64_t constant_ = 0;
  std::shared_ptr<const SizeSum> sum_;  // Added to constant_.
};

// Thrown by arithmetic whose result is too large an expression to keep. The runtime answers it as
// it does MissingFacts: by importing with the inputs' sizes known.
struct SizeTooComplex {};

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator-(const Size& a);
Size operator*(const Size& a, const Size& b);
// The quotient is rounded down and the remainder has the divisor's sign, as in Python.
Size floor_div(const Size& a, const Size& b);
Size ceil_div(const Size& a, const Size& b);
Size floor_mod(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);

// Whether a <= b for all values of the symbols (true), for none (false), or it cannot be told.
std::optional<bool> prove_at_most(const Size& a, const Size& b);
std::optional<bool> prove_equal(const Size& a, const Size& b);

void append(std::string& out, const Size& size);  // "(height + 1) / 2"

using Shape = std::vector<Size>;

Shape to_shape(const Dims& dims);
std::optional<Dims> constant_dims(const Shape& shape);
Dims evaluate(const Shape& shape, std::span<const int64_t> symbols);
Shape permuted(const Shape& shape, const Dims& order);  // As for Dims.
Size product(std::span<const Size> sizes);

}  // namespace twite
