// Dense layers, products of matrices, and the layers that work channel by channel.
#include "formats/caffe2/call.h"
#include "formats/lowering/along_axis.h"
#include "formats/lowering/shapes.h"

namespace twite::caffe2 {
namespace {

Value turned(Value x, bool turn) { return turn && x.rank() > 1 ? make::move_axis(x, -1, -2) : x; }

Value matrix_input(const Call& call, size_t index, std::string_view axis) {
  const Value x = call.input(index, 1);
  return as_matrix(x, make::axis_in(call.op.integer(axis, 1), x.rank()));
}

Value dense(Call& call) {
  const Value x = matrix_input(call, 0, "axis");
  const Value weights = turned(matrix_input(call, 1, "axis_w"), call.form.is("FC"));
  call.fit(1, weights.size(0), x.size(1), "inputs");
  Shape shape = lowering::sizes_between(call.input(0), 0, call.axis(call.input(0).rank(), 1));
  shape.push_back(weights.size(1));
  return make::reshape(make::matmul(x, weights) + call.by_channel(2, weights.size(1)), shape);
}

Value matrix_product(Call& call) {
  return make::matmul(turned(matrix_input(call, 0, "axis_a"), call.flag("trans_a")),
                      turned(matrix_input(call, 1, "axis_b"), call.flag("trans_b")));
}

Value batched_product(Call& call) {
  return make::matmul(turned(call.input(0), call.flag("trans_a")),
                      turned(call.input(1), call.flag("trans_b")));
}

// The weight at `index`, shaped to broadcast along the channels of the first input.
Value along_channels(const Call& call, size_t index) {
  const Value x = call.input(0, 2);
  const int axis = call.channel_axis(x);
  return make::along_axis(call.by_channel(index, x.size(axis)), axis, x.rank());
}

Value scaled_and_shifted(const Call& call, Value x) {
  const Value scaled = x * along_channels(call, 1);
  return scaled + along_channels(call, 2);
}

Value affine_channel(Call& call) { return scaled_and_shifted(call, call.input(0)); }

Value batch_norm(Call& call) {
  const Value x = call.input(0, 2);
  const op::BatchNorm norm{call.channel_axis(x), call.op.real("epsilon", 1e-5F),
                           1 - call.op.real("momentum", 0.9F)};
  std::vector<Value> operands{x};
  for (size_t index = 1; index <= 4; ++index) {
    operands.push_back(call.by_channel(index, x.size(norm.axis)));
  }
  return call.builder.add(norm, operands);
}

Value instance_norm(Call& call) {
  const Value x = call.input(0, 3);
  op::Normalize norm{{}, call.op.real("epsilon", 1e-5F)};
  for (int axis = 1; axis < x.rank(); ++axis) {
    if (axis != call.channel_axis(x)) norm.axes.push_back(axis);
  }
  return scaled_and_shifted(call, call.builder.add(norm, {x}));
}

Value local_response(Call& call) {
  const Value x = call.input(0, 3);
  const int64_t size = call.op.integer("size");
  expect(size % 2 == 1, "argument size is ", size, ", but must be odd");
  return lowering::local_response(x, call.channel_axis(x), size,
                                  call.op.real("alpha", 0) / static_cast<double>(size),
                                  call.op.real("bias", 1), call.op.real("beta", 0));
}

Value prelu(Call& call) {
  const bool shared = product(call.input(1).shape()) == 1;
  return make::binary(BinaryFn::kPrelu, call.input(0),
                      shared ? make::reshape(call.input(1), {}) : along_channels(call, 1));
}

// It drops nothing, until a trainer asks for that.
Value dropout(Call& call) {
  const Value x = call.input(0);
  const op::Dropout layer{call.op.real("ratio", 0.5F)};
  return layer.share > 0 && layer.share < 1 ? call.builder.add(layer, {x}) : x;
}

constexpr uint16_t kByChannel = kKeepsAxes | kLayer;

constexpr Operator kLayerOperators[] = {
    {"AffineChannel", affine_channel, 3, kByChannel, "is_learnable"},
    {"BatchMatMul", batched_product, 2, kProduct, "broadcast trans_a trans_b"},
    {"Dropout", dropout, 1, kKeepsAxes | kScratch, "is_test=1 ratio seed"},
    {"FC", dense, 3, kLayer | kInt8, "axis axis_w"},
    {"FCTransposed", dense, 3, kLayer, "axis axis_w"},
    {"InstanceNorm", instance_norm, 3, kByChannel | kImages, "epsilon"},
    {"LRN", local_response, 1, kKeepsAxes | kImages | kScratch, "alpha beta bias size"},
    {"MatMul", matrix_product, 2, kProduct, "axis_a axis_b trans_a trans_b"},
    {"PRelu", prelu, 2, kByChannel},
    {"SpatialBN", batch_norm, 5, kByChannel, "epsilon is_test=1 momentum num_batches=1 spatial=1"},
};

}  // namespace

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace twite::caffe2
