// The conversions that PyTorch's quantizers leave around float operators: those of the namespace
// quantized_decomposed, and torchao's.
#include "formats/lowering/quantization.h"

#include <cmath>
#include <limits>

#include "formats/aten/call.h"
#include "graph/quantized.h"

namespace twite::aten {
namespace {

// x seen with each block along an axis of its own, and the shape of one number for each block.
struct Tiling {
  Shape shape;
  Shape entries;
  Dims shared;  // The axes inside a block.
};

Tiling tiling_of(const Call& call, Value x) {
  Shape block = x.shape();
  const std::string_view name = call.name();
  if (call.has("block_size")) {
    block = call.sizes("block_size");
    expect(std::ssize(block) == x.rank(), "block_size does not fit ", x.type());
  } else if (call.has("axis")) {
    expect(x.rank() > 0, "a number has no channels");
    block[call.axis("axis", x.rank())] = 1;
  } else if (call.has("group_size") || name.find("per_token") != std::string_view::npos) {
    expect(x.rank() > 0, "a number has no rows");
    std::fill(block.begin(), block.end() - 1, 1);
    if (call.has("group_size")) block.back() = min(block.back(), call.size("group_size"));
  }
  Tiling tiling;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size size = x.size(axis);
    if (block[axis] != size) {
      call.builder().require_at_most(1, block[axis], "a block is empty");
      call.builder().require_equal(floor_mod(size, block[axis]), 0, "the blocks are not whole");
      tiling.shape.push_back(floor_div(size, block[axis]));
      tiling.entries.push_back(tiling.shape.back());
      if (block[axis] == 1) continue;
    }
    tiling.shared.push_back(std::ssize(tiling.shape));
    tiling.shape.push_back(block[axis]);
    tiling.entries.emplace_back(1);
  }
  return tiling;
}

// What x was before it was reshaped or widened. Exports hold scales in float64, and zero points in
// int64 or as floats.
Value before_widening(Value x) {
  const Graph& graph = x.builder().graph();
  for (const Node* node = graph.producer(x.id()); node != nullptr; node = graph.producer(x.id())) {
    if (node->as<op::Reshape>() == nullptr && node->as<op::Cast>() == nullptr) break;
    const Value inner = x.builder().value(node->inputs[0]);
    const bool widens = dtype_bits(inner.dtype()) < dtype_bits(x.dtype()) &&
                        (is_float(x.dtype()) || !is_float(inner.dtype())) &&
                        (is_signed(x.dtype()) || !is_signed(inner.dtype()));
    if (node->as<op::Cast>() != nullptr && !widens) break;
    x = inner;
  }
  return x;
}

std::string parameter_name(const char* kind, Value value) {
  const std::string& name = value.builder().graph()[value.id()].name;
  return name.empty() ? str("its ", kind) : str("the ", kind, ' ', quote(name));
}

// A tensor or a number. Each conversion has its scale and zero point side by side.
Value parameter_at(const Call& call, size_t position, DType of_number) {
  const Argument& given = call[position + (call.has("block_size") ? 1 : 0)];
  if (given.is_none()) return {};
  const Value* tensor = given.as<Value>();
  return tensor != nullptr ? before_widening(call.builder().capture(*tensor))
                           : to_value(call.builder(), given, of_number);
}

IntegerRange whole_range(DType dtype) {
  if (!is_integer(dtype) || dtype_bits(dtype) > 32) {
    fail(Code::kUnsupported, "quantized numbers of ", dtype, " are not supported");
  }
  return range_of({dtype}, {});
}

bool holds_only(const Constant& numbers, IntegerRange range) {
  constexpr int64_t kPiece = 1 << 16;
  for (int64_t first = 0; first < numbers.count(); first += kPiece) {
    const int64_t count = std::min(kPiece, numbers.count() - first);
    const Tensor piece(numbers.dtype(), {count});
    numbers.read(first, count, piece.data());
    for (const double each : piece.to_floats()) {
      if (each < range.low || each > range.high || each != std::floor(each)) return false;
    }
  }
  return true;
}

ConstantPtr stored_in(Value x) { return x.builder().graph()[x.id()].constant; }

Value scale_for(const Call& call, const Tiling& tiling, lowering::Scales allowed) {
  const Value scale = parameter_at(call, 1, DType::kF32);
  lowering::check_scales(scale, allowed, parameter_name("scale", scale));
  return make::reshape(make::cast(scale, DType::kF32), tiling.entries);
}

Value zero_point_for(const Call& call, const Tiling& tiling, DType dtype) {
  const IntegerRange whole = whole_range(dtype);
  const Value zero = parameter_at(call, 2, DType::kI64);
  if (!zero) return lowering::filled_with(call.builder(), dtype, 0, tiling.entries);
  if (const std::optional<Tensor> known = call.builder().try_evaluate(zero)) {
    expect(holds_only(*constant_from(*known), whole), parameter_name("zero point", zero),
           " holds a number that is no ", dtype);
  } else if (is_float(zero.dtype())) {
    fail(Code::kUnsupported, "a zero point that is computed as a float");
  }
  return make::reshape(make::cast(zero, dtype), tiling.entries);
}

// The type's own range, or the narrower one that the call gives.
IntegerRange range_in(const Call& call, DType dtype) {
  const IntegerRange whole = whole_range(dtype);
  const auto limit = [&](const char* name, int32_t fallback) {
    if (!call.has(name)) return fallback;
    const double given =
        call.is_tensor(name)
            ? call.builder().evaluate(make::reshape(call.tensor(name), {}), name).to_floats()[0]
            : call.real(name);
    expect(given >= whole.low && given <= whole.high, name, " is ", given, ", which is no ", dtype);
    return static_cast<int32_t>(given);
  };
  const IntegerRange range{limit("quant_min", whole.low), limit("quant_max", whole.high)};
  expect(range.low < range.high, "quant_min is not below quant_max");
  return range;
}

Results quantize(const Call& call) {
  const Tiling tiling = tiling_of(call, call.self());
  const DType dtype = call.dtype("dtype", call.dtype("output_dtype", DType::kUnknown));
  const Value scale = scale_for(call, tiling, lowering::Scales::kPositive);
  const Value zero = zero_point_for(call, tiling, dtype);
  Value x = make::reshape(make::cast(call.self(), DType::kF32), tiling.shape);

  const IntegerRange range = range_in(call, dtype);
  const IntegerRange whole = whole_range(dtype);
  const auto limited = [&](BinaryFn fn, int32_t limit) {
    const Value steps = make::scalar_like(x, limit) - make::cast(zero, DType::kF32);
    return make::binary(fn, x, steps * scale);
  };
  if (range.low != whole.low) x = limited(BinaryFn::kMax, range.low);
  if (range.high != whole.high) x = limited(BinaryFn::kMin, range.high);
  return {make::reshape(call.builder().add(op::Quantize{}, {x, scale, zero}), call.self().shape())};
}

// PyTorch keeps each 4-bit weight in a byte. Those in blocks are held in half of that.
Value narrowed_weights(const Call& call, const Tiling& tiling) {
  const Value x = call.self();
  if (!stored_in(x) || dtype_bits(x.dtype()) != 8 || std::ssize(tiling.shape) == x.rank()) return x;
  const DType half = is_signed(x.dtype()) ? DType::kI4 : DType::kU4;
  const Value zero = parameter_at(call, 2, DType::kI64);
  const auto fits = [&](Value numbers) {
    return stored_in(numbers) && holds_only(*stored_in(numbers), whole_range(half));
  };
  if ((zero && !fits(zero)) || !fits(x)) return x;
  return call.builder().add_constant(cast_constant(stored_in(x), half));
}

// The limits have no effect here, as in PyTorch.
Results dequantize(const Call& call) {
  const Tiling tiling = tiling_of(call, call.self());
  const Value x = make::reshape(narrowed_weights(call, tiling), tiling.shape);
  using enum lowering::Scales;
  const Value scale = scale_for(call, tiling, product(tiling.entries) == 1 ? kPositive : kAnySign);
  const Value zero = zero_point_for(call, tiling, x.dtype());
  const Value y = call.builder().add(op::Dequantize{}, {x, scale, zero});
  return {make::reshape(y, call.self().shape())};
}

// ---- Scales and zero points from the data

Value at_least(Value x, double least) {
  return make::map(x, UnaryFn::kClamp, static_cast<float>(least),
                   std::numeric_limits<float>::infinity());
}

lowering::Extremes extremes_in(const Call& call, const Tiling& tiling) {
  const Value x = make::reshape(make::cast(call.self(), DType::kF32), tiling.shape);
  return lowering::extremes_of(x, tiling.shared);
}

Value largest_magnitude(const lowering::Extremes& x) {
  return make::binary(BinaryFn::kMax, make::map(x.low, UnaryFn::kNeg), x.high);
}

// The whole number nearest to x, inside the range.
Value nearest_in(Value x, IntegerRange range, DType dtype) {
  x = make::map(x, UnaryFn::kClamp, static_cast<float>(range.low), static_cast<float>(range.high));
  Builder& builder = x.builder();
  const Shape ones(static_cast<size_t>(x.rank()), 1);
  return builder.add(op::Quantize{}, {x, lowering::filled_with(builder, DType::kF32, 1, ones),
                                      lowering::filled_with(builder, dtype, 0, ones)});
}

Results choose_parameters(const Call& call) {
  const Tiling tiling = tiling_of(call, call.self());
  const bool is_affine = call.has("mapping_type");
  const DType dtype = call.dtype(is_affine ? "target_dtype" : "dtype", DType::kUnknown);
  const IntegerRange range = range_in(call, dtype);
  const double steps = static_cast<double>(range.high) - range.low;
  const double least = call.has("eps")                      ? call.real("eps")
                       : call.self().dtype() == DType::kF16 ? 0x1p-14
                                                            : std::numeric_limits<float>::min();
  enum class Mapping : uint8_t { kAsymmetric, kSymmetric, kUnclipped };
  using enum Mapping;
  Mapping mapping = call.name().ends_with("_symmetric.tensor") ? kSymmetric : kAsymmetric;
  int64_t middle = dtype == DType::kU8 ? 128 : 0;
  if (is_affine) {
    mapping = call.choice<Mapping>("mapping_type", {{"ASYMMETRIC", kAsymmetric},
                                                    {"SYMMETRIC", kSymmetric},
                                                    {"SYMMETRIC_NO_CLIPPING_ERR", kUnclipped}});
    middle = (int64_t{range.high} + range.low + 1) / 2;
  }

  const lowering::Extremes x = extremes_in(call, tiling);
  const Value scale = at_least(
      mapping == kAsymmetric  ? (x.high - x.low) / steps
      : mapping == kSymmetric ? largest_magnitude(x) / (steps / 2)
      : range.low == 0        ? x.high / range.high
                       : make::binary(BinaryFn::kMax, x.low / range.low, x.high / range.high),
      least);
  const Value zero = mapping == kAsymmetric
                         ? nearest_in(make::scalar_like(scale, range.low) -
                                          make::map(x.low / scale, UnaryFn::kRound),
                                      range, dtype)
                         : lowering::filled_with(call.builder(), dtype, middle, scale.shape());

  Shape shape{1};
  if (is_affine) {
    shape.clear();
    const Shape block = call.sizes("block_size");
    for (int axis = 0; axis < std::ssize(block); ++axis) {
      const Size size = call.self().size(axis);
      const bool is_reduced = block[axis] == size && size != 1;
      if (call.flag("keepdim") || !is_reduced) {
        shape.push_back(is_reduced ? 1 : floor_div(size, block[axis]));
      }
    }
  }
  return {make::reshape(scale, shape), make::reshape(zero, shape)};
}

// For int8, with the formulas that these have of their own.
Results choose_for_tokens(const Call& call) {
  const lowering::Extremes x = extremes_in(call, tiling_of(call, call.self()));
  if (call.name().ends_with("per_token")) {
    expect(call.dtype("dtype", DType::kI8) == DType::kI8, "its dtype must be int8");
    const Value scale = at_least(largest_magnitude(x), 1e-5) / 127;
    return {scale, lowering::filled_with(call.builder(), DType::kI8, 0, scale.shape())};
  }
  const Value scale = at_least((x.high - x.low) / 255, std::numeric_limits<float>::epsilon());
  const Value low = x.low / scale;
  const Value high = x.high / scale;
  const Value from_low =
      make::binary(BinaryFn::kLess, make::scalar_like(low, 0), (low - 128) + (high + 127));
  const Value zero = make::select(from_low, make::scalar_like(low, -128) - low,
                                  make::scalar_like(low, 127) - high);
  return {scale, nearest_in(zero, {-128, 127}, DType::kI8)};
}

constexpr Operator kQuantizationOperators[] = {
    {"quantized_decomposed.choose_qparams.tensor "
     "quantized_decomposed.choose_qparams_symmetric.tensor",
     choose_parameters, "input quant_min quant_max eps dtype"},
    {"quantized_decomposed.choose_qparams_per_token "
     "quantized_decomposed.choose_qparams_per_token_asymmetric",
     choose_for_tokens, "input dtype"},
    {"quantized_decomposed.dequantize_per_channel", dequantize,
     "input scales zero_points axis quant_min quant_max dtype out_dtype=None"},
    {"quantized_decomposed.dequantize_per_channel_group", dequantize,
     "input scales zero_points quant_min quant_max dtype group_size output_dtype"},
    {"quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_tensor.tensor "
     "quantized_decomposed.dequantize_per_tensor.tensor2",
     dequantize, "input scale zero_point quant_min quant_max dtype out_dtype=None"},
    {"quantized_decomposed.dequantize_per_token", dequantize,
     "input scales zero_points quant_min quant_max dtype output_dtype"},
    {"quantized_decomposed.quantize_per_channel", quantize,
     "input scales zero_points axis quant_min quant_max dtype"},
    {"quantized_decomposed.quantize_per_channel_group", quantize,
     "input scales zero_points quant_min quant_max dtype group_size"},
    {"quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_tensor.tensor "
     "quantized_decomposed.quantize_per_tensor.tensor2",
     quantize, "input scale zero_point quant_min quant_max dtype"},
    {"quantized_decomposed.quantize_per_token", quantize,
     "input scales zero_points quant_min quant_max dtype"},
    {"torchao.choose_qparams_affine", choose_parameters,
     "input mapping_type block_size target_dtype quant_min=None quant_max=None eps=None "
     "scale_dtype=None zero_point_dtype=None keepdim=False"},
    {"torchao.dequantize_affine", dequantize,
     "input block_size scale zero_point input_dtype quant_min=None quant_max=None "
     "output_dtype=None"},
    {"torchao.quantize_affine", quantize,
     "input block_size scale zero_point output_dtype quant_min=None quant_max=None"},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace twite::aten
