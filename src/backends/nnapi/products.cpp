// Matmul, convolutions and pooling.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/nnapi/lowering.h"

namespace twite::nnapi {
namespace {

constexpr int64_t kWeightsForm = 0x4E4E415049;  // "NNAPI": no other backend's form begins so.

// A list for one or two spatial axes, as one for two.
Dims in_two(const Dims& list, int64_t filler) {
  return {list.size() == 2 ? list[0] : filler, list.back()};
}

Dims as_images(const Dims& shape) {
  return shape.size() == 4 ? shape : Dims{shape[0], 1, shape[1], shape[2]};
}

struct Plane {
  explicit Plane(const Window& window) {
    demand(window.rank() <= 2, "windows over three axes");
    kernel = in_two(window.kernel, 1);
    stride = in_two(window.stride, 1);
    dilation = in_two(window.dilation, 1);
    begin = in_two(known_sizes(window.pad_begin), 0);
    end = in_two(known_sizes(window.pad_end), 0);
  }

  bool is_dilated() const { return dilation != Dims{1, 1}; }

  void put_into(Sketch& sketch) const {
    for (int i = 0; i < 2; ++i) {
      demand(std::min(begin[i], end[i]) >= 0, "negative padding");
      demand(std::max(begin[i], end[i]) <= (kernel[i] - 1) * dilation[i],
             "padding as wide as the window");
    }
    sketch.put_ints({begin[1], end[1], begin[0], end[0], stride[1], stride[0]});
  }

  Dims kernel, stride, dilation, begin, end;
};

// From [rows, columns, taps] to [rows, taps, columns], or else to [columns, taps, rows].
void rearrange(const Constant& weights, bool rows_first, std::byte* target) {
  const int64_t rows = weights.shape()[0];
  const int64_t columns = weights.shape()[1];
  const int64_t taps = weights.count() / (rows * columns);
  const size_t width = byte_size(weights.dtype(), 1);
  const Buffer buffer(byte_size(weights.dtype(), columns * taps));
  for (int64_t row = 0; row < rows; ++row) {
    weights.read(row * columns * taps, columns * taps, buffer.data());
    const std::byte* next = buffer.data();
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t tap = 0; tap < taps; ++tap, next += width) {
        const int64_t place =
            rows_first ? (row * taps + tap) * columns + column : (column * taps + tap) * rows + row;
        if (width == 1) {
          target[place] = *next;
        } else {
          std::memcpy(target + place * sizeof(float), next, sizeof(float));
        }
      }
    }
  }
}

}  // namespace

// The operator's second operand, as a filter of this shape.
Id Lowering::weights(const Dims& shape, bool outputs_first, bool depthwise) {
  const Coded& source = operands_[1];
  ConstantPtr values = graph_[source.value].constant;
  demand(values != nullptr, "convolution with weights that are computed in the run");
  const bool bytes = result_.is_bytes();
  demand(!bytes || (source.is_quantized() && dtype_bits(values->dtype()) == 8), "such weights");
  if (!bytes) values = real_values(graph_, source);
  const Id id = sketch.tensor(shape, bytes && source.grid ? coding_of(source.grid) : Coding());
  Operand& filter = sketch.operands[id];
  bool flipped = is_flipped(values->dtype());
  if (bytes && !source.grid) {
    sketch.need_level(3, "a scale for each channel");
    flipped = values->dtype() == DType::kU8;
    filter.code = OperandCode::kPerChannelTensor;
    filter.channel_axis = depthwise ? 3 : 0;
    filter.scales = graph_[source.scale].constant->load();
    const Tensor zeros = graph_[source.zero_point].constant->load();
    bool fits = filter.scales.count() == shape[filter.channel_axis];
    for (int64_t i = 0; fits && i < filter.scales.count(); ++i) {
      fits = filter.scales.as<float>()[i] > 0 &&
             load_int(zeros.dtype(), zeros.data(), i) == (flipped ? 128 : 0);
    }
    demand(fits, "such scales");
  }
  const bool rows_first = outputs_first && !depthwise;
  const size_t size = byte_size(values->dtype(), values->count());
  filter.data = weights_.get(*values, {kWeightsForm, rows_first ? 1 : 0, flipped ? 1 : 0}, size,
                             [&](std::byte* target) {
                               rearrange(*values, rows_first, target);
                               if (flipped) flip_bytes(target, size);
                             });
  return id;
}

// NNAPI always wants one.
Id Lowering::bias(const Epilogue& epilogue, Id x, Id filter, int64_t channels) {
  const Buffer buffer(byte_size(DType::kF32, channels));
  std::memset(buffer.data(), 0, buffer.size());
  if (epilogue.bias) {
    demand(graph_[operands_[2].value].constant != nullptr, "bias that is computed in the run");
    real_values(graph_, operands_[2])->read(0, channels, buffer.data());
  }
  if (!result_.is_bytes()) {
    return sketch.constant(OperandCode::kFloatTensor, {channels}, buffer.data(), buffer.size());
  }
  const float common = coding(x).scale * coding(filter).scale;
  const float* scales = sketch.operands[filter].scales.as<float>();
  // Where a unit of the sum is more than one of the result, a float bias would be rounded too much.
  const bool any_grid = sketch.level >= 3 && (!epilogue.bias || operands_[2].is_quantized());
  for (int64_t i = 0; i < channels; ++i) {
    const float scale = scales != nullptr ? coding(x).scale * scales[i] : common;
    const double units = std::nearbyint(load_float(DType::kF32, buffer.data(), i) / scale);
    demand((any_grid || scale < result_.scale) && std::abs(units) < 1.001 * INT32_MAX, "such bias");
    store_float(DType::kI32, buffer.data(), i, std::clamp<double>(units, -INT32_MAX, INT32_MAX));
  }
  const Id id = sketch.constant(OperandCode::kIntTensor, {channels}, buffer.data(), buffer.size());
  sketch.operands[id].coding.scale = common;
  return id;
}

Id Lowering::add_residual(const Epilogue& epilogue, Id y) {
  if (!epilogue.residual) return y;
  return binary(BinaryFn::kAdd, y, sketch.view(operand(operands_.size() - 1), shape(y)));
}

Id Lowering::matmul(const op::MatMul& op) {
  Id x = operand(0);
  const Coded& right = operands_[1];
  const Dims sizes = shape_of(right.value);
  if (!graph_[right.value].constant || sizes.size() != 2 || op.transpose_a) {
    const Dims left = shape(x);
    demand(left.size() == sizes.size() && std::equal(left.begin(), left.end() - 2, sizes.begin()),
           "product of two tensors that broadcasts");
    Id y = sketch.emit(OpCode::kBatchMatMul, {x, operand(1)}, result_shape_, result_);
    sketch.put_flag(op.transpose_a);
    sketch.put_flag(op.transpose_b);
    if (op.epilogue.bias) {
      Dims row = Dims::filled(left.size(), 1);
      row.back() = result_shape_.back();
      y = binary(BinaryFn::kAdd, y, sketch.view(operand(2), row));
    }
    return add_residual(op.epilogue, y);
  }
  // Only a convolution has a scale for each channel.
  const bool as_conv = result_.is_bytes() && !right.grid;
  const auto matrix = [&](int64_t rows, int64_t columns) {
    return as_conv ? Dims{rows, 1, 1, columns} : Dims{rows, columns};
  };
  const int64_t depth = shape(x).back();
  const int64_t rows = element_count(shape(x)) / depth;
  const int64_t channels = result_shape_.back();
  x = sketch.view(x, matrix(rows, depth));
  const Id filter = weights(matrix(channels, depth), op.transpose_b, false);
  const Id y = sketch.emit(as_conv ? OpCode::kConv : OpCode::kDense,
                           {x, filter, bias(op.epilogue, x, filter, channels)},
                           matrix(rows, channels), result_);
  if (as_conv) sketch.put_ints({0, 0, 0, 0, 1, 1});
  sketch.put_activation();
  return add_residual(op.epilogue, y);
}

Id Lowering::convolve(const Window& window, int64_t groups, const Epilogue& epilogue,
                      bool transposed) {
  const Plane plane(window);
  Id x = operand(0);
  x = sketch.view(x, as_images(shape(x)));
  const int64_t inputs = shape(x).back();
  const int64_t channels = result_shape_.back();
  const bool depthwise = groups > 1 && groups == inputs;
  OpCode code = depthwise ? OpCode::kDepthwise : groups > 1 ? OpCode::kGroupedConv : OpCode::kConv;
  if (transposed) code = OpCode::kTransposedConv;
  const bool names_layout = transposed || code == OpCode::kGroupedConv;
  demand(!transposed || groups == 1, "transposed convolution in groups");
  demand(!names_layout || !plane.is_dilated(), "dilation of a transposed or grouped convolution");

  const Id filter = weights({depthwise ? 1 : channels, plane.kernel[0], plane.kernel[1],
                             depthwise ? channels : inputs / groups},
                            !transposed, depthwise);
  const Id y = sketch.emit(code, {x, filter, bias(epilogue, x, filter, channels)},
                           as_images(result_shape_), result_);
  plane.put_into(sketch);
  if (groups > 1) sketch.put_ints({depthwise ? channels / inputs : groups});
  sketch.put_activation();
  if (names_layout || plane.is_dilated()) sketch.put_flag(false);  // Channels are last.
  if (plane.is_dilated()) {
    sketch.need_level(3, "dilation");
    sketch.put_ints({plane.dilation[1], plane.dilation[0]});
  }
  return add_residual(epilogue, y);
}

Id Lowering::pool(const op::Pool& op) {
  using enum op::Pool::Kind;
  Plane plane(op.window);
  demand(op.kind != kSum && op.kind != kArgMax && !plane.is_dilated(),
         "pooling that is dilated or sums");
  Id x = operand(0);
  x = sketch.view(x, as_images(shape(x)));
  const Dims none{0, 0};
  if (op.kind == kMeanWithPadding && (plane.begin != none || plane.end != none)) {
    // NNAPI's mean leaves its own padding out.
    x = pad(x, {0, 0, plane.begin[0], plane.end[0], plane.begin[1], plane.end[1], 0, 0},
            coding(x).zero_point);
    plane.begin = plane.end = none;
  }
  const Dims sizes = as_images(result_shape_);
  for (int i = 0; i < 2; ++i) {  // The overhang of ceil_mode is more padding.
    const int64_t reach = (sizes[i + 1] - 1) * plane.stride[i] + plane.kernel[i];
    plane.end[i] = std::max(plane.end[i], reach - plane.begin[i] - shape(x)[i + 1]);
  }
  const Id y =
      sketch.emit(op.kind == kMax ? OpCode::kMaxPool : OpCode::kAveragePool, {x}, sizes, result_);
  plane.put_into(sketch);
  sketch.put_ints({plane.kernel[1], plane.kernel[0]});
  sketch.put_activation();
  return y;
}

// Pooling cannot change the grid, as the mean in most quantized files does. A filter of ones can.
Id Lowering::mean_of_image(Id x) {
  const Dims sizes = shape(x);
  Id y = kNoId;
  if (coding(x) == result_) {
    y = sketch.emit(OpCode::kAveragePool, {x}, result_shape_, result_);
    sketch.put_ints({0, 0, 0, 0, 1, 1, sizes[2], sizes[1]});
  } else {
    const Buffer ones(static_cast<size_t>(element_count(sizes, 1, 4)));
    std::memset(ones.data(), 1, ones.size());
    const Id filter = sketch.constant(sketch.operands[x].code, {1, sizes[1], sizes[2], sizes[3]},
                                      ones.data(), ones.size());
    sketch.operands[filter].coding.scale = 1.0F / static_cast<float>(sizes[1] * sizes[2]);
    y = sketch.emit(OpCode::kDepthwise, {x, filter, bias({}, x, filter, sizes[3])}, result_shape_,
                    result_);
    sketch.put_ints({0, 0, 0, 0, 1, 1, 1});
  }
  sketch.put_activation();
  return y;
}

}  // namespace twite::nnapi
