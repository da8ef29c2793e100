// The Fourier transform, and the operators that take complex numbers apart.
#include "formats/lowering/fourier.h"
#include "formats/lowering/interpolation.h"
#include "formats/lowering/margins.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

Results rfft2d(const Call& call) {
  const Ints lengths = call.known_ints(1, "fft_length");
  expect(lengths.size() == 2 && lengths[0] > 0 && lengths[1] > 0,
         "fft_length must be two positive numbers");
  const Value x = call.floats(0, 2, kMaxRank - 1);
  Margins margins(x.rank());
  for (int axis = -2; axis < 0; ++axis)
    margins.end.end()[axis] = lengths.end()[axis] - x.size(axis);
  const Value rows = real_spectrum(
      padded(x, margins, op::Pad::Mode::kConstant, make::scalar_like(x, 0)), lengths[1]);
  if (lengths[0] == 1) return {rows};
  const Value columns = fourier_sums(make::move_axis(rows, -3, -2), lengths[0], lengths[0], -1);
  return {make::move_axis(columns, -2, -3)};
}

Value complex_part(const Call& call, int64_t part) {
  const TensorInfo& tensor = call.input_info(0);
  expect(tensor.kind == TensorInfo::Kind::kComplex, "tensor ", quote(tensor.name),
         " is not complex");
  return component(call.floats(0, 1), part);
}

Results real_part(const Call& call) { return {complex_part(call, 0)}; }
Results imaginary_part(const Call& call) { return {complex_part(call, 1)}; }

Results magnitude(const Call& call) {
  const Value real = complex_part(call, 0);
  const Value imaginary = complex_part(call, 1);
  return {make::map(real * real + imaginary * imaginary, UnaryFn::kSqrt)};
}

constexpr Operator kSignalOperators[] = {
    {"COMPLEX_ABS", magnitude, 1, 0, 0, Complex::kWhole},
    {"IMAG", imaginary_part, 1, 0, 0, Complex::kWhole},
    {"REAL", real_part, 1, 0, 0, Complex::kWhole},
    {"RFFT2D", rfft2d, 2, 105, 0, Complex::kWhole},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace twite::tflite
