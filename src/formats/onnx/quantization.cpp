// QuantizeLinear and DequantizeLinear, by tensor, by axis or by block, and DynamicQuantizeLinear.
#include "formats/onnx/quantization.h"

namespace twite::onnx {
namespace {

// Absent if the node has none.
Value zero_point_input(const Call& call, size_t index, DType integers) {
  const Value zero = call.optional_input(index);
  if (!zero) return zero;
  expect(is_integer(zero.dtype()) && zero.dtype() == integers, "the zero point ",
         quote(call.input_name(index)), " is ", zero.dtype(), ", but must be ",
         is_integer(integers) ? dtype_name(integers) : "an integer");
  return zero;
}

// A quantized file has more scales and zero points than all else, so where one is a plain number or
// list that fits x, it takes no node. Absent otherwise, and for one that may train.
Value laid_out_view(Value parameter, Value x, int64_t axis) {
  const ValueInfo& info = parameter.builder().graph()[parameter.id()];
  const int rank = x.rank();
  if (!info.constant || info.type.rank() > 1 || rank <= info.type.rank() ||
      (is_float(info.type.dtype) && !info.name.empty())) {
    return {};
  }
  Dims shape = Dims::filled(rank, 1);
  if (const int64_t count = info.constant->count(); count != 1) {
    if (axis < -rank || axis >= rank || x.size(axis) != count) return {};
    shape[make::axis_in(axis, rank)] = count;
  }
  return parameter.builder().add_constant(reshaped_constant(info.constant, shape));
}

// A scale or a zero point at x's rank.
Value laid_out(const Call& call, size_t index, Value parameter, Value x, int64_t axis) {
  if (const Value view = laid_out_view(parameter, x, axis)) return view;
  if (product(parameter.shape()) == 1) return make::reshape(parameter, Shape(x.rank(), 1));
  return in_context(
      [&] {
        return str(quote(call.input_name(index)), " is ", parameter.type(), ", which does not fit ",
                   x.type());
      },
      [&] {
        const Value shaped = parameter.rank() == 1 ? make::along_axis(parameter, axis, x.rank())
                                                   : make::with_rank(parameter, x.rank());
        for (int i = 0; i < x.rank(); ++i) {
          call.builder().require({Check::Kind::kEqualOrOne, shaped.size(i), x.size(i),
                                  "there is not one entry for each index along the axis"});
        }
        return shaped;
      });
}

// x, and a scale that is laid out for it, with the zero point at `index`.
CodedValue with_zero_point(const Call& call, Value x, Value scale, size_t index, DType integers,
                           int64_t axis) {
  Value zero = zero_point_input(call, index, integers);
  if (!zero) return {x, scale, filled_with(call.builder(), integers, 0, scale.shape())};
  zero = laid_out(call, index, zero, x, axis);
  if (scale.shape() == zero.shape()) return {x, scale, zero};
  const Shape shape = make::broadcast_shapes(call.builder(), scale.shape(), zero.shape());
  return {x, make::broadcast(scale, shape), make::broadcast(zero, shape)};
}

Value integer_input(const Call& call, size_t index) {
  const Value x = call.input(index);
  expect(is_integer(x.dtype()), quote(call.input_name(index)), " is ", x.dtype(),
         ", but must hold integers");
  return x;
}

template <class Conversion>
Value convert(const Call& call, Value x, Value scale, DType integers) {
  const int64_t block = call.integer("block_size", 0);
  expect(block >= 0, "block_size is negative");
  if (block == 0 || product(scale.shape()) == 1) {
    expect(scale.rank() <= 1 || product(scale.shape()) == 1, "without block_size the scale ",
           quote(call.input_name(1)), " must be a number or a vector, not ", scale.type());
    const int64_t axis = call.integer("axis", 1);
    const CodedValue coded =
        with_zero_point(call, x, laid_out(call, 1, scale, x, axis), 2, integers, axis);
    return call.builder().add(Conversion{}, {x, coded.scale, coded.zero_point});
  }
  Value zero = zero_point_input(call, 2, integers);
  if (!zero) zero = filled_with(call.builder(), integers, 0, scale.shape());
  return in_context([&] { return str("the blocks of ", quote(call.input_name(0))); },
                    [&] {
                      return call.builder().add(Conversion{call.axis(x.rank(), 1), block},
                                                {x, scale, zero});
                    });
}

Results quantize_linear(const Call& call) {
  Value x = call.input(0);
  if (!is_float(call.input(1).dtype())) {
    fail(Code::kUnsupported, "a scale of ", call.input(1).dtype(), " is not supported");
  }
  Value scale = scale_input(call, 1, Scales::kPositive);
  if (call.integer("precision", 0) != 0) {
    x = make::cast(x, call.dtype("precision"));
    scale = make::cast(scale, call.dtype("precision"));
  }
  const Value zero = call.optional_input(2);
  const DType integers = call.dtype("output_dtype", zero ? zero.dtype() : DType::kU8);
  return {convert<op::Quantize>(call, x, scale, integers)};
}

Scales scales_of_weights(Value scale) {
  return product(scale.shape()) == 1 ? Scales::kPositive : Scales::kNotNegative;
}

Results dequantize_linear(const Call& call) {
  const Value x = integer_input(call, 0);
  const bool by_blocks = call.integer("block_size", 0) > 0 || dtype_bits(x.dtype()) < 8;
  const Value scale =
      scale_input(call, 1, by_blocks ? Scales::kAnySign : scales_of_weights(call.input(1)));
  const DType floats = call.dtype("output_dtype", scale.dtype());
  return {convert<op::Dequantize>(call, x, make::cast(scale, floats), x.dtype())};
}

Results dynamic_quantize_linear(const Call& call) {
  const auto [integers, scale, zero_point] = dynamically_quantized(call.input(0));
  return {integers, make::reshape(scale, {}), make::reshape(zero_point, {})};
}

// `saturate` concerns only the 8-bit floats, which are refused by their type.
constexpr Operator kQuantizationOperators[] = {
    {"DequantizeLinear", dequantize_linear, 3, "axis block_size output_dtype=TYPE"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 1},
    {"QuantizeLinear", quantize_linear, 3,
     "axis block_size output_dtype=TYPE precision=TYPE saturate"},
    {"com.microsoft:DequantizeLinear", dequantize_linear, 3, "axis"},
    {"com.microsoft:QuantizeLinear", quantize_linear, 3, "axis"},
};

}  // namespace

Value scale_input(const Call& call, size_t index, Scales allowed) {
  check_scales(call.input(index), allowed, str("the scale ", quote(call.input_name(index))));
  return call.input(index);
}

CodedValue coded_input(const Call& call, const CodedInputs& places, int64_t axis) {
  const Value x = integer_input(call, places.tensor);
  const Value given = scale_input(call, places.scale, scales_of_weights(call.input(places.scale)));
  const Value scale = laid_out(call, places.scale, make::cast(given, DType::kF32), x, axis);
  return with_zero_point(call, x, scale, places.zero_point, x.dtype(), axis);
}

Value whole_steps_of(const Call& call, size_t tensor, size_t zero_point, int64_t axis) {
  const Value x = integer_input(call, tensor);
  const Value one = filled_with(call.builder(), DType::kF64, 1, Shape(x.rank(), 1));
  return with_zero_point(call, x, one, zero_point, x.dtype(), axis).real();
}

Value quantized_result(const Call& call, Value y, size_t scale, DType dtype) {
  if (const Value zero = call.optional_input(scale + 1)) dtype = zero.dtype();
  const Value steps = make::cast(scale_input(call, scale, Scales::kPositive), DType::kF32);
  call.builder().require_equal(product(steps.shape()), 1, "the result must have one scale");
  const CodedValue coded =
      with_zero_point(call, y, make::reshape(steps, Shape(y.rank(), 1)), scale + 1, dtype, -1);
  return call.builder().add(op::Quantize{}, {y, coded.scale, coded.zero_point});
}

CodedValue dynamically_quantized(Value x) {
  Builder& builder = x.builder();
  const auto [low, high] = extremes_of(x, Dims::range(x.rank()));
  const Value range = high - low;
  // Zeros alone get a scale of 1.
  const Value scale = range / 255 + (make::scalar_like(x, 1) - make::map(range, UnaryFn::kSign));
  const Value none = filled_with(builder, DType::kU8, 0, scale.shape());
  const Value zero = builder.add(op::Quantize{}, {make::map(low, UnaryFn::kNeg), scale, none});
  return {builder.add(op::Quantize{}, {x, scale, zero}), scale, zero};
}

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace twite::onnx
