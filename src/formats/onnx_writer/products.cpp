// Matrix products and convolutions.
#include "formats/onnx_writer/step.h"
#include "graph/make.h"

namespace twite::onnx_writer {
namespace {

// Says the product without its epilogue, and then the epilogue.
template <class Product>
Ref with_epilogue_apart(Product op, const Step& step) {
  const Epilogue epilogue = std::exchange(op.epilogue, {});
  return step.expand([&](Values in) {
    Value y = in[0].builder().add(op, in.first(2));
    if (epilogue.bias) y = y + in[2];
    if (epilogue.residual) y = y + in.back();
    return y.builder().add(op::Map{epilogue.activation}, {y});
  });
}

bool has_more_than_bias(const Epilogue& epilogue) {
  return epilogue.residual || !epilogue.activation.is_identity();
}

bool fits_gemm(const Step& product) {
  const auto& op = std::get<op::MatMul>(product.node.op);
  // Runtimes have their kernels for floats by quantized weights under MatMul.
  const bool mixed = product.made_by<op::Dequantize>(1) && !product.made_by<op::Dequantize>(0) &&
                     !op.transpose_a && !op.transpose_b;
  return product.type(0).rank() == 2 && is_float(product.result().dtype) && !mixed;
}

// Gemm reads a matrix either way round, so a weight stays as it is stored.
Ref multiply(const Step& step, Ref bias) {
  Emitter& out = step.out;
  const auto& op = std::get<op::MatMul>(step.node.op);
  Refs inputs;
  Attributes attributes;
  for (const size_t i : {0, 1}) {
    Ref x = step[i];
    const bool swapped = i == 0 ? op.transpose_a : op.transpose_b;
    if (fits_gemm(step)) {
      if (swapped != (x->transposed != nullptr)) {
        attributes.push_back({i == 0 ? "transA" : "transB", 1});
      }
      if (x->transposed != nullptr) x = x->transposed;
    } else if (swapped) {
      Dims order = Dims::range(step.type(i).rank());
      std::swap(order[order.size() - 2], order.back());
      x = out.transpose(x, order);
    }
    inputs.push_back(x);
  }
  if (bias == nullptr && attributes.empty()) return out.compute("MatMul", kWideNumbers, inputs);
  inputs.push_back(bias);
  return out.compute("Gemm", kFloats, inputs, attributes);
}

Ref convolve(const char* type, const Step& step, Ref x, int64_t groups, Attributes attributes) {
  if (groups != 1) attributes.push_back({"group", groups});
  Ref bias = step.count() > 2 ? step[2] : nullptr;
  return step.out.compute(type, kFloats, {x, step[1], bias}, std::move(attributes));
}

Ref first_operand_as_in_onnx(const Step& step) {
  return step.out.transpose(step[0], channels_first_order(step.type(0).rank()));
}

// ONNX's pads are never negative. Up to a stride of what they add at the end is output_padding.
std::optional<Attributes> transposed_attributes(const Window& window) {
  auto pads = constant_pads(window);
  if (!pads) return std::nullopt;
  Ints extra;
  for (int i = 0; i < window.rank(); ++i) {
    int64_t& end = (*pads)[window.rank() + i];
    extra.push_back(std::max<int64_t>(-end, 0));
    end += extra.back();
    if ((*pads)[i] < 0 || extra.back() >= window.stride[i]) return std::nullopt;
  }
  Attributes attributes = window_attributes(window, *pads);
  if (extra != Ints(extra.size())) attributes.push_back({"output_padding", extra});
  return attributes;
}

}  // namespace

Attributes window_attributes(const Window& window, const Ints& pads) {
  Attributes attributes{{"kernel_shape", ints_of(window.kernel)},
                        {"strides", ints_of(window.stride)}};
  if (pads != Ints(pads.size())) attributes.push_back({"pads", pads});
  if (window.dilation != Dims::filled(window.rank(), 1)) {
    attributes.push_back({"dilations", ints_of(window.dilation)});
  }
  return attributes;
}

std::optional<Ints> constant_pads(const Window& window) {
  const auto begin = constant_dims(window.pad_begin);
  const auto end = constant_dims(window.pad_end);
  if (!begin || !end) return std::nullopt;
  Ints pads = ints_of(*begin);
  pads.insert(pads.end(), end->begin(), end->end());
  return pads;
}

Shape image_pads(const Shape& spatial) {
  Shape pads(2, 0);
  pads.insert(pads.end(), spatial.begin(), spatial.end());
  return pads;
}

Ref say(const op::MatMul& op, const Step& step) {
  if (op.epilogue.bias || has_more_than_bias(op.epilogue)) return with_epilogue_apart(op, step);
  if (is_dynamic_product(step)) return dynamic_product("MatMulInteger", step, step[0], {}, 0);
  return multiply(step, nullptr);
}

Ref as_gemm(const Step& step) {
  if (std::get<op::Binary>(step.node.op).fn != BinaryFn::kAdd) return nullptr;
  for (const size_t i : {0, 1}) {
    const auto product = step.made_only_by<op::MatMul>(i);
    if (!product || !fits_gemm(*product) || product->result() != step.result()) continue;
    const Epilogue& epilogue = *epilogue_of(product->node.op);
    if (epilogue.bias || has_more_than_bias(epilogue) || step.type(1 - i).shape[0] != 1) continue;
    return multiply(*product, unpadded(step.out, step[1 - i]));
  }
  return nullptr;
}

Ref say(const op::Conv& op, const Step& step) {
  if (has_more_than_bias(op.epilogue)) return with_epilogue_apart(op, step);
  Ref x = first_operand_as_in_onnx(step);
  const auto pads = constant_pads(op.window);
  if (!pads)
    x = padded(step.out, x, image_pads(op.window.pad_begin), image_pads(op.window.pad_end));
  const Attributes attributes = window_attributes(op.window, pads.value_or(Ints()));
  Ref y = is_dynamic_product(step)
              ? dynamic_product("ConvInteger", step, x, attributes, op.window.rank())
              : convolve("Conv", step, x, op.groups, attributes);
  return as_image(step.out, y, step.result().shape);
}

Ref say(const op::ConvTranspose& op, const Step& step) {
  const auto attributes = transposed_attributes(op.window);
  if (has_more_than_bias(op.epilogue) || (!attributes && op.epilogue.bias)) {
    return with_epilogue_apart(op, step);
  }
  if (attributes) {
    Ref y = convolve("ConvTranspose", step, first_operand_as_in_onnx(step), op.groups, *attributes);
    return as_image(step.out, y, step.result().shape);
  }
  // The whole result, with zeros added where a pad is negative, and cut where it is positive.
  return step.expand([&](Values in) {
    const Window& window = op.window;
    op::ConvTranspose whole = op;
    whole.window.pad_begin = whole.window.pad_end = Shape(window.pad_begin.size(), 0);
    op::Pad pad{op::Pad::Mode::kConstant, Shape(in[0].rank(), 0), Shape(in[0].rank(), 0)};
    for (int i = 0; i < window.rank(); ++i) {
      pad.begin[i + 1] = max(-window.pad_begin[i], 0);
      pad.end[i + 1] = max(-window.pad_end[i], 0);
    }
    Builder& builder = in[0].builder();
    Value y = builder.add(pad, {builder.add(whole, in), make::scalar_like(in[0], 0)});
    for (int i = 0; i < window.rank(); ++i) {
      y = make::slice(y, i + 1, max(window.pad_begin[i], 0), step.result().shape[i + 1]);
    }
    return y;
  });
}

}  // namespace twite::onnx_writer
