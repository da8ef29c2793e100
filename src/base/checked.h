// Arithmetic on sizes. An overflow is an error, never a wrong size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace twite {

[[noreturn]] void fail_overflow();

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail_overflow();
  return sum;
}

inline int64_t checked_sub(int64_t a, int64_t b) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) fail_overflow();
  return difference;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_overflow();
  return product;
}

template <class To, class From>
To checked_cast(From value) {
  if (!std::in_range<To>(value)) fail_overflow();
  return static_cast<To>(value);
}

// For b > 0. These three round towards an infinity, whatever the sign of `a`.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t floor_mod(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }

inline int64_t round_up(int64_t a, int64_t multiple) {
  return checked_mul(ceil_div(a, multiple), multiple);
}

}  // namespace twite
