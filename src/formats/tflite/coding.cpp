// A tensor's quantization parameters: for all of it, for each channel, or for each block.
#include <algorithm>
#include <cmath>

#include "formats/lowering/expect.h"
#include "formats/lowering/quantization.h"
#include "formats/tflite/parser.h"

namespace twite::tflite {
namespace {

using lowering::expect;

// The union QuantizationDetails.
enum Details : uint8_t { kNoDetails, kCustomDetails, kBlockwise, kMultiAxis };

void check_zero_point(int64_t zero, DType dtype) {
  const int64_t count = int64_t{1} << std::min(dtype_bits(dtype), 32);
  const int64_t least = is_signed(dtype) ? -count / 2 : 0;
  expect(zero >= least && zero < least + count, "its zero point is ", zero, ", which is outside ",
         dtype);
}

// Converters give a channel of nothing but zeros the scale 0. One that is next to it serves as
// well.
void mend_zero_scales(const TensorInfo& tensor, Coding& coding, Allowance& allowance) {
  if (!tensor.constant || std::ranges::count(coding.scales, 0.0F) == 0) return;
  allowance.spend(tensor.stored.size);
  const Tensor elements = tensor.constant->load();
  const int64_t count = elements.count();
  const int64_t run = element_count(tensor.shape, std::min(coding.axis + 1, tensor.shape.size()),
                                    tensor.shape.size());
  std::vector<float> mended = coding.scales;
  std::ranges::replace(mended, 0.0F, 1e-20F);
  for (int64_t i = 0; i < count; ++i) {
    const size_t channel = static_cast<size_t>(i / run) % mended.size();
    if (coding.scales[channel] != 0) continue;
    if (load_int(tensor.dtype, elements.data(), i) != coding.zero_points[channel]) return;
  }
  coding.scales = std::move(mended);
}

void parse_by_axis(TensorInfo& tensor, const Table& parameters, Allowance& allowance) {
  Coding coding{.scales = allowance.floats(parameters, 2),
                .zero_points = allowance.ints(parameters, 3, 8)};
  const size_t count = coding.scales.size();
  if (count == 0) return;
  // Indices need no scale, and that of a bias follows from its operator's other inputs.
  if (dtype_bits(tensor.dtype) >= 32 && std::ranges::count(coding.scales, 0.0F) > 0) return;
  Ints& zeros = coding.zero_points;
  if (zeros.size() <= 1) zeros.assign(count, zeros.empty() ? 0 : int64_t{zeros[0]});
  expect(zeros.size() == count, "it has ", count, " scales, but ", zeros.size(), " zero points");
  for (const int64_t zero : zeros) check_zero_point(zero, tensor.dtype);

  Dims shape = Dims::filled(tensor.shape.size(), 1);
  if (count > 1) {
    // Some files give a bias the axis of its weights.
    coding.axis = shape.size() == 1 ? 0 : parameters.scalar<int32_t>(6);
    expect(coding.axis >= 0 && coding.axis < shape.size(), "its quantized dimension is ",
           coding.axis, ", but its shape is ", tensor.shape);
    shape[coding.axis] = tensor.shape[coding.axis];
    expect(std::cmp_equal(count, shape[coding.axis]), "it has ", count, " scales for axis ",
           coding.axis, " of ", tensor.shape);
  }
  mend_zero_scales(tensor, coding, allowance);
  tensor.has_zero_scale = count == 1 && coding.scales[0] == 0;
  if (tensor.has_zero_scale) return;
  for (const float scale : coding.scales) {
    expect(scale > 0 && std::isfinite(scale), "its scale is ", scale,
           ", but must be positive and finite");
  }
  Tensor scales(DType::kF32, shape);
  std::ranges::copy(coding.scales, scales.as<float>());
  coding.scale = constant_from(std::move(scales));
  coding.zero_point = constant_from(Tensor::from_ints(tensor.dtype, shape, zeros));
  tensor.coding = std::move(coding);
}

// Blocks lie along the last axis.
void parse_by_block(std::vector<TensorInfo>& tensors, TensorInfo& tensor, const Table& details,
                    Allowance& allowance) {
  Coding coding{.axis = tensor.shape.size() - 1, .block = details.scalar<int32_t>(2)};
  Dims shape = tensor.shape;
  expect(!shape.empty() && coding.block >= 1 && shape.back() % coding.block == 0, "blocks of ",
         coding.block, " do not fit its shape, ", shape);
  shape.back() /= coding.block;
  const auto listed = [&](int64_t index, const char* what) {
    const ConstantPtr list = index >= 0 && index < std::ssize(tensors)
                                 ? tensors[static_cast<size_t>(index)].constant
                                 : nullptr;
    expect(list && list->count() == element_count(shape), "its ", what, " are in tensor ", index,
           ", which is not a constant of shape ", shape);
    allowance.spend(byte_size(list->dtype(), list->count()));
    return reshaped_constant(list, shape);
  };

  const ConstantPtr scales = listed(details.scalar<int32_t>(0), "scales");
  expect(is_float(scales->dtype()), "its scales are ", scales->dtype());
  coding.scale = cast_constant(scales, DType::kF32);
  const Tensor all = coding.scale->load();
  for (const float scale : std::span(all.as<float>(), all.bytes() / sizeof(float))) {
    expect(std::isfinite(scale), "the scale of one of its blocks is ", scale);
  }

  // A writer that has no zero points leaves the index at 0, or sets it to -1.
  coding.zero_point = lowering::filled_constant(tensor.dtype, 0, shape);
  if (const int64_t index = details.scalar<int32_t>(1); index > 0) {
    const Ints points = listed(index, "zero points")->load().to_ints();
    for (const int64_t zero : points) check_zero_point(zero, tensor.dtype);
    coding.zero_point = constant_from(Tensor::from_ints(tensor.dtype, shape, points));
  }
  tensor.coding = std::move(coding);
}

}  // namespace

void parse_coding(std::vector<TensorInfo>& tensors, size_t index, const Table& parameters,
                  Allowance& allowance) {
  TensorInfo& tensor = tensors[index];
  if (!is_integer(tensor.dtype)) return;  // A float may have the range that calibration saw.
  const auto details = parameters.scalar<uint8_t>(4);
  if (details == kNoDetails) {
    parse_by_axis(tensor, parameters, allowance);
  } else if (details != kBlockwise) {
    tensor.unsupported =
        details == kMultiAxis ? "quantization along several axes" : "a custom kind of quantization";
  } else if (parameters.table(5).extent(3, 4).size > 0) {
    tensor.unsupported = "quantization with a block_shape";
  } else {
    parse_by_block(tensors, tensor, parameters.table(5), allowance);
  }
}

}  // namespace twite::tflite
