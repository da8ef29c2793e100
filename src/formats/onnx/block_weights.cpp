// ONNX Runtime's operators for weights that are quantized by blocks, and packed into bytes.
#include "base/hash.h"
#include "formats/onnx/quantization.h"

namespace twite::onnx {
namespace {

int64_t positive_attribute(const Call& call, const char* name,
                           std::optional<int64_t> fallback = {}) {
  const int64_t number = call.integer(name, fallback);
  expect(number >= 1 && number <= kMaxSymbolValue, "attribute ", name, " is ", number,
         ", but must be positive and below 2^31");
  return number;
}

// An input that the file may hold flattened.
Value input_as(const Call& call, size_t index, const Shape& shape) {
  const Value given = call.input(index);
  return in_context(
      [&] {
        return str(quote(call.input_name(index)), " is ", given.type(), ", but must hold ",
                   list(shape));
      },
      [&] {
        call.builder().require_equal(product(given.shape()), product(shape), "the counts differ");
        const ConstantPtr stored = call.builder().graph()[given.id()].constant;
        const std::optional<Dims> dims = constant_dims(shape);
        return stored && dims && !is_float(given.dtype())
                   ? call.builder().add_constant(reshaped_constant(stored, *dims))
                   : make::reshape(given, shape);
      });
}

// Zero points of `shape`, each of whose rows is packed into whole bytes.
Value packed_zero_points(const Call& call, size_t index, Shape shape, int64_t bits, DType dtype) {
  if (!call.optional_input(index)) {
    return filled_with(call.builder(), dtype, int64_t{1} << (bits - 1), shape);
  }
  expect(call.input(index).dtype() == DType::kU8, "the zero point ", quote(call.input_name(index)),
         " is ", call.input(index).dtype(), ", but must be uint8");
  const Size columns = std::exchange(shape.back(), ceil_div(shape.back() * bits, 8));
  const Value all = unpacked_bits(input_as(call, index, shape), bits);
  return make::cast(make::slice(all, -1, 0, columns), dtype);
}

Value times_transposed(Value x, Value matrix) {
  const Value rows = make::with_rank(x, std::max(x.rank(), 2));
  const Value y = x.builder().add(op::MatMul{.transpose_b = true}, {rows, matrix});
  return x.rank() == 1 ? make::squeeze(y, {0}) : y;
}

// The sum of each block along x's last axis.
Value block_sums(Value x, int64_t blocks, int64_t block) {
  op::Pad pad{op::Pad::Mode::kConstant, Shape(x.rank(), 0), Shape(x.rank(), 0)};
  pad.end.back() = Size(blocks) * block - x.size(-1);
  Shape shape = x.shape();
  shape.back() = blocks;
  shape.emplace_back(block);
  const Value whole = make::reshape(x.builder().add(pad, {x, make::scalar_like(x, 0)}), shape);
  return make::squeeze(make::reduce(whole, Reduction::kSum, {-1}), {-1});
}

// accuracy_level is the least that the file asks for, and float32 meets each.
Results matmul_n_bits(const Call& call) {
  if (call.optional_input(4)) fail(Code::kUnsupported, "its input g_idx is not supported");
  const Value x = call.input(0, 1);
  const int64_t bits = call.integer("bits", 4);
  const int64_t block = positive_attribute(call, "block_size");
  const int64_t depth = positive_attribute(call, "K");
  const int64_t outputs = positive_attribute(call, "N");
  expect(block % 8 == 0, "attribute block_size is ", block, ", but must be a multiple of 8");
  const int64_t blocks = (depth + block - 1) / block;

  const Value packed = input_as(call, 1, {outputs, blocks * block * bits / 8});
  const Value integers = make::slice(unpacked_bits(packed, bits), 1, 0, depth);
  scale_input(call, 2, Scales::kAnySign);
  const Value scale = input_as(call, 2, {outputs, blocks});
  const bool has_float_zeros = call.optional_input(3) && is_float(call.input(3).dtype());
  const int64_t middle = int64_t{1} << (bits - 1);
  const Value zero = has_float_zeros
                         ? filled_with(call.builder(), integers.dtype(), middle, scale.shape())
                         : packed_zero_points(call, 3, scale.shape(), bits, integers.dtype());
  Value y =
      times_transposed(x, call.builder().add(op::Dequantize{1, block}, {integers, scale, zero}));
  if (has_float_zeros) {
    // Such a zero point shifts all of a block's weights alike, so it needs only the block's sum.
    const Value shifts = (input_as(call, 3, scale.shape()) - static_cast<double>(middle)) * scale;
    y = y - times_transposed(block_sums(x, blocks, block), shifts);
  }
  return {call.optional_input(5) ? y + call.input(5, 1, 1) : y};
}

Results gather_block_quantized(const Call& call) {
  Value integers = call.input(0, 1);
  const Value scale = scale_input(call, 2, Scales::kAnySign);
  call.input(2, integers.rank(), integers.rank());
  Value zero = call.optional_input(3);
  if (integers.dtype() == DType::kU8) {
    const int64_t bits = call.integer("bits", 4);
    integers = unpacked_bits(integers, bits);
    zero = packed_zero_points(call, 3, scale.shape(), bits, integers.dtype());
  } else if (!zero) {
    zero = filled_with(call.builder(), integers.dtype(), 0, scale.shape());
  }
  const op::Dequantize blocks{make::axis_in(call.integer("quantize_axis", 1), integers.rank()),
                              positive_attribute(call, "block_size", 128)};
  const Value table = call.builder().add(blocks, {integers, scale, zero});
  return {make::gather(table, call.input(1), call.integer("gather_axis", 0))};
}

// ---- bitsandbytes

// The levels of its 4-bit float, and of the "normal float" of QLoRA. They are not evenly spaced.
constexpr float kFourBitLevels[2][16] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192, -2.0F / 3, -1,
     -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1}};

// The float32 weights. Each byte has its first code in its high half.
class LevelView final : public Constant {
 public:
  LevelView(const ConstantPtr& codes, const ConstantPtr& scales, int64_t kind, int64_t block,
            const Dims& shape)
      : Constant(DType::kF32, shape,
                 hash_combine(hash_combine(codes->fingerprint(), scales->fingerprint()),
                              hash_bytes(0, std::array{kind, block, shape[0], shape[1]}.data(),
                                         4 * sizeof(int64_t)))),
        codes_(codes),
        scales_(cast_constant(scales, DType::kF32)->load()),
        levels_(kFourBitLevels[kind]),
        block_(block) {}

  void read(int64_t first, int64_t count, void* target) const override {
    if (count == 0) return;
    const Tensor bytes(DType::kU8, {(first + count + 1) / 2 - first / 2});
    codes_->read(first / 2, bytes.count(), bytes.data());
    for (int64_t i = first; i < first + count; ++i) {
      const int code = bytes.as<uint8_t>()[i / 2 - first / 2] >> (i % 2 == 0 ? 4 : 0) & 15;
      static_cast<float*>(target)[i - first] = levels_[code] * scales_.as<float>()[i / block_];
    }
  }

 private:
  ConstantPtr codes_;
  Tensor scales_;
  const float* levels_;
  int64_t block_;
};

Results matmul_bnb4(const Call& call) {
  const Dims shape{positive_attribute(call, "N"), positive_attribute(call, "K")};
  const int64_t block = positive_attribute(call, "block_size");
  const Value x = call.input(0, 1);
  const auto stored = [&](size_t index, int64_t each) {
    input_as(call, index, {ceil_div(element_count(shape), each)});
    ConstantPtr constant = call.builder().graph()[call.input(index).id()].constant;
    if (!constant) fail(Code::kUnsupported, "its weights are not constant");
    return constant;
  };
  expect(call.input(1).dtype() == DType::kU8, quote(call.input_name(1)), " must be uint8");
  scale_input(call, 2, Scales::kNotNegative);
  const Value weights = call.builder().add_constant(std::make_shared<LevelView>(
      stored(1, 2), stored(2, block), call.integer("quant_type"), block, shape));
  const Value wide = make::cast(x, DType::kF32);
  const Value y =
      call.flag("transB", true) ? times_transposed(wide, weights) : make::matmul(wide, weights);
  return {make::cast(y, x.dtype())};
}

constexpr Operator kBlockWeightOperators[] = {
    {"com.microsoft:GatherBlockQuantized", gather_block_quantized, 4,
     "bits=2|4|8 block_size gather_axis quantize_axis"},
    {"com.microsoft:MatMulBnb4", matmul_bnb4, 3,
     "K N block_size quant_type=0|1 training_mode transB"},
    {"com.microsoft:MatMulNBits", matmul_n_bits, 6,
     "K N accuracy_level bits=2|4|8 block_size weight_prepacked=0"},
};

}  // namespace

std::span<const Operator> block_weight_operators() { return kBlockWeightOperators; }

}  // namespace twite::onnx
