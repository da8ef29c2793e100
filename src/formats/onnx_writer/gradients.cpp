// The gradients that a program with PyTorch's backward operators has, as convolutions.
#include "base/error.h"
#include "formats/onnx_writer/step.h"
#include "graph/make.h"

namespace twite::onnx_writer {

// The gradient slides over x as a kernel would, with the batch as its channels. Stride and dilation
// change places.
Ref say(const op::ConvWeightGradient& op, const Step& step) {
  Emitter& out = step.out;
  const Window& window = op.window;
  const Shape& image = step.type(0).shape;
  const int rank = step.type(0).rank();

  Shape split = image;  // [batch, spatial..., groups, channels of a group]
  split.back() = op.groups;
  split.push_back(step.result().shape[1]);
  Dims order{rank, rank - 1};
  for (int axis = 0; axis < rank - 1; ++axis) order.push_back(axis);
  Shape merged{split.back(), image[0] * op.groups};
  merged.insert(merged.end(), image.begin() + 1, image.end() - 1);
  Ref x = out.reshape(out.transpose(out.reshape(step[0], split), order), merged);
  x = padded(out, x, image_pads(window.pad_begin), image_pads(window.pad_end));

  Dims channels_then_batch = channels_first_order(rank);
  std::swap(channels_then_batch[0], channels_then_batch[1]);
  Ref sums = out.compute("Conv", kFloats, {x, out.transpose(step[1], channels_then_batch)},
                         {{"strides", ints_of(window.dilation)},
                          {"dilations", ints_of(window.stride)},
                          {"group", op.groups}});
  // What no window reached would make the kernel longer.
  Ints spatial = ints_of(Dims::range(rank));
  spatial.erase(spatial.begin(), spatial.begin() + 2);
  const Refs cut{sums, out.integers(Ints(spatial.size())), out.integers(ints_of(window.kernel)),
                 out.integers(spatial)};
  Dims swap = Dims::range(rank);
  std::swap(swap[0], swap[1]);
  return out.transpose(
      shaped(out.add("Slice", sums->dtype, cut), permuted(step.result().shape, swap)), swap);
}

// Each window hands its share of the gradient to all that it covers.
Ref say(const op::PoolGradient& op, const Step& step) {
  using Kind = op::Pool::Kind;
  if (op.pool.kind == Kind::kMax) {
    fail(Code::kUnsupported, "ONNX has no operator for the gradient of max pooling");
  }
  return step.expand([&](Values in) {
    const Value x = in[0];
    Builder& builder = x.builder();
    const Value one = make::scalar_like(x, 1);
    Value shares = in[1];
    if (op.pool.kind != Kind::kSum) {
      Shape plane = x.shape();
      plane[0] = plane.back() = 1;
      const Value ones = make::broadcast(one, plane);
      const Value covered = builder.add(op::Pool{Kind::kSum, op.pool.window}, {ones});
      shares = shares * (builder.add(op.pool, {ones}) / make::binary(BinaryFn::kMax, covered, one));
    }
    Window window = op.pool.window;
    window.ceil_mode = false;
    Shape planes = shares.shape();  // Each channel is an image of its own.
    planes[0] = planes[0] * std::exchange(planes.back(), 1);
    Shape kernel{1, 1};
    for (int i = 0; i < window.rank(); ++i) {
      kernel.emplace_back(window.kernel[i]);
      const Size span = (planes[i + 1] - 1) * window.stride[i] + reach_of(window, i);
      window.pad_end[i] = span - window.pad_begin[i] - x.size(i + 1);
    }
    const Value spread = builder.add(
        op::ConvTranspose{window},
        {make::reshape(make::channels_first(shares), planes), make::broadcast(one, kernel)});
    return make::channels_last(
        make::reshape(spread, permuted(x.shape(), channels_first_order(x.rank()))));
  });
}

}  // namespace twite::onnx_writer
