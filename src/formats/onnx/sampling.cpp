// Operators that sample images at places that the data gives, or put windows back into images.
#include "formats/lowering/formulas.h"
#include "formats/lowering/interpolation.h"
#include "formats/lowering/sliding.h"
#include "formats/onnx/call.h"
#include "graph/flow.h"

namespace twite::onnx {
namespace {

Results grid_sample(const Call& call) {
  const Value x = call.input(0, 3, 5);
  const bool corners = call.flag("align_corners");
  const auto filter = call.choice<Filter>("mode", {{"linear", Filter::kLinear},
                                                   {"bilinear", Filter::kLinear},
                                                   {"nearest", Filter::kNearest},
                                                   {"cubic", Filter::kCubic},
                                                   {"bicubic", Filter::kCubic}});
  const auto outside = call.choice<Outside>(
      "padding_mode",
      {{"zeros", Outside::kZeros},
       {"border", Outside::kBorder},
       {"reflection", corners ? Outside::kReflectAtCentre : Outside::kReflectAtEdge}});
  return {sample_grid(x, call.input(1, x.rank(), x.rank()), filter, outside, corners)};
}

Results affine_grid(const Call& call) {
  const Shape shape = call.sizes(1, "the grid's size");
  return {affine_places(call.input(0, 3, 3), shape, call.flag("align_corners"))};
}

// The taps along one axis of a region of interest, as [bins, samples in each].
Taps roi_taps(const Call& call, Value roi, int axis, const Size& size, int64_t bins) {
  const bool half_pixel =
      call.text("coordinate_transformation_mode",
                call.opset() >= 16 ? "half_pixel" : "output_half_pixel") == "half_pixel";
  if (half_pixel) roi = roi - 0.5;
  const Value start = component(roi, 1 - axis);
  const Value extent = component(roi, 3 - axis) - start;
  const Value bin = (half_pixel ? extent : at_least(extent, 1)) / static_cast<double>(bins);

  Size samples = call.integer("sampling_ratio", 0);
  const bool adaptive = prove_at_most(samples, 0) == true;
  if (adaptive) {
    const Value count = make::cast(make::map(bin, UnaryFn::kCeil), DType::kI64);
    samples = roi.builder().measure(at_least(count, 1), {1, kMaxSymbolValue})[0];
  }
  const Value coordinate = start + make::unsqueeze(iota_like(roi, bins), {1}) * bin +
                           (iota_like(roi, samples) + 0.5) * bin / size_like(roi, samples);
  Value counts = make::binary(
      BinaryFn::kAnd, make::binary(BinaryFn::kLessEqual, make::scalar_like(roi, -1), coordinate),
      make::binary(BinaryFn::kLessEqual, coordinate, size_like(roi, size)));
  if (adaptive) {  // An empty region has no samples at all.
    counts = make::binary(BinaryFn::kAnd, counts,
                          make::binary(BinaryFn::kLess, make::scalar_like(roi, 0), bin));
  }

  Taps taps = confine(taps_at(clamped(coordinate, size), Filter::kLinear), size, Outside::kBorder);
  const Shape shape = axis == 0 ? Shape{bins, samples, 1, 1} : Shape{bins, samples};
  for (Tap& tap : taps) {
    tap = {make::reshape(tap.index, shape), make::reshape(zero_unless(counts, tap.weight), shape)};
  }
  return taps;
}

// A loop takes one region at a time. That keeps the samples in cache, where those of a detector's
// thousand regions would take hundreds of megabytes, and lets their number vary.
Results roi_align(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.input(0, 4, 4);
  const Value rois = widened(call.input(1, 2, 2)) * call.real("spatial_scale", 1);
  const Value owners = make::gather(make::iota(builder, x.size(0)), call.input(2, 1, 1), 0);
  builder.require_equal(rois.size(1), 4, "a region must have four numbers");
  builder.require_equal(owners.size(0), rois.size(0), "each region needs a batch index");
  const int64_t height = call.integer("output_height", 1);
  const int64_t width = call.integer("output_width", 1);
  expect(height > 0 && width > 0, "output_height and output_width must be positive");
  const bool largest = call.text("mode", "avg") == "max";

  const Value images = make::channels_last(widened(x));
  const Results pooled =
      make::loop(builder, make::size(builder, rois.size(0)), {}, {}, [&](const make::Trip& trip) {
        const Value roi = make::gather(rois, trip.number, 0);
        const std::vector<Taps> axes{roi_taps(call, roi, 0, x.size(2), height),
                                     roi_taps(call, roi, 1, x.size(3), width)};
        // As ONNX defines it, the maximum is over the weighted pixels, which it does not add up.
        const Value samples = sample(images, make::gather(owners, trip.number, 0), axes,
                                     largest ? BinaryFn::kMax : BinaryFn::kAdd);
        const Reduction reduction = largest ? Reduction::kMax : Reduction::kMean;
        const Value bins = make::reduce(make::reduce(samples, reduction, {1}), reduction, {3});
        return make::TripResults{{}, {make::squeeze(bins, {1, 3})}};
      });
  return {make::cast(make::channels_first(pooled[0]), x.dtype())};
}

// ---- Windows, as lists of places

std::vector<Sliding> sliding_of(const Call& call, std::span<const Size> kernel) {
  const auto rank = static_cast<int>(kernel.size());
  const Ints strides = call.integers("strides", rank, 1);
  const Ints dilations = call.integers("dilations", rank, 1);
  const Ints pads = call.integers("pads", rank * 2, 0);
  std::vector<Sliding> axes;
  for (int i = 0; i < rank; ++i) {
    expect(strides[i] > 0 && dilations[i] > 0, "strides and dilations must be positive");
    expect(pads[i] >= 0 && pads[rank + i] >= 0, "a pad is negative");
    call.builder().require_at_most(1, kernel[i], "the window is empty");
    axes.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return axes;
}

// Samples [batch, windows, kernel, channels], on which an ordinary convolution does the rest.
Results deform_conv(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.input(0, 3, 5);
  const Shape weights = call.input(1, x.rank(), x.rank()).shape();
  const int spatial = x.rank() - 2;
  const std::vector<Sliding> window = sliding_of(call, std::span(weights).subspan(2));
  const int64_t groups = call.integer("offset_group", 1);
  expect(groups > 0, "offset_group must be positive");

  Shape all(weights.begin() + 2, weights.end());
  const Size kernel = product(all);
  Shape result;
  for (int axis = 0; axis < spatial; ++axis) {
    result.push_back(window[axis].count(x.size(2 + axis)));
    all.push_back(result.back());
    if (call.has("kernel_shape")) {
      builder.require_equal(call.integers("kernel_shape", spatial, 0)[axis], window[axis].kernel,
                            "kernel_shape does not fit the weights");
    }
  }
  const Size batch = x.size(0);
  const Size windows = product(result);
  // To [batch, windows, kernel, groups, each].
  const auto by_point = [&](size_t index, int each) {
    const Value input = call.input(index, x.rank(), x.rank());
    for (int axis = 0; axis < spatial; ++axis) {
      builder.require_equal(input.size(2 + axis), result[axis],
                            "the offsets or the mask do not have the result's size");
    }
    return make::transpose(make::reshape(input, {batch, groups, kernel, each, windows}),
                           {0, 4, 2, 1, 3});
  };

  const Value offsets = widened(by_point(2, spatial));
  std::vector<Taps> axes;
  for (int axis = 0; axis < spatial; ++axis) {
    const Size size = x.size(2 + axis);
    const Value regular = make::broadcast(
        places(builder, window, axis, size) - make::size(builder, window[axis].pad_begin), all);
    const Value base = make::transpose(make::reshape(regular, {kernel, windows, 1}), {1, 0, 2});
    const Value coordinate = make::cast(base, offsets.dtype()) + component(offsets, axis);
    axes.push_back(confine(taps_at(coordinate, Filter::kLinear), size, Outside::kZeros));
  }
  if (call.optional_input(4)) {
    const Value mask = make::cast(component(by_point(4, 1), 0), offsets.dtype());
    for (Tap& tap : axes[0]) tap.weight = tap.weight * mask;
  }

  Shape grouped = x.shape();
  grouped[0] = batch * groups;
  grouped[1] = floor_div(x.size(1), groups);
  const Value image = make::reshape(make::iota(builder, grouped[0]), {batch, 1, 1, groups});
  const Value samples = sample(make::channels_last(make::reshape(x, grouped)), image, axes);

  op::Conv conv{{{1}, {1}, {1}, {0}, {0}}, call.integer("group", 1)};
  conv.window.kernel[0] = conv.window.stride[0] =
      builder.constant_size(kernel, "the kernel's size");
  Value y = builder.add(conv, {make::reshape(samples, {batch, windows * kernel, x.size(1)}),
                               make::reshape(call.input(1), {weights[0], weights[1], kernel})});
  if (call.optional_input(3)) y = y + make::reshape(call.input(3), {weights[0]});
  result.insert(result.begin(), batch);
  result.push_back(weights[0]);
  return {make::channels_first(make::reshape(y, result))};
}

Results col2im(const Call& call) {
  const Value x = call.input(0, 3, 3);
  const Shape image = call.sizes(1, "the image's shape");
  const Shape block = call.sizes(2, "the block's shape");
  expect(!image.empty() && image.size() == block.size(),
         "the image's and the block's shapes differ in length");
  return {fold_windows(x, image, sliding_of(call, block))};
}

Results max_unpool(const Call& call) {
  const Value x = call.input(0, 3);
  Shape shape = x.shape();
  if (call.optional_input(2)) {
    shape = call.sizes(2, "the result's shape");
    expect(std::ssize(shape) == x.rank(), "the result's shape must have the input's rank");
  } else {
    const Ints kernel = call.integers("kernel_shape", x.rank() - 2, 0);
    int axis = 2;
    for (const Sliding& along : sliding_of(call, Shape(kernel.begin(), kernel.end()))) {
      shape[axis] =
          (shape[axis] - 1) * along.stride + along.kernel - along.pad_begin - along.pad_end;
      ++axis;
    }
  }
  const Value zeros = make::broadcast(make::scalar_like(x, 0), {product(shape)});
  return {make::reshape(call.builder().add(op::Scatter{}, {zeros, call.input(1), x}), shape)};
}

constexpr Operator kSamplingOperators[] = {
    {"AffineGrid", affine_grid, 2, "align_corners"},
    {"Col2Im", col2im, 3, "dilations pads strides"},
    {"DeformConv", deform_conv, 5, "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", grid_sample, 2,
     "align_corners mode=linear|bilinear|nearest|cubic|bicubic "
     "padding_mode=zeros|border|reflection"},
    {"MaxUnpool", max_unpool, 3, "kernel_shape pads strides"},
    {"RoiAlign", roi_align, 3,
     "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max output_height "
     "output_width sampling_ratio spatial_scale"},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kSamplingOperators; }

}  // namespace twite::onnx
