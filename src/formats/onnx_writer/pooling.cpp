// Pooling. A window that ONNX's attributes cannot say slides over an image that is padded first.
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/onnx_writer/step.h"
#include "graph/make.h"

namespace twite::onnx_writer {
namespace {

using PoolKind = op::Pool::Kind;

// ONNX Runtime wants each pad to be smaller than the kernel. And before opset 22, ceil_mode also
// counts a last window that starts in the padding.
bool fits_attributes(const op::Pool& op, const Step& step) {
  const Window& window = op.window;
  const auto pads = constant_pads(window);
  if (!pads || (op.kind == PoolKind::kSum && window.ceil_mode)) return false;
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t begin = (*pads)[i];
    const int64_t end = (*pads)[window.rank() + i];
    if (std::max(begin, end) >= window.kernel[i]) return false;
    if (!window.ceil_mode || end + window.stride[i] <= reach_of(window, i)) continue;
    const Size room = step.type(0).shape[i + 1] + (begin + end - reach_of(window, i));
    if (ceil_div(room, window.stride[i]) + 1 != step.result().shape[i + 1]) return false;
  }
  return true;
}

Ref pool_operator(const op::Pool& op, const Step& step) {
  Emitter& out = step.out;
  const Window& window = op.window;
  Ref x = out.transpose(step[0], channels_first_order(step.type(0).rank()));
  Attributes attributes = window_attributes(window, constant_pads(window).value());
  if (window.ceil_mode) attributes.push_back({"ceil_mode", 1});

  if (op.kind == PoolKind::kMax || op.kind == PoolKind::kArgMax) {
    const bool narrow =
        is_integer(x->dtype) && dtype_bits(x->dtype) > 8 && dtype_bits(x->dtype) < 64;
    x = narrow ? out.cast(x, DType::kF64)
               : out.widen(x, kFloats | types_of(DType::kI8, DType::kU8));
    if (op.kind == PoolKind::kMax) {
      return out.cast(out.add("MaxPool", x->dtype, {x}, attributes), step.result().dtype);
    }
    // ONNX's indices count through the batch and the channels too.
    Ref indices = out.add_many("MaxPool", {x->dtype, DType::kI64}, {x}, attributes)[1];
    Ref area = out.size(product(std::span(step.type(0).shape).subspan(1, window.kernel.size())));
    return out.add("Mod", DType::kI64, {indices, area});
  }
  if (window.dilation != Dims::filled(window.rank(), 1)) out.document().require_opset(19);
  if (op.kind != PoolKind::kMean) attributes.push_back({"count_include_pad", 1});
  Ref mean = out.compute("AveragePool", kFloats, {x}, attributes);
  if (op.kind != PoolKind::kSum) return mean;
  const auto count = static_cast<double>(element_count(window.kernel));
  return out.compute("Mul", kFloats, {mean, out.scalar(x->dtype, count)});
}

Value pad_image(Value x, const Shape& begin, const Shape& end, double value) {
  op::Pad pad{op::Pad::Mode::kConstant, Shape(x.rank(), 0), Shape(x.rank(), 0)};
  std::ranges::copy(begin, pad.begin.begin() + 1);
  std::ranges::copy(end, pad.end.begin() + 1);
  return x.builder().add(pad, {x, make::scalar_like(x, value)});
}

Value pool_after_padding(const op::Pool& op, Value x, const Shape& result) {
  Builder& builder = x.builder();
  const Window& window = op.window;
  const Shape none(window.pad_begin.size(), 0);
  Shape plane(x.rank(), 1);  // One channel of one image.
  Shape end;                 // As far as the last window reaches.
  for (int i = 0; i < window.rank(); ++i) {
    plane[i + 1] = x.size(i + 1);
    const Size reached = (result[i + 1] - 1) * window.stride[i] + reach_of(window, i);
    end.push_back(max(reached - window.pad_begin[i] - plane[i + 1], 0));
  }
  const auto slide = [&](PoolKind kind, Value image) {
    return builder.add(op::Pool{kind, {window.kernel, window.stride, window.dilation, none, none}},
                       {image});
  };
  const auto framed = [&](Value image, double value) {
    return pad_image(image, window.pad_begin, end, value);
  };

  if (op.kind == PoolKind::kMax || op.kind == PoolKind::kArgMax) {
    if (!is_float(x.dtype()) && dtype_bits(x.dtype()) == 64) {
      fail(Code::kUnsupported, "ONNX's operator does not take ", x.dtype());
    }
    const double least = is_signed(x.dtype()) ? -std::ldexp(1.0, dtype_bits(x.dtype()) - 1) : 0;
    const Value found = slide(
        op.kind, framed(x, is_float(x.dtype()) ? -std::numeric_limits<double>::infinity() : least));
    if (op.kind == PoolKind::kMax) return found;
    const Value places = framed(make::reshape(make::iota(builder, product(plane)), plane), -1);
    return make::gather(make::reshape(places, {product(places.shape())}), found, 0);
  }
  const Value sums = slide(PoolKind::kSum, framed(x, 0));
  if (op.kind == PoolKind::kSum) return sums;
  Value counted = make::broadcast(make::scalar_like(x, 1), plane);
  if (op.kind == PoolKind::kMean) {
    counted = framed(counted, 0);
  } else {
    Shape inside;
    Shape overhang;
    for (int i = 0; i < window.rank(); ++i) {
      inside.push_back(min(window.pad_end[i], end[i]));
      overhang.push_back(end[i] - inside.back());
    }
    counted = pad_image(pad_image(counted, window.pad_begin, inside, 1), none, overhang, 0);
  }
  return sums /
         make::binary(BinaryFn::kMax, slide(PoolKind::kSum, counted), make::scalar_like(x, 1));
}

}  // namespace

Ref say(const op::Pool& op, const Step& step) {
  if (fits_attributes(op, step)) {
    return as_image(step.out, pool_operator(op, step), step.result().shape);
  }
  return step.expand([&](Values x) { return pool_after_padding(op, x[0], step.result().shape); });
}

}  // namespace twite::onnx_writer
