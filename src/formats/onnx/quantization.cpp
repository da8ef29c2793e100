// QuantizeLinear and DequantizeLinear: by tensor, by axis or by block.
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

// Adds op::Quantize or op::Dequantize, with the scale and the zero point brought to x's rank.
template <class Conversion>
Value convert(const Call& call, Value x, Value scale, DType integers) {
  Value zero = call.optional_input(2);
  if (!zero) zero = make::broadcast(make::scalar(call.builder(), integers, 0), scale.shape());
  expect(zero.dtype() == integers, "the zero point is ", zero.dtype(), ", but must be ", integers);

  Conversion conversion;
  const int64_t block = call.integer("block_size", 0);
  expect(block >= 0, "block_size is negative");
  Shape shape(static_cast<size_t>(x.rank()), 1);
  if (product(scale.shape()) != 1) {
    conversion.axis = call.axis(x.rank(), 1);
    if (block > 0) {
      conversion.block = block;
      shape = scale.shape();
    } else {
      expect(scale.rank() == 1, "without block_size the scale must be a number or a vector, not ",
             scale.type());
      shape[conversion.axis] = scale.size(0);
    }
  }
  return call.builder().add(conversion,
                            {x, make::reshape(scale, shape), make::reshape(zero, shape)});
}

Results quantize_linear(const Call& call) {
  Value x = call.input(0);
  Value scale = call.input(1);
  if (call.integer("precision", 0) != 0) {
    x = make::cast(x, call.dtype("precision"));
    scale = make::cast(scale, call.dtype("precision"));
  }
  if (!is_float(scale.dtype())) {
    fail(Code::kUnsupported, "a scale of ", scale.dtype(), " is not supported");
  }
  const Value zero = call.optional_input(2);
  const DType integers = call.dtype("output_dtype", zero ? zero.dtype() : DType::kU8);
  return {convert<op::Quantize>(call, x, scale, integers)};
}

Results dequantize_linear(const Call& call) {
  const Value x = call.input(0);
  const Value scale = call.input(1);
  const DType floats = call.dtype("output_dtype", scale.dtype());
  return {convert<op::Dequantize>(call, x, make::cast(scale, floats), x.dtype())};
}

// `saturate` concerns only the 8-bit floats, which are refused by their type.
constexpr Operator kQuantizationOperators[] = {
    {"DequantizeLinear", dequantize_linear, 3, "axis block_size output_dtype=TYPE"},
    {"QuantizeLinear", quantize_linear, 3,
     "axis block_size output_dtype=TYPE precision=TYPE saturate"},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace twite::onnx
