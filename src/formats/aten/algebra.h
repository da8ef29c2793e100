// The notation that the families write their formulas in, and the formulas that several share.
#pragma once

#include <limits>

#include "formats/aten/call.h"
#include "formats/lowering/formulas.h"
#include "formats/lowering/shapes.h"

namespace twite::aten {

using namespace lowering;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// ---- Elementwise

// A value, or a number that takes the type of the value beside it.
struct Operand {
  Operand(Value tensor) : value(tensor) {}
  Operand(double constant) : number(constant) {}
  Value beside(const Operand& other) const {
    return value ? value : make::scalar_like(other.value, number);
  }
  Value value;
  double number = 0;
};

Value combined(BinaryFn fn, Operand a, Operand b);
Value choose(Value condition, Operand a, Operand b);

inline Value below(Operand a, Operand b) { return combined(BinaryFn::kLess, a, b); }
inline Value at_most(Operand a, Operand b) { return combined(BinaryFn::kLessEqual, a, b); }
inline Value equals(Operand a, Operand b) { return combined(BinaryFn::kEqual, a, b); }
inline Value smaller(Operand a, Operand b) { return combined(BinaryFn::kMin, a, b); }
inline Value larger(Operand a, Operand b) { return combined(BinaryFn::kMax, a, b); }
inline Value power(Operand a, Operand b) { return combined(BinaryFn::kPow, a, b); }
inline Value operator-(double a, Value b) { return combined(BinaryFn::kSub, a, b); }
inline Value operator/(double a, Value b) { return combined(BinaryFn::kDiv, a, b); }
inline Value operator&(Value a, Value b) { return combined(BinaryFn::kAnd, a, b); }
inline Value operator|(Value a, Value b) { return combined(BinaryFn::kOr, a, b); }
inline Value operator~(Value x) { return make::map(x, UnaryFn::kNot); }
inline Value operator-(Value x) { return make::map(x, UnaryFn::kNeg); }
inline Value abs_of(Value x) { return make::map(x, UnaryFn::kAbs); }
inline Value exp_of(Value x) { return make::map(x, UnaryFn::kExp); }
inline Value log_of(Value x) { return make::map(x, UnaryFn::kLog); }
inline Value sqrt_of(Value x) { return make::map(x, UnaryFn::kSqrt); }
inline Value truth_of(Value x) { return make::cast(x, DType::kBool); }
inline Value scaled(Value x, double factor) { return factor == 1 ? x : x * factor; }

Value is_nan(Value x);  // These two take integers too.
Value is_inf(Value x);
Value clipped(Value x, double low, double high);  // Either may be infinite, for integers too.
// The same for torch.clamp, which unlike the activations passes a gradient on its bounds too.
Value clamped(Value x, double low, double high);
Value log_add_exp(Value a, Value b);
// x times a logarithm that was taken of y. It is 0 where x is, unless y is NaN.
Value times_logarithm(Value x, Value logarithm, Value y);
inline Value x_log_y(Value x, Value y) { return times_logarithm(x, log_of(y), y); }
Value polynomial(Value x, std::initializer_list<double> coefficients);  // The highest power first.

// ---- Types

// What PyTorch computes a formula in: float64 for float64, and otherwise float32.
inline DType math_type(DType dtype) { return dtype == DType::kF64 ? dtype : DType::kF32; }
inline Value as_real(Value x) { return make::cast(x, math_type(x.dtype())); }
inline Value like(Value x, Value model) { return make::cast(x, model.dtype()); }
inline Value like(const Size& size, Value model) {
  return like(make::size(model.builder(), size), model);
}

// The argument at `position`, be it a tensor or a number, in the math type of the first `count`.
Value real_argument(const Call& call, size_t position, size_t count);

// The first argument, in the type that the call's `dtype` asks for.
Value self_as_asked(const Call& call);

// The largest finite number of a float type, and the distance from 1 to the next.
double largest_of(DType dtype);
double epsilon_of(DType dtype);

// ---- Shapes and axes

Shape joined(Shape front, const Shape& back);
Value flat(Value x);
inline Value filled(Value model, double number, Shape shape) {
  return make::broadcast(make::scalar_like(model, number), std::move(shape));
}

// A tensor of rank 0 as a list of one, since PyTorch lets it have an axis 0. Others as they are.
inline Value with_an_axis(Value x) { return x.rank() == 0 ? flat(x) : x; }

// The axes in the argument `dim`, or all if there are none.
Dims reduced_axes(const Call& call, int rank);
// A result that kept those axes, without them unless the call has `keepdim`.
Value kept_as_asked(const Call& call, Value result, const Dims& axes);

// The p-norm, for any p. The axes stay.
Value vector_norm(Value x, double p, const Dims& axes);

// x weights^T + bias. The bias may be absent.
Value affine(Value x, Value weights, Value bias);

// How many elements of `sorted` go before each of `values`; with `right`, equal ones do too. Both
// have the same leading axes, or else `sorted` is a list.
Value insertion_places(Value sorted, Value values, bool right);

}  // namespace twite::aten
