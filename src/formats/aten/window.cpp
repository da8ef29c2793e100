// Convolutions and poolings, and windows as columns.

#include "formats/aten/algebra.h"
#include "formats/aten/images.h"
#include "formats/lowering/margins.h"
#include "formats/lowering/selection.h"
#include "formats/lowering/sliding.h"

namespace twite::aten {
namespace {

using PoolKind = op::Pool::Kind;

Results convolution(const Call& call) {
  Window window = convolution_window(call);
  std::vector<Value> operands{images_of(call.self(), window.rank()), call.tensor("weight")};
  if (call.has("bias")) operands.push_back(call.tensor("bias"));
  const Epilogue epilogue{.bias = call.has("bias")};
  const int64_t groups = call.integer("groups");
  if (!(call.has("transposed") ? call.flag("transposed") : call.has("output_padding"))) {
    return {laid_out_like(call.builder().add(op::Conv{window, groups, epilogue}, operands),
                          call.self())};
  }
  const Dims extra = call.integers("output_padding", window.rank());
  for (int i = 0; i < window.rank(); ++i) window.pad_end[i] = window.pad_end[i] - extra[i];
  return {laid_out_like(call.builder().add(op::ConvTranspose{window, groups, epilogue}, operands),
                        call.self())};
}

// ---- Pooling

Value pooled(Value x, PoolKind kind, const Window& window) {
  return laid_out_like(x.builder().add(op::Pool{kind, window}, {images_of(x, window.rank())}), x);
}

template <int Spatial>
Results max_pool(const Call& call) {
  const Window window = window_of(call, call.integers("kernel_size", Spatial));
  Results results{pooled(call.self(), PoolKind::kMax, window)};
  if (call.wants(1)) results.push_back(pooled(call.self(), PoolKind::kArgMax, window));
  return results;
}

template <int Spatial>
Results average_pool(const Call& call) {
  const Window window = window_of(call, call.integers("kernel_size", Spatial));
  if (call.has("divisor_override")) {
    return {pooled(as_real(call.self()), PoolKind::kSum, window) / call.real("divisor_override")};
  }
  return {pooled(call.self(),
                 call.flag("count_include_pad") ? PoolKind::kMeanWithPadding : PoolKind::kMean,
                 window)};
}

// The plain window that does the same, if the bins are known to be all alike.
std::optional<Window> even_bins(Value x, const Shape& bins) {
  const auto rank = static_cast<int>(bins.size());
  Dims kernel;
  for (int i = 0; i < rank; ++i) {
    const auto size = x.size(i - rank).constant();
    const auto count = bins[i].constant();
    if (!size || !count || *count < 1 || *size % *count != 0) return {};
    kernel.push_back(*size / *count);
  }
  return Window{kernel, kernel, Dims::filled(rank, 1), Shape(bins.size()), Shape(bins.size())};
}

Shape output_size_of(const Call& call, int spatial) {
  Shape sizes = call.sizes("output_size");
  if (sizes.size() == 1) sizes = Shape(static_cast<size_t>(spatial), sizes[0]);
  expect(std::ssize(sizes) == spatial && call.self().rank() > spatial,
         "the result's size does not fit ", call.self().type());
  return sizes;
}

template <int Spatial>
Results adaptive_average_pool(const Call& call) {
  const Shape sizes = output_size_of(call, Spatial);
  Value x = call.self();
  const int first = x.rank() - Spatial;
  if (product(sizes) == 1) return {make::reduce(x, Reduction::kMean, axes_from(first, x))};
  if (const auto window = even_bins(x, sizes)) return {pooled(x, PoolKind::kMean, *window)};
  x = images_of(as_real(x), Spatial);
  for (int axis = 1; axis <= Spatial; ++axis) {
    if (x.size(axis) == sizes[axis - 1]) continue;
    const Bins bins = bins_of(call.builder(), x.size(axis), sizes[axis - 1]);
    const Value counts = make::reshape(
        bins.counts,
        joined(bins.counts.shape(), Shape(static_cast<size_t>(x.rank() - axis - 1), 1)));
    const Value sum = make::reduce(choose(counts, make::gather(x, bins.places, axis), 0),
                                   Reduction::kSum, {axis + 1});
    x = make::squeeze(sum / make::reduce(like(counts, x), Reduction::kSum, {1}), {axis + 1});
  }
  return {laid_out_like(x, call.self())};
}

// The last axis goes first, so that of equal elements the first in row-major order wins.
template <int Spatial>
Results adaptive_max_pool(const Call& call) {
  Builder& builder = call.builder();
  const Shape sizes = output_size_of(call, Spatial);
  Value x = call.self();
  const int first = x.rank() - Spatial;
  if (!call.wants(1) && product(sizes) == 1) {
    const Size pixels = product(sizes_between(x, first, x.rank()));
    const Value row = make::reshape(x, joined(sizes_between(x, 0, first), {pixels}));
    const Value best = make::reduce(x, Reduction::kMax, axes_from(first, x));
    const Value winner = builder.add(op::ArgReduce{first}, {row});
    const Value picked = builder.add(op::Gather{first, true}, {row, winner});
    return {with_gradient_of(best, make::reshape(picked, best.shape()))};
  }
  if (const auto window = even_bins(x, sizes)) {
    return {pooled(x, PoolKind::kMax, *window), pooled(x, PoolKind::kArgMax, *window)};
  }
  const Shape image = sizes_between(x, first, x.rank());
  Value place =
      make::broadcast(make::reshape(make::iota(builder, product(image)), image), x.shape());
  for (int axis = first + Spatial - 1; axis >= first; --axis) {
    const Value places = bins_of(builder, x.size(axis), sizes[axis - first]).places;
    const Value members = make::gather(x, places, axis);
    const Value winner = builder.add(op::ArgReduce{axis + 1}, {members});
    place = make::squeeze(
        builder.add(op::Gather{axis + 1, true}, {make::gather(place, places, axis), winner}),
        {axis + 1});
    x = make::squeeze(builder.add(op::Gather{axis + 1, true}, {members, winner}), {axis + 1});
  }
  return {x, place};
}

template <int Spatial>
Results max_unpool(const Call& call) {
  const Shape sizes = output_size_of(call, Spatial);
  const Value x = call.self();
  const Shape outer = sizes_between(x, 0, x.rank() - Spatial);
  const Shape rows{product(outer), product(sizes_between(x, x.rank() - Spatial, x.rank()))};
  const Value places =
      checked_indices(make::reshape(call.tensor("indices"), rows), product(sizes), false);
  const Value y = call.builder().add(op::Scatter{1, true}, {filled(x, 0, {rows[0], product(sizes)}),
                                                            places, make::reshape(x, rows)});
  return {make::reshape(y, joined(outer, sizes))};
}

// ---- Windows as columns

std::vector<Sliding> columns_window(const Call& call) {
  const Window window = window_of(call, call.integers("kernel_size", 2));
  const Dims pads = call.integers("padding", 2);
  std::vector<Sliding> axes;
  for (int i = 0; i < 2; ++i) {
    expect(window.kernel[i] > 0 && window.stride[i] > 0 && window.dilation[i] > 0 && pads[i] >= 0,
           "the kernel, stride and dilation must be positive, and the padding not negative");
    axes.push_back({window.kernel[i], window.stride[i], window.dilation[i], pads[i], pads[i]});
  }
  return axes;
}

Results image_to_columns(const Call& call) {
  const Value x = call.tensor("self", 3, 4);
  const std::vector<Sliding> window = columns_window(call);
  Margins margins(x.rank());
  for (int i = 0; i < 2; ++i)
    margins.begin[x.rank() - 2 + i] = margins.end[x.rank() - 2 + i] = window[i].pad_begin;
  const Value wide = grow(x, margins, op::Pad::Mode::kConstant, make::scalar_like(x, 0));
  const Value rows = places(call.builder(), window, 0, x.size(-2));
  const Value sources =
      rows * like(wide.size(-1), rows) + places(call.builder(), window, 1, x.size(-1));
  const Shape batch = sizes_between(x, 0, x.rank() - 3);
  const Value planes =
      make::reshape(wide, joined(batch, {x.size(-3), wide.size(-2) * wide.size(-1)}));
  return {make::reshape(make::gather(planes, sources, -1),
                        joined(batch, {x.size(-3) * sources.size(0) * sources.size(1),
                                       sources.size(2) * sources.size(3)}))};
}

Results columns_to_image(const Call& call) {
  const Value x = call.tensor("self", 2, 3);
  const Shape image = call.sizes("output_size");
  expect(image.size() == 2, "the image must have 2 sizes, not ", image.size());
  const Value y = fold_windows(make::with_rank(x, 3), image, columns_window(call));
  return {x.rank() == 2 ? make::squeeze(y, {0}) : y};
}

constexpr Operator kWindowOperators[] = {
    {"adaptive_avg_pool1d", adaptive_average_pool<1>, "self output_size"},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive_average_pool<2>, "self output_size"},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptive_average_pool<3>, "self output_size"},
    {"adaptive_max_pool1d", adaptive_max_pool<1>, "self output_size"},
    {"adaptive_max_pool2d", adaptive_max_pool<2>, "self output_size"},
    {"adaptive_max_pool3d", adaptive_max_pool<3>, "self output_size"},
    {"avg_pool1d", average_pool<1>,
     "self kernel_size stride=[] padding=0 ceil_mode=False count_include_pad=True"},
    {"avg_pool2d", average_pool<2>,
     "self kernel_size stride=[] padding=0 ceil_mode=False count_include_pad=True "
     "divisor_override=None"},
    {"avg_pool3d", average_pool<3>,
     "self kernel_size stride=[] padding=0 ceil_mode=False count_include_pad=True "
     "divisor_override=None"},
    {"col2im", columns_to_image, "self output_size kernel_size dilation padding stride"},
    {"conv1d conv2d conv3d conv1d.padding conv2d.padding conv3d.padding", convolution,
     "input weight bias=None stride=1 padding=0 dilation=1 groups=1"},
    {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input", convolution,
     "input weight bias=None stride=1 padding=0 output_padding=0 groups=1 dilation=1"},
    {"convolution _convolution", convolution,
     "input weight bias stride padding dilation transposed output_padding groups benchmark=False "
     "deterministic=False cudnn_enabled=True allow_tf32=True"},
    {"im2col", image_to_columns, "self kernel_size dilation padding stride"},
    {"max_pool1d max_pool1d_with_indices", max_pool<1>,
     "self kernel_size stride=[] padding=0 dilation=1 ceil_mode=False"},
    {"max_pool2d max_pool2d_with_indices", max_pool<2>,
     "self kernel_size stride=[] padding=0 dilation=1 ceil_mode=False"},
    {"max_pool3d max_pool3d_with_indices", max_pool<3>,
     "self kernel_size stride=[] padding=0 dilation=1 ceil_mode=False"},
    {"max_unpool2d", max_unpool<2>, "self indices output_size"},
    {"max_unpool3d", max_unpool<3>, "self indices output_size stride padding"},
};

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace twite::aten
