// A depthwise convolution in strips of columns, and the two gradients of any.
#include "backends/cpu_fixture.h"
#include "backends/windows.h"

namespace twite::test {
namespace {

struct DepthwiseLayer {
  Window window;
  Dims image;  // With its channels.
  Dims weights;
  Dims features;
};

DepthwiseLayer depthwise_layer(Random& random, const Window& window, Dims image, int64_t channels) {
  image.push_back(channels);
  Dims weights{channels, 1};
  for (const int64_t size : window.kernel) weights.push_back(size);
  return {window, image, weights,
          shape_of(op::Conv{window, channels}, {random.floats(image), random.floats(weights)})};
}

Case gradient_of_weights(Random& random, const DepthwiseLayer& layer) {
  return {op::ConvWeightGradient{layer.window, layer.image.back()},
          {random.floats(layer.image), random.floats(layer.features)},
          within(2e-6)};
}

Case gradient_of_image(Random& random, const DepthwiseLayer& layer) {
  op::ConvTranspose op{layer.window, layer.image.back()};
  // Pixels that no window reaches are a negative pad.
  for (int i = 0; i < op.window.rank(); ++i) {
    const int64_t reach = (layer.features[i + 1] - 1) * op.window.stride[i] +
                          (op.window.kernel[i] - 1) * op.window.dilation[i] + 1;
    const auto axis = static_cast<size_t>(i);
    op.window.pad_end[axis] = Size(reach - layer.image[i + 1]) - op.window.pad_begin[axis];
  }
  std::vector<Operand> operands{random.floats(layer.features),
                                {random.floats(layer.weights), random.chance(0.3)}};
  op.epilogue = {random.chance(0.3), random.chance(0.3),
                 random.pick<Unary>({{}, {}, {UnaryFn::kClamp, 0, 1}, {UnaryFn::kTanh}})};
  if (op.epilogue.bias) operands.emplace_back(random.floats({op.groups}));
  if (op.epilogue.residual) operands.emplace_back(random.floats(layer.image));
  return {op, operands, each_within(1e-5, 1e-5)};
}

}  // namespace

TEST_P(Cpu, DepthwiseInStripsOfEveryWidth) {
  for (int i = 0; i < 64; ++i) {
    Window window = square(i % 4 < 2 ? 3 : 5, 1 + i % 2);
    for (Shape* pads : {&window.pad_begin, &window.pad_end}) {
      if (random_.chance(0.4)) *pads = {random_.integer(0, 6), random_.integer(0, 2)};
    }
    const Dims image{random_.integer(1, 2), random_.pick({9, 18, 19, 70}), 5 + i / 2};
    const DepthwiseLayer layer =
        depthwise_layer(random_, window, image, random_.pick({16, 23, 32}));
    const int64_t channels = layer.image.back();
    const Epilogue epilogue{true, random_.chance(0.5),
                            random_.pick<Unary>({{}, {UnaryFn::kClamp, 0, 1}, {UnaryFn::kTanh}})};
    std::vector<Operand> operands{random_.floats(layer.image),
                                  {random_.floats(layer.weights), true},
                                  random_.floats({channels})};
    if (epilogue.residual) operands.emplace_back(random_.floats(layer.features));
    check(op::Conv{window, channels, epilogue}, operands, each_within(1e-5, 1e-5));
  }
}

TEST_P(Cpu, DepthwiseGradientsOfCommonWindows) {
  for (int i = 0; i < 48; ++i) {
    const Window window = square(random_.pick({2, 3, 3, 4, 5, 7}), 1 + i % 2);
    // Rows of every length, so that each mix of tiles comes up.
    const Dims image{random_.integer(1, 2), random_.integer(1, 5), i + 1};
    const DepthwiseLayer layer = depthwise_layer(random_, window, image, 1 + awkward(34));
    check(gradient_of_weights(random_, layer));
    check(gradient_of_image(random_, layer));
  }
}

TEST_P(Cpu, DepthwiseGradientsOfAnyWindow) {
  for (int i = 0; i < 45; ++i) {
    const int rank = 1 + i % 3;
    const Window window = any_window(random_, rank);
    const Dims image = image_for(random_, window, rank == 1 ? 40 : rank == 2 ? 9 : 2);
    const DepthwiseLayer layer = depthwise_layer(random_, window, image, 1 + awkward(19));
    check(gradient_of_weights(random_, layer));
    check(gradient_of_image(random_, layer));
  }
}

TEST_P(Cpu, DepthwiseGradientsLargeEnoughToShare) {
  for (const DepthwiseLayer& layer : {depthwise_layer(random_, square(3, 1), {2, 37, 29}, 20),
                                      depthwise_layer(random_, square(3, 2), {3, 45, 43}, 17),
                                      depthwise_layer(random_, square(5, 2, 1), {2, 2501}, 9)}) {
    check(gradient_of_weights(random_, layer));
    check(gradient_of_image(random_, layer));
  }
}

TEST_P(Cpu, DepthwiseGradientsLargerThanTheCache) {
  const DepthwiseLayer layer = depthwise_layer(random_, square(2, 2, 1), {2, 3001}, 65);
  check(gradient_of_weights(random_, layer));
  check(gradient_of_image(random_, layer));
}

TEST_P(Cpu, DepthwiseGradientOfManyPixelsAndOfNone) {
  // Terms of one sign, whose rounding errors would pile up in a plain sum.
  const Dims image{1, 100000, 2};
  check(op::ConvWeightGradient{square(3, 1, 1), 2},
        {random_.floats(image, 1, 1.001), random_.floats(image, 0.1, 0.1001)}, within(1e-5));
  check(gradient_of_weights(random_, depthwise_layer(random_, square(3, 1), {0, 4, 4}, 9)));
}

}  // namespace twite::test
