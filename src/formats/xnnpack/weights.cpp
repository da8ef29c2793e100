// Tells a blob's parameters from its other constants, which it stores alike, by what reads them.
#include "formats/xnnpack/operators.h"

namespace twite::xnnpack {

void list_weights(Subgraph& subgraph) {
  using Family = Operator::Family;
  Contents& contents = subgraph.contents;
  // For each tensor, the constant that it is a form of, until that has a name.
  std::vector<TensorInfo*> forms;
  for (TensorInfo& tensor : subgraph.tensors) {
    forms.push_back(tensor.constant ? &tensor : nullptr);
    if (!tensor.constant) continue;
    contents.parameter_count += static_cast<uint64_t>(tensor.constant->count());
    contents.parameter_bytes += byte_size(tensor.dtype, tensor.constant->count());
  }

  for (const NodeInfo& node : subgraph.nodes) {
    const Family family = node.row->family;
    if (family == Family::kConversion) {
      forms[node.outputs[0]] = forms[node.inputs[0]];
      continue;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      TensorInfo* weight = forms[node.inputs[i]];
      const bool is_layers = family == Family::kLayer && i > 0;
      if (weight == nullptr || !weight->name.empty()) continue;
      if (!is_layers && weight->constant->count() <= 1) continue;
      weight->name = str(node.origin->name, !is_layers ? str(".input_", i)
                                            : i == 1   ? ".weight"
                                                       : ".bias");
      // A quantized one has its name so that a trainer can refuse it.
      if (!is_float(weight->dtype)) continue;
      const bool learnt = is_layers || (family == Family::kArithmetic && weight->shape.size() == 1);
      contents.weights.push_back(
          {weight->name, weight->constant,
           learnt ? NamedWeight::Role::kParameter : NamedWeight::Role::kConstant});
    }
  }
}

}  // namespace twite::xnnpack
