#include "formats/lowering/quantization.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "base/hash.h"
#include "formats/lowering/expect.h"
#include "formats/lowering/formulas.h"

namespace twite::lowering {
namespace {

uint64_t fingerprint_with(uint64_t seed, DType dtype, const Dims& shape) {
  return hash_bytes(hash_combine(seed, static_cast<uint64_t>(dtype)), shape.data(),
                    sizeof(int64_t) * static_cast<size_t>(shape.size()));
}

class FilledConstant final : public Constant {
 public:
  FilledConstant(Tensor pair, const Dims& shape)
      : Constant(pair.dtype(), shape,
                 fingerprint_with(hash_bytes(0, pair.data(), pair.bytes()), pair.dtype(), shape)),
        pair_(std::move(pair)) {}

  void read(int64_t /*first*/, int64_t count, void* target) const override {
    auto* bytes = static_cast<std::byte*>(target);
    const size_t size = byte_size(dtype(), count);
    if (size == 0) return;
    size_t done = std::min(size, pair_.bytes());
    std::memcpy(bytes, pair_.data(), done);
    for (; done < size; done *= 2) std::memcpy(bytes + done, bytes, std::min(done, size - done));
  }

 private:
  Tensor pair_;  // Whole bytes, whatever the type.
};

class NibbleView final : public Constant {
 public:
  NibbleView(ConstantPtr bytes, const Dims& shape)
      : Constant(DType::kU4, shape, fingerprint_with(bytes->fingerprint(), DType::kU4, shape)),
        bytes_(std::move(bytes)) {}

  void read(int64_t first, int64_t count, void* target) const override {
    bytes_->read(first / 2, (count + 1) / 2, target);
  }
  int view_depth() const override { return bytes_->view_depth() + 1; }

 private:
  ConstantPtr bytes_;
};

}  // namespace

void check_scales(Value scale, Scales allowed, std::string_view what) {
  expect(is_float(scale.dtype()), what, " is ", scale.dtype(), ", but must be a float");
  const ConstantPtr stored = scale.builder().graph()[scale.id()].constant;
  if (!stored) return;
  const Tensor all = cast_constant(stored, DType::kF32)->load();
  const float least = allowed == Scales::kAnySign       ? std::numeric_limits<float>::lowest()
                      : allowed == Scales::kNotNegative ? 0
                                                        : std::numeric_limits<float>::denorm_min();
  for (const float each : std::span(all.as<float>(), static_cast<size_t>(all.count()))) {
    if (each >= least && std::isfinite(each)) continue;
    fail(Code::kInvalidModel, what, " holds ", each, ", but must be finite",
         allowed == Scales::kAnySign ? "" : " and positive");
  }
}

ConstantPtr filled_constant(DType dtype, int64_t number, const Dims& shape) {
  return std::make_shared<FilledConstant>(Tensor::from_ints(dtype, {2}, std::array{number, number}),
                                          shape);
}

ConstantPtr filled_float_constant(DType dtype, double number, const Dims& shape) {
  return std::make_shared<FilledConstant>(
      Tensor::from_floats(dtype, {2}, std::array{number, number}), shape);
}

Value filled_with(Builder& builder, DType dtype, int64_t number, const Shape& shape) {
  if (const std::optional<Dims> dims = constant_dims(shape)) {
    return builder.add_constant(filled_constant(dtype, number, *dims));
  }
  return make::broadcast(make::scalar(builder, dtype, static_cast<double>(number)), shape);
}

Value unpacked_bits(Value bytes, int64_t bits) {
  expect(bytes.dtype() == DType::kU8 && bytes.rank() > 0, "packed numbers are ", bytes.type(),
         ", but must be a list of uint8");
  if (bits == 8) return bytes;
  Builder& builder = bytes.builder();
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  if (const ConstantPtr stored = builder.graph()[bytes.id()].constant; stored && bits == 4) {
    return builder.add_constant(std::make_shared<NibbleView>(stored, evaluate(shape, {})));
  }
  const Value column = make::reshape(bytes, {product(bytes.shape()), 1});
  const Value mask = make::scalar_like(bytes, (1 << bits) - 1);
  std::vector<Value> parts;
  for (int shift = 0; shift < 8; shift += static_cast<int>(bits)) {
    const Value high = make::binary(BinaryFn::kShiftRight, column, make::scalar_like(bytes, shift));
    parts.push_back(make::binary(BinaryFn::kAnd, high, mask));
  }
  return make::reshape(make::concat(parts, 1), shape);
}

Extremes extremes_of(Value x, const Dims& axes) {
  constexpr float kInfinite = std::numeric_limits<float>::infinity();
  return {make::map(make::reduce(x, Reduction::kMin, axes), UnaryFn::kClamp, -kInfinite, 0),
          make::map(make::reduce(x, Reduction::kMax, axes), UnaryFn::kClamp, 0, kInfinite)};
}

Value dynamically_quantized(Value x, int first_axis, bool symmetric) {
  const auto [low, above] = extremes_of(x, axes_from(first_axis, x));
  const Value below = low * -1;
  const Value step =
      symmetric ? make::binary(BinaryFn::kMax, above, below) / 127 : (above + below) / 255;
  // Where all is 0, any scale serves. This one is far from those that a product would flush to 0.
  const Value scale = make::binary(BinaryFn::kMax, step, make::scalar_like(x, 1e-20));
  const Value point = symmetric
                          ? make::broadcast(make::scalar(x.builder(), DType::kI8, 0), scale.shape())
                          : make::cast(make::map(below / scale, UnaryFn::kRound) - 128, DType::kI8);
  const Value bytes = x.builder().add(op::Quantize{}, {x, scale, point});
  return x.builder().add(op::Dequantize{}, {bytes, scale, point});
}

}  // namespace twite::lowering
