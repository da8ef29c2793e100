#include <algorithm>

#include "backends/reference/plan.h"
#include "backends/reference/sliding.h"

namespace twite::reference {
namespace {

template <class Number>
void store_with_epilogue(const Call& call, const Epilogue& epilogue, int64_t i, Number value) {
  const Output y = call.out();
  size_t operand = 2;
  if (epilogue.bias) add_product(value, call.in(operand++).get<Number>(i % y.shape.back()), 1);
  if (epilogue.residual) add_product(value, call.in(operand).get<Number>(i), 1);
  y.set(i, apply(epilogue.activation, value, y.dtype));
}

// Visits the first element of each matrix of `operand`, for each matrix of `result`.
Cursor matrices(const Dims& operand, const Dims& result) {
  Dims batch;
  Dims strides;
  for (int axis = 0; axis < result.size() - 2; ++axis) {
    const bool shared = operand.size() == 2 || operand[axis] == 1;
    batch.push_back(result[axis]);
    strides.push_back(shared ? 0 : element_count(operand, axis + 1, operand.size()));
  }
  return {batch, strides};
}

// A convolution joins three tensors: the image, the weights, and the features, which have a pixel
// for each position of the window. Conv and its two gradients each compute one from the other two.
enum class Unknown : uint8_t { kFeatures, kImage, kWeights };

struct Convolution {
  Unknown unknown;
  Sliding sliding;
  int64_t channels;  // The image's.
  int64_t features;
  int64_t groups;
};

// One tap's products for one feature: the channels of its group, each with a weight.
void add_products(const Convolution& conv, const Call& call, int64_t image, int64_t weight,
                  int64_t feature) {
  const Input a = call.in(0);
  const Input b = call.in(1);
  auto* sums = call.scratch<double>();
  const int64_t count = conv.channels / conv.groups;
  const int64_t taps = conv.sliding.taps();
  if (conv.unknown == Unknown::kFeatures) {
    double sum = sums[feature];
    for (int64_t c = 0; c < count; ++c) {
      sum += a.get<double>(image + c) * b.get<double>(weight + c * taps);
    }
    sums[feature] = sum;
  } else if (conv.unknown == Unknown::kImage) {
    for (int64_t c = 0; c < count; ++c) {
      sums[image + c] += a.get<double>(feature) * b.get<double>(weight + c * taps);
    }
  } else {
    for (int64_t c = 0; c < count; ++c) {
      sums[weight + c * taps] += a.get<double>(image + c) * b.get<double>(feature);
    }
  }
}

void convolve(const Convolution& conv, const Epilogue& epilogue, Call& call) {
  const int64_t count = call.out().count();
  auto* sums = call.scratch<double>();
  std::fill_n(sums, count, 0.0);
  const int64_t group_channels = conv.channels / conv.groups;
  const int64_t group_features = conv.features / conv.groups;
  // An image without channels takes no memory, and so may have any number of pixels.
  const int64_t positions =
      call.in(0).count() == 0 || call.in(1).count() == 0 ? 0 : conv.sliding.positions();
  for (int64_t position = 0; position < positions; ++position, call.tick()) {
    conv.sliding.for_each_tap(position, [&](int64_t tap, int64_t pixel) {
      for (int64_t group = 0; group < conv.groups; ++group) {
        for (int64_t f = group * group_features; f < (group + 1) * group_features; ++f) {
          add_products(conv, call, pixel * conv.channels + group * group_channels,
                       f * group_channels * conv.sliding.taps() + tap,
                       position * conv.features + f);
        }
        call.tick(1 + group_features * group_channels);
      }
    });
  }
  for (int64_t i = 0; i < count; ++i, call.tick()) store_with_epilogue(call, epilogue, i, sums[i]);
}

Plan plan_convolution(Unknown unknown, const Window& window, int64_t groups,
                      const Epilogue& epilogue, const BindContext& context, const Dims& image,
                      const Dims& features) {
  const Convolution conv{unknown, Sliding(window, context, image, features), image.back(),
                         features.back(), groups};
  return {[conv, epilogue](Call& call) { convolve(conv, epilogue, call); },
          element_count(context.outputs[0])};
}

}  // namespace

Plan plan(const op::MatMul& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input a = call.in(0);
    const Input b = call.in(1);
    const Output y = call.out();
    const int64_t m = y.shape[y.rank() - 2];
    const int64_t n = y.shape[y.rank() - 1];
    const int64_t k = a.shape[a.rank() - (op.transpose_a ? 2 : 1)];
    Cursor in_a = matrices(a.shape, y.shape);
    Cursor in_b = matrices(b.shape, y.shape);
    with_number_type(y.dtype, [&]<class Number>(Number) {
      for (int64_t first = 0, count = y.count(); first < count; first += m * n) {
        const int64_t first_a = in_a.next();
        const int64_t first_b = in_b.next();
        for (int64_t i = 0; i < m; ++i) {
          for (int64_t j = 0; j < n; ++j, call.tick(1 + k)) {
            Number sum = 0;
            for (int64_t p = 0; p < k; ++p) {
              add_product(sum, a.get<Number>(first_a + (op.transpose_a ? p * m + i : i * k + p)),
                          b.get<Number>(first_b + (op.transpose_b ? j * k + p : p * n + j)));
            }
            store_with_epilogue(call, op.epilogue, first + i * n + j, sum);
          }
        }
      }
    });
  }};
}

Plan plan(const op::Conv& op, const BindContext& context) {
  return plan_convolution(Unknown::kFeatures, op.window, op.groups, op.epilogue, context,
                          context.inputs[0], context.outputs[0]);
}

Plan plan(const op::ConvTranspose& op, const BindContext& context) {
  return plan_convolution(Unknown::kImage, op.window, op.groups, op.epilogue, context,
                          context.outputs[0], context.inputs[0]);
}

Plan plan(const op::ConvWeightGradient& op, const BindContext& context) {
  return plan_convolution(Unknown::kWeights, op.window, op.groups, {}, context, context.inputs[0],
                          context.inputs[1]);
}

}  // namespace twite::reference
