#include "formats/aten/algebra.h"

#include <bit>
#include <cmath>

namespace twite::aten {

Value combined(BinaryFn fn, Operand a, Operand b) {
  return make::binary(fn, a.beside(b), b.beside(a));
}

Value choose(Value condition, Operand a, Operand b) {
  return make::select(condition, a.beside(b), b.beside(a));
}

Value is_nan(Value x) { return make::map(as_real(x), UnaryFn::kIsNan); }
Value is_inf(Value x) { return make::map(as_real(x), UnaryFn::kIsInf); }

Value clipped(Value x, double low, double high) {
  if (is_float(x.dtype()) && x.dtype() != DType::kF64 && !std::isnan(low) && !std::isnan(high)) {
    return make::map(x, UnaryFn::kClamp, static_cast<float>(low), static_cast<float>(high));
  }
  if (low != -kInf) x = larger(x, low);
  return high == kInf ? x : smaller(x, high);
}

Value clamped(Value x, double low, double high) {
  const Value y = clipped(x, low, high);
  return with_gradient_of(y, choose(equals(x, y), x, 0));
}

Value log_add_exp(Value a, Value b) {
  const Value distance = choose(equals(a, b), 0, abs_of(a - b));  // Infinities may be equal.
  return larger(a, b) + make::map(-distance, UnaryFn::kSoftplus);
}

Value times_logarithm(Value x, Value logarithm, Value y) {
  const Value undefined = is_inf(logarithm) | (is_nan(logarithm) & ~is_nan(y));
  return choose(equals(x, 0) & undefined, 0, x * logarithm);
}

Value polynomial(Value x, std::initializer_list<double> coefficients) {
  Value sum;
  for (double coefficient : coefficients) {
    sum = sum ? sum * x + coefficient : make::scalar_like(x, coefficient);
  }
  return sum;
}

Value real_argument(const Call& call, size_t position, size_t count) {
  std::vector<Argument> all;
  all.reserve(count);
  for (size_t i = 0; i < count; ++i) all.push_back(call[i]);
  return to_value(call.builder(), call[position], math_type(result_type(all)));
}

Value self_as_asked(const Call& call) {
  return make::cast(call.self(), call.dtype("dtype", call.self().dtype()));
}

double largest_of(DType dtype) {
  if (dtype == DType::kF16) return f16_to_float(0x7BFF);
  if (dtype == DType::kBF16) return bf16_to_float(0x7F7F);
  return dtype == DType::kF64 ? std::numeric_limits<double>::max()
                              : std::numeric_limits<float>::max();
}

double epsilon_of(DType dtype) {
  return dtype == DType::kF64 ? std::numeric_limits<double>::epsilon()
                              : std::numeric_limits<float>::epsilon();
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Value flat(Value x) { return make::reshape(x, {product(x.shape())}); }

Dims reduced_axes(const Call& call, int rank) {
  const Dims axes = call.has("dim") ? call.axes("dim", rank) : Dims();
  return axes.empty() ? Dims::range(rank) : axes;
}

Value kept_as_asked(const Call& call, Value result, const Dims& axes) {
  return call.has("keepdim") && call.flag("keepdim") ? result : make::squeeze(result, axes);
}

Value vector_norm(Value x, double p, const Dims& axes) {
  if (p == 0) return make::reduce(like(truth_of(x), x), Reduction::kSum, axes);
  if (std::isinf(p)) {
    return make::reduce(abs_of(x), p > 0 ? Reduction::kMax : Reduction::kMin, axes);
  }
  return norm_root(make::reduce(norm_power(x, p), Reduction::kSum, axes), p);
}

Value affine(Value x, Value weights, Value bias) {
  Value y;
  if (weights.rank() == 1) {
    y = make::matmul(x, weights);
  } else if (x.rank() == 1) {
    y = make::squeeze(affine(make::unsqueeze(x, {0}), weights, {}), {0});
  } else {
    y = x.builder().add(op::MatMul{.transpose_b = true}, {x, weights});
  }
  return bias ? y + bias : y;
}

// A binary search, unrolled for the longest list that there can be.
Value insertion_places(Value sorted, Value values, bool right) {
  Builder& builder = values.builder();
  const Value count = make::size(builder, sorted.size(-1));
  const auto most =
      static_cast<uint64_t>(std::clamp<int64_t>(sorted.size(-1).bounds().high, 0, kMaxSymbolValue));
  Value place = filled(count, 0, values.shape());
  for (uint64_t step = std::bit_floor(most); step > 0; step /= 2) {
    const Value further = smaller(place + static_cast<double>(step), count);
    const Value last =
        builder.add(op::Gather{sorted.rank() - 1, sorted.rank() > 1}, {sorted, further - 1});
    place = choose(right ? below(values, last) : at_most(values, last), place, further);
  }
  return place;
}

}  // namespace twite::aten
