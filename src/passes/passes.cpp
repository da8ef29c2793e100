#include "passes/passes.h"

#include <algorithm>

#include "graph/decompose.h"
#include "passes/rules.h"
#include "passes/taps.h"

namespace twite {
namespace {

struct Pass {
  const char* name;
  Rule (*rule)();
  bool before_gradients = true;  // Whether it may run on a graph that is yet to be differentiated.
  bool only_quantized = false;   // Whether it is skipped for a graph with no quantization in it.
};

constexpr Pass kPipeline[] = {
    {"drop_detaches", rules::drop_detaches, false},
    {"lower_layers", rules::lower_layers},
    {"widen_floats", rules::widen_floats},
    // Before folding, so that a matmul takes its weights transposed instead of getting a copy.
    {"simplify", rules::simplify},
    {"fold_constants", rules::fold_constants},
    {"expand_small_weights", rules::expand_scalars, true, true},
    {"sink_dequantize", rules::sink_dequantize, true, true},
    {"hoist_quantize", rules::hoist_quantize, true, true},
    {"fold_constants", rules::fold_constants, true, true},
    {"sink_broadcasts", rules::sink_broadcasts},
    {"raise_attention", rules::raise_attention},
    {"raise_rotary", rules::raise_rotary},
    {"simplify", rules::simplify},
    {"sink_broadcasts", rules::sink_broadcasts},
    {"sink_transposes", rules::sink_transposes},
    {"drop_unit_transposes", rules::drop_unit_transposes},
    {"simplify", rules::simplify},
    {"sink_dequantize", rules::sink_dequantize, true, true},
    // With the transposes gone, a clamp between two roundings can join the product before them.
    {"hoist_quantize", rules::hoist_quantize, true, true},
    {"fold_constants", rules::fold_constants},
    {"merge_duplicates", rules::merge_duplicates},
    {"raise_normalizations", rules::raise_normalizations},
    {"raise_activations", rules::raise_activations},
    {"fold_integer_scales", rules::fold_integer_scales, true, true},
    {"fold_batch_norm", rules::fold_batch_norm},
    {"fold_into_variables", rules::fold_into_variables},
    {"fuse_standardize", rules::fuse_standardize},
    {"fuse_epilogues", rules::fuse_epilogues, false},
    // An epilogue leaves reshapes around its product.
    {"sink_dequantize", rules::sink_dequantize, false, true},
    {"hoist_quantize", rules::hoist_quantize, false, true},
    {"fold_constants", rules::fold_constants, false, true},
    {"fuse_chains", rules::fuse_chains, false},
    {"raise_quantized", rules::raise_quantized, false, true},
    {"join_tables", rules::join_tables, false, true},
    {"expand_small_weights", rules::expand_small_weights, false, true},
    {"fold_constants", rules::fold_constants, false, true},
    {"repeat_standardize", rules::repeat_standardize, false},
};

bool contains(const std::vector<std::string>& names, const char* name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
bool has_quantization(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const auto* choice = node.as<op::If>();
    const auto* loop = node.as<op::Loop>();
    if (is_any_of<op::Quantize, op::Dequantize>(node.op) ||
        (loop != nullptr && has_quantization(*loop->body)) ||
        (choice != nullptr &&
         (has_quantization(*choice->then_branch) || has_quantization(*choice->else_branch)))) {
      return true;
    }
  }
  return false;
}

}  // namespace

const std::vector<std::string>& optimization_names() {
  // Never destroyed: another thread may still be loading a model when the process exits.
  static const auto* const kNames = [] {
    auto names = std::make_unique<std::vector<std::string>>();
    for (const Pass& pass : kPipeline) {
      if (!contains(*names, pass.name)) names->emplace_back(pass.name);
    }
    return names.release();
  }();
  return *kNames;
}

Graph optimize(const Graph& graph, const PassOptions& options) {
  std::optional<Graph> latest;
  const bool quantized = has_quantization(graph);
  for (const Pass& pass : kPipeline) {
    if (contains(options.disabled, pass.name) || (pass.only_quantized && !quantized)) continue;
    if (options.before_gradients && !pass.before_gradients) continue;
    const auto apply = options.taps == nullptr ? rewrite : rewrite_with_taps;
    latest = apply(latest ? *latest : graph, pass.rule(), options);
  }
  return latest ? std::move(*latest) : Graph(graph);
}

Graph decompose_composites(const Graph& graph,
                           FunctionRef<bool(const Graph&, const Node&)> takes_whole) {
  const auto rule = [&](Rewriter& rewriter, const Node& node, Operands operands) {
    const bool kept = !has_decomposition(node.op) || takes_whole(rewriter.source(), node);
    return kept ? Value() : decompose(node.op, operands)[0];
  };
  return rewrite(graph, rule, {});
}

}  // namespace twite
