// Which products run here, and how each operator maps onto the shaders.
#include <algorithm>

#include "backends/vulkan/operators/activation.h"
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/products/product.h"

namespace twite::vulkan {

extern const Shader kDequantizeRowsShader;

namespace {

// A matmul, a convolution or a transposed one, quantized or not.
struct ProductPlan final : Packed {
  ProductPlan(const Graph& graph, const Node& node) {
    if (node.as<op::Quantized>() != nullptr) {
      QuantizedNode quantized(graph, node);
      read(quantized.inner);
      operands = std::move(quantized.operands);
      result = quantized.result;
    } else {
      read(node.op);
      for (const ValueId value : node.inputs) operands.push_back({value});
    }
    weights_shape = graph.type(operands[1].value).shape;
    is_depthwise = !transposed && groups > 1 && weights_shape[1] == Size(1) &&
                   window.kernel.back() <= kMaxDepthwiseWidth;
  }

  void read(const Op& op) {
    epilogue = *epilogue_of(op);
    if (const auto* conv = std::get_if<op::Conv>(&op)) {
      window = conv->window;
      groups = conv->groups;
    } else if (const auto* deconv = std::get_if<op::ConvTranspose>(&op)) {
      window = deconv->window;
      groups = deconv->groups;
      transposed = true;
    } else {
      matmul = std::get<op::MatMul>(op);
    }
  }

  Matrices matrices(const Dims& shape) const {
    const int rank = shape.size();
    if (window.rank() == 0) {
      const int column_axis = rank - (matmul.transpose_b ? 2 : 1);
      return {element_count(shape, 0, rank - 2), shape[column_axis],
              shape[2 * rank - 3 - column_axis], 1, matmul.transpose_b};
    }
    const int64_t taps = element_count(window.kernel);
    if (is_depthwise) return {1, shape[0], taps};
    if (transposed) return {groups, shape[1], shape[0] / groups, taps, false, true};
    return {groups, shape[0] / groups, shape[1], taps, true, true};
  }

  op::MatMul matmul;
  Window window;  // It has no axes in a matmul.
  int64_t groups = 1;
  bool transposed = false;
  bool is_depthwise = false;
  Epilogue epilogue;
  std::vector<Coded> operands;
  Coded result;
  Shape weights_shape;

  // Set by packing.
  std::optional<Panels> panels;
  Ends ends;
};

// Shaders count taps in an int, and each phase takes workgroups even if it has no result.
bool is_vast(const Dims& factors) {
  double product = 1;
  for (const int64_t factor : factors) product *= static_cast<double>(factor);
  return product > 1 << 20;
}

std::unique_ptr<Packed> pack_product(Packer& packer) {
  const Graph& graph = packer.graph;
  auto plan = std::make_unique<ProductPlan>(graph, packer.node);
  ConstantWeights source{plan->operands[1]};
  if (plan->epilogue.bias) source.bias = plan->operands[2];
  const auto take_grid = [&](const Coded& coded) {
    packer.take(coded.scale_operand);
    packer.take(coded.scale_operand + 1);
  };
  plan->ends.activation = plan->epilogue.activation;
  if (const std::optional<Grid>& grid = plan->operands[0].grid) {
    take_grid(plan->operands[0]);
    plan->ends.x_zero = grid->zero_point;
    source.weight_factor = grid->scale;
  }
  if (const std::optional<Grid>& grid = plan->result.grid) {
    take_grid(plan->result);
    const IntegerRange range = range_of(*grid, plan->epilogue.activation);
    plan->ends.y_zero = grid->zero_point;
    plan->ends.activation = {UnaryFn::kClamp, static_cast<float>(range.low),
                             static_cast<float>(range.high)};
    source.weight_factor /= grid->scale;
    source.bias_factor /= grid->scale;
  }

  const ConstantPtr& weights = graph[source.weights.value].constant;
  if (weights && weights->count() > 0 &&
      (!plan->epilogue.bias || graph[source.bias.value].constant)) {
    const int rank = weights->shape().size();
    const Matrices matrices = plan->matrices(weights->shape());
    source.tap_axis = rank - plan->window.rank();
    source.depth_axis = source.tap_axis - (matrices.columns_first ? 1 : 2);
    plan->panels = pack_panels(packer, matrices, source);
  }
  return plan;
}

Panels computed_panels(Recorder& recorder, const ProductPlan& plan) {
  const Operand& weights = recorder.input(1);
  const Matrices all = plan.matrices(weights.shape);
  return pack_panels(recorder, all,
                     {.weights = weights.slot,
                      .bias = plan.epilogue.bias ? recorder.input(2).slot : Slot{},
                      .outer_stride = all.columns * all.depth * all.taps,
                      .column_stride = (all.columns_first ? all.depth : 1) * all.taps,
                      .depth_stride = (all.columns_first ? 1 : all.columns) * all.taps});
}

// x, as reals unless it is on a grid.
Slot left_operand(Recorder& recorder, const Coded& coded) {
  const Slot& x = recorder.input(0).slot;
  if (!coded.is_quantized() || coded.grid || x.count == 0) return x;
  const Slot& scales = recorder.input(coded.scale_operand).slot;
  const Slot reals = recorder.scratch(DType::kF32, x.count);
  recorder.emit(Dispatch(kDequantizeRowsShader)
                    .write(reals)
                    .read(x)
                    .read(scales)
                    .read(recorder.input(coded.scale_operand + 1).slot)
                    .push({x.count, x.count / scales.count})
                    .threads(x.count));
  return reals;
}

void emit_matmul(Recorder& recorder, const ProductPlan& plan, Product& product) {
  const Dims& a = recorder.input(0).shape;
  const Dims& y = recorder.output().shape;
  const Dims b = recorder.evaluate(plan.weights_shape);
  const Matrices& matrices = product.panels.matrices;
  const int batch_rank = y.size() - 2;
  const int64_t rows = y[batch_rank];
  product.rows = rows;
  product.x.row = plan.matmul.transpose_a ? 1 : matrices.depth;
  product.x_depth = plan.matmul.transpose_a ? rows : 1;
  product.y.row = matrices.columns;
  if (matrices.count == 1 && !plan.matmul.transpose_a) {
    product.rows = element_count(y, 0, batch_rank + 1);
    emit_product(recorder, product);
    return;
  }

  // The batch axes from the last on, with neighbours joined if they broadcast alike. Strides are in
  // matrices.
  struct Axis {
    int64_t size = 1;
    int64_t a = 0;
    int64_t b = 0;
  };
  std::array<Axis, kMaxRank> axes;
  size_t used = 0;
  for (int i = batch_rank - 1; i >= 0; --i) {
    if (y[i] == 1) continue;
    const Axis axis{y[i], a[i] == 1 ? 0 : element_count(a, i + 1, batch_rank),
                    matrices.count == 1 || b[i] == 1 ? 0 : element_count(b, i + 1, batch_rank)};
    if (used > 0 && (axes[used - 1].a == 0) == (axis.a == 0) &&
        (axes[used - 1].b == 0) == (axis.b == 0)) {
      axes[used - 1].size *= axis.size;
    } else {
      axes[used++] = axis;
    }
  }
  const int64_t a_size = rows * matrices.depth;
  product.inners = axes[0].size;
  product.outers = axes[1].size;
  product.x.inner = axes[0].a * a_size;
  product.x.outer = axes[1].a * a_size;
  product.y.inner = rows * matrices.columns;
  product.y.outer = product.y.inner * product.inners;
  product.w_share = axes[0].b == 0 ? product.inners : 1;
  product.w_outer = axes[1].b;
  // Any further axes are walked here.
  const int64_t y_size = product.y.outer * product.outers;
  for (; product.y.first < product.y.slot.count; product.y.first += y_size) {
    product.x.first = product.w_first = 0;
    int64_t rest = product.y.first / y_size;
    for (size_t i = 2; i < used; rest /= axes[i++].size) {
      product.x.first += rest % axes[i].size * axes[i].a * a_size;
      product.w_first += rest % axes[i].size * axes[i].b;
    }
    emit_product(recorder, product);
  }
}

void emit_conv(Recorder& recorder, const ProductPlan& plan, Product& product) {
  const Dims& x = recorder.input(0).shape;
  const Dims& y = recorder.output().shape;
  const Window& window = plan.window;
  Sliding& sliding = product.window;
  sliding = {window.rank(), plan.transposed};
  bool is_pointwise = true;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const auto i = static_cast<size_t>(window.rank() - 1 - axis);
    sliding.in[i] = x[axis + 1];
    sliding.out[i] = y[axis + 1];
    sliding.pad[i] = recorder.evaluate(window.pad_begin[static_cast<size_t>(axis)]);
    sliding.kernel[i] = window.kernel[axis];
    sliding.stride[i] = window.stride[axis];
    sliding.dilation[i] = window.dilation[axis];
    is_pointwise = is_pointwise && sliding.kernel[i] == 1 && sliding.stride[i] == 1 &&
                   sliding.pad[i] == 0 && sliding.in[i] == sliding.out[i];
  }
  product.rows = x[0];
  product.x.row = x.back();
  product.y.row = y.back();
  if (plan.is_depthwise) {
    emit_depthwise(recorder, product);
    return;
  }
  if (is_pointwise) {
    sliding = {};
    product.rows = element_count(y, 0, y.size() - 1);
  }
  product.inners = plan.groups;
  product.x.inner = x.back() / plan.groups;
  product.y.inner = y.back() / plan.groups;
  emit_product(recorder, product);
}

void record_product(Recorder& recorder) {
  const auto& plan = recorder.packed<ProductPlan>();
  Product product{.x = {left_operand(recorder, plan.operands[0])},
                  .y = {recorder.output().slot},
                  .panels = plan.panels ? *plan.panels : computed_panels(recorder, plan),
                  .ends = plan.ends};
  if (plan.epilogue.residual) product.residual = recorder.input(plan.operands.size() - 1).slot;
  const bool is_fused = is_activation(plan.ends.activation.fn);
  if (!is_fused) {
    product.y.slot = recorder.scratch(DType::kF32, product.y.slot.count);
    product.ends.activation = {};
  }
  (plan.window.rank() == 0 ? emit_matmul : emit_conv)(recorder, plan, product);
  if (!is_fused) {
    const op::Chain::Link link{plan.ends.activation};
    const Operand sums{DType::kF32, recorder.output().shape, product.y.slot};
    evaluate(recorder, {&link, 1}, {&sums, 1}, recorder.output());
  }
  round_result(recorder);
}

}  // namespace

Rule product_rule(const Graph& graph, const Node& node, const Traits& /*traits*/) {
  if (node.as<op::Attention>() != nullptr) return {"attention", record_attention};
  if (node.as<op::Quantized>() != nullptr) {
    const QuantizedNode view(graph, node);
    if (view.form == QuantizedNode::Form::kLayer) return {};
    if (view.result.grid && view.result.grid->dtype == DType::kI32) {
      return Rule::refuse("vulkan has no exact sums of integers");
    }
    if (view.form == QuantizedNode::Form::kTwoTensors ||
        graph[view.operands[1].value].constant->count() == 0) {
      return Rule::in_pieces();
    }
  } else if (epilogue_of(node.op) == nullptr) {
    return {};
  } else if (!is_float(graph.type(node.outputs[0]).dtype)) {
    return Rule::refuse(str("vulkan has no ", op_name(node.op), " of integers"));
  }
  const ProductPlan plan(graph, node);
  if (is_vast(plan.window.kernel) || (plan.transposed && is_vast(plan.window.stride))) {
    return Rule::refuse("vulkan has no window with over a million taps or phases");
  }
  std::string name = plan.is_depthwise ? "depthwise" : op_name(node.op);
  for (int axis = 0; axis < plan.window.rank(); ++axis) {
    name += str(axis == 0 ? " " : "x", plan.window.kernel[axis]);
  }
  return {std::move(name), record_product, pack_product};
}

}  // namespace twite::vulkan
