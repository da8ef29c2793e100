#include "quantize/prepare.h"

#include <algorithm>

#include "formats/onnx_writer/onnx_writer.h"
#include "passes/rules.h"

namespace twite::quantize {
namespace {

Value plain_product(Op op, Operands operands) {
  std::vector<Value> taken{operands[0], operands[1]};
  auto* matmul = std::get_if<op::MatMul>(&op);
  if (matmul != nullptr && constant_of(operands[1]) && std::exchange(matmul->transpose_a, false)) {
    taken[0] = make::move_axis(operands[0], -1, -2);
  }
  const Epilogue epilogue = *epilogue_of(op);
  const bool keeps_bias = epilogue.bias && constant_of(operands[2]);
  if (keeps_bias) taken.push_back(operands[2]);
  *epilogue_of(op) = {.bias = keeps_bias};
  Builder& builder = operands[0].builder();
  Value y = builder.add(op, taken);
  if (epilogue.bias && !keeps_bias) y = y + operands[2];
  if (epilogue.residual) y = y + operands.back();
  return builder.add(op::Map{epilogue.activation}, {y});
}

// In a channels-first file, a transpose lies between a convolution and its batch normalization.
// The layout pass would lift the one over the other too, but would also rearrange all the rest.
Value lifted_over_transpose(const Rewriter& rewriter, const Op& binary, Operands operands) {
  const size_t side = constant_of(operands[0]) ? 1 : 0;
  const ConstantPtr constant = constant_of(operands[1 - side]);
  const auto transpose = made_by<op::Transpose>(operands[side]);
  if (!constant || !transpose || rewriter.uses(operands[side]) != 1 ||
      !constant->shape().contains(constant->count())) {
    return {};
  }
  const auto source = maker_of(transpose->operands[0]);
  if (!source || !is_any_of<op::Conv, op::ConvTranspose, op::Binary>(source->op)) return {};
  const Dims& order = transpose->op.order;
  Builder& builder = rewriter.builder();
  std::array<Value, 2> lifted;
  lifted[side] = transpose->operands[0];
  lifted[1 - side] = builder.add_constant(
      reshaped_constant(constant, permuted(constant->shape(), inverse_permutation(order))));
  return make::transpose(builder.add(binary, lifted), order);
}

Rule expose_products() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) {
    if (epilogue_of(node.op) != nullptr) return plain_product(node.op, operands);
    return node.as<op::Binary>() ? lifted_over_transpose(rewriter, node.op, operands) : Value();
  };
}

}  // namespace

Graph prepare(const ModelFile& file, const PassOptions& options) {
  Graph graph =
      onnx_writer::import_for_writing(file, {{}, options.evaluator, options.cancellation});
  for (const auto rule :
       {rules::drop_detaches, rules::lower_layers, rules::widen_floats, rules::simplify,
        rules::fold_constants, expose_products, rules::fold_batch_norm}) {
    graph = rewrite(graph, rule(), options);
  }
  return graph;
}

}  // namespace twite::quantize
