#include "quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "quantize/rounding.h"

namespace twite::quantize {
namespace {

// Half of int32's range is for the bias, and the other half for the products.
constexpr double kLargestBias = 1 << 30;

Value add_tensor(Builder& builder, const Tensor& tensor, const Dims& shape, std::string name = {}) {
  return builder.add_constant(reshaped_constant(constant_from(tensor), shape), std::move(name));
}

std::string name_for_integers(const Layer& layer, const char* ending) {
  return str(layer.weights_name.empty() ? str(layer.name, ".weight") : layer.weights_name, ending);
}

// ---- Tables

// Rows are picked first and scaled afterwards, since a runtime might else expand the whole table in
// each call. ONNX's Gather takes no 4-bit type, so such a table is held as bytes.
Value look_up(const Rewriter& rewriter, const Node& node, Value indices, const Layer& layer) {
  Builder& builder = rewriter.builder();
  const RoundedRows table =
      round_rows(cast_constant(layer.weights, DType::kF32)->load(), layer.weights->shape()[0],
                 {layer.dtype, layer.block}, rewriter.options().cancellation);
  const auto rows_of = [&](const Tensor& tensor, const char* ending) {
    const Value all = add_tensor(builder, tensor, tensor.shape(), name_for_integers(layer, ending));
    return builder.add(node.op, {all, indices});
  };
  const Value scales = rows_of(table.scales, "_row_scales");
  if (layer.dtype == DType::kI8) {
    return make::cast(rows_of(table.integers, "_rows"), DType::kF32) * scales;
  }
  const Value pairs = make::cast(rows_of(pack_halves(table.integers), "_rows"), DType::kF32);
  const Value high = make::map(pairs * (1.0 / 16), UnaryFn::kFloor);
  const Value integers = make::concat(std::array{pairs - high * 16, high}, -1);
  const Value zero_points = make::cast(rows_of(table.zero_points, "_row_zero_points"), DType::kF32);
  Shape blocks = scales.shape();
  blocks.emplace_back(layer.block);
  const Value steps = make::reshape(integers, blocks) - make::unsqueeze(zero_points, {-1});
  return make::reshape(steps * make::unsqueeze(scales, {-1}), integers.shape());
}

// ---- Products

// The axis of the weights along which each output channel has its own, if there is one.
std::optional<int> output_axis(const Op& op) {
  if (const auto* matmul = std::get_if<op::MatMul>(&op)) return matmul->transpose_b ? 0 : 1;
  const auto* transposed = std::get_if<op::ConvTranspose>(&op);
  if (transposed == nullptr) return 0;
  return transposed->groups == 1 ? std::optional(1) : std::nullopt;
}

// A channel whose weights are all but zero needs a coarser scale, for its bias to fit.
std::vector<double> scales_for_bias(const std::vector<double>& bias, int64_t rows, float x_scale) {
  std::vector<double> least(static_cast<size_t>(rows));
  for (size_t i = 0; i < bias.size(); ++i) {
    if (!std::isfinite(bias[i])) {
      fail(Code::kNotFinite, "its bias is infinite or NaN; mend the model, or exclude the node");
    }
    double& scale = least[i % least.size()];
    scale = std::max(scale, std::abs(bias[i]) / (x_scale * kLargestBias));
  }
  return least;
}

// The errors of the weights times the means of the input shift each output for good, which adds up
// from layer to layer, most of all in narrow networks. The bias takes that back.
void correct_bias(std::vector<double>& bias, const Tensor& by_row, const RoundedRows& rounded,
                  std::span<const double> means, size_t groups) {
  const size_t depth = static_cast<size_t>(by_row.count()) / bias.size();
  const size_t channels = means.size() / groups;
  const float* weight = by_row.as<float>();
  const uint8_t* integer = rounded.integers.as<uint8_t>();
  for (size_t row = 0; row < bias.size(); ++row) {
    const double scale = rounded.scales.as<float>()[row];
    const int zero_point = rounded.zero_points.as<uint8_t>()[row];
    for (const double mean : means.subspan(row / (bias.size() / groups) * channels, channels)) {
      for (size_t tap = 0; tap < depth / channels; ++tap) {
        bias[row] -= (static_cast<int8_t>(*integer++ - zero_point) * scale - *weight++) * mean;
      }
    }
  }
}

// In the units of the sums, so that a kernel adds it as it is.
Value integer_bias(Builder& builder, std::vector<double> bias, const Tensor& weight_scales,
                   float x_scale) {
  std::vector<double> scales = weight_scales.to_floats();
  for (double& scale : scales) scale = static_cast<float>(scale) * x_scale;
  for (size_t i = 0; i < bias.size(); ++i) {
    bias[i] = std::nearbyint(bias[i] / scales[i % scales.size()]);
  }
  const auto vector = [&](DType dtype, const std::vector<double>& values) {
    return make::constant(builder, Tensor::from_floats(dtype, {std::ssize(values)}, values));
  };
  return builder.add(op::Dequantize{}, {vector(DType::kI32, bias), vector(DType::kF32, scales),
                                        vector(DType::kI32, std::vector<double>(scales.size()))});
}

// Gives the weights `shape`, in which the rows run along `axis`, which is 0 or 1. Blocks are only
// for a matrix of [depth, rows].
Value dequantized_weights(Builder& builder, const RoundedRows& rounded, const Layer& layer,
                          const Dims& shape, int axis) {
  const int64_t rows = rounded.scales.shape()[0];
  const int64_t blocks = rounded.scales.shape()[1];
  Dims entries = Dims::filled(shape.size(), 1);
  entries[0] = blocks;
  entries[axis] = rows;
  const auto stored = [&](const Tensor& tensor, int64_t columns) {
    const Tensor turned = swap_axes(tensor, rows, axis == 0 ? 1 : columns);
    return layer.dtype == DType::kU4 && !is_float(tensor.dtype()) ? pack_nibbles(turned) : turned;
  };
  return builder.add(layer.block == 0 ? op::Dequantize{axis} : op::Dequantize{0, layer.block},
                     {add_tensor(builder, stored(rounded.integers, shape[0]), shape,
                                 name_for_integers(layer, "_quantized")),
                      add_tensor(builder, stored(rounded.scales, blocks), entries),
                      add_tensor(builder, stored(rounded.zero_points, blocks), entries)});
}

Value multiply(const Rewriter& rewriter, Op op, Operands operands, const Layer& layer, int limit,
               const Factor& factor) {
  Builder& builder = rewriter.builder();
  const OriginPtr origin = builder.origin();
  builder.set_origin(nullptr);  // So that the product keeps its name in the file.
  auto* matmul = std::get_if<op::MatMul>(&op);
  Dims shape = layer.weights->shape();
  const std::optional<int> own_axis = output_axis(op);
  int axis = own_axis.value_or(0);
  const int64_t rows = own_axis ? shape[axis] : 1;

  const bool has_bias = epilogue_of(op)->bias;
  // ONNX's MatMul takes no bias, and its Gemm only matrices.
  const bool bias_in_integers =
      has_bias && layer.method == Method::kStatic && (matmul == nullptr || operands[0].rank() == 2);
  std::vector<double> bias;
  if (has_bias) bias = constant_of(operands[2])->load().to_floats();
  std::vector<double> least_scales;
  if (bias_in_integers) least_scales = scales_for_bias(bias, rows, factor.scale);
  Tensor by_row = swap_axes(layer.weights->load(), axis == 0 ? 1 : shape[0], rows);

  // A language model may drive, with huge activations, features that hardly differ between tokens.
  // Their means are then multiplied apart, in floats, and their smallness moves to the input.
  Value x = operands[0];
  Value common;
  if (layer.scores_tokens && layer.method != Method::kStatic) {
    if (const std::optional<Columns> columns = standardize_columns(by_row, rows)) {
      by_row = columns->standard;
      common = make::reduce(x * make::constant(builder, columns->means), Reduction::kSum,
                            {x.rank() - 1});
      x = x * make::constant(builder, columns->deviations);
    }
  }
  const RoundedRows rounded =
      round_rows(by_row, rows, {layer.dtype, layer.block, limit, least_scales},
                 rewriter.options().cancellation);

  if (has_bias && !factor.means.empty() && !std::holds_alternative<op::ConvTranspose>(op)) {
    const int64_t groups = matmul != nullptr ? 1 : std::get<op::Conv>(op).groups;
    correct_bias(bias, by_row, rounded, factor.means, static_cast<size_t>(groups));
  }

  // Runtimes match a matmul's weights only as [depth, outputs].
  if (matmul != nullptr && std::exchange(matmul->transpose_b, false)) {
    std::swap(shape[0], shape[1]);
    axis = 1;
  }
  std::vector<Value> taken{x, dequantized_weights(builder, rounded, layer, shape, axis)};
  if (bias_in_integers) {
    taken.push_back(integer_bias(builder, bias, rounded.scales, factor.scale));
  } else if (has_bias && matmul == nullptr && layer.method == Method::kWeights) {
    taken.push_back(operands[2]);
  }
  epilogue_of(op)->bias = taken.size() > 2;
  builder.set_origin(origin);
  Value y = builder.add(op, taken);
  if (has_bias && taken.size() == 2) {
    Dims row = Dims::filled(y.rank(), 1);
    row.back() = rows;
    y = y + make::constant(builder, Tensor::from_floats(DType::kF32, row, bias));
  }
  return common ? y + common : y;
}

}  // namespace

Value quantized_layer(const Rewriter& rewriter, const Node& node, Operands operands,
                      const Layer& layer, bool reduce_range, const Factor& factor) {
  if (node.as<op::Gather>() != nullptr) {
    return make::cast(look_up(rewriter, node, operands[1], layer), layer.weights->dtype());
  }
  const bool reduced = reduce_range && layer.method != Method::kWeights;
  return multiply(rewriter, node.op, operands, layer, reduced ? 63 : 127, factor);
}

}  // namespace twite::quantize
