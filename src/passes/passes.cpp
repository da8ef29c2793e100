#include "passes/passes.h"

#include <algorithm>

#include "graph/decompose.h"
#include "passes/rules.h"

namespace twite {
namespace {

struct Pass {
  const char* name;
  Rule (*rule)();
  bool before_gradients = true;  // Whether it may run on a graph that is yet to be differentiated.
};

constexpr Pass kPipeline[] = {
    {"drop_detaches", rules::drop_detaches, false},
    {"lower_layers", rules::lower_layers},
    {"widen_floats", rules::widen_floats},
    // Before folding, so that a matmul takes its weights transposed instead of getting a copy.
    {"simplify", rules::simplify},
    {"fold_constants", rules::fold_constants},
    {"sink_broadcasts", rules::sink_broadcasts},
    {"raise_attention", rules::raise_attention},
    {"raise_rotary", rules::raise_rotary},
    {"simplify", rules::simplify},
    {"sink_broadcasts", rules::sink_broadcasts},
    {"sink_transposes", rules::sink_transposes},
    {"drop_unit_transposes", rules::drop_unit_transposes},
    {"simplify", rules::simplify},
    {"fold_constants", rules::fold_constants},
    {"merge_duplicates", rules::merge_duplicates},
    {"raise_normalizations", rules::raise_normalizations},
    {"raise_activations", rules::raise_activations},
    {"fold_batch_norm", rules::fold_batch_norm},
    {"fold_into_variables", rules::fold_into_variables},
    {"fuse_standardize", rules::fuse_standardize},
    {"fuse_epilogues", rules::fuse_epilogues, false},
    {"fuse_chains", rules::fuse_chains, false},
    {"repeat_standardize", rules::repeat_standardize, false},
};

bool contains(const std::vector<std::string>& names, const char* name) {
  return std::find(names.begin(), names.end(), name) != names.end();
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
  for (const Pass& pass : kPipeline) {
    if (contains(options.disabled, pass.name)) continue;
    if (options.before_gradients && !pass.before_gradients) continue;
    latest = rewrite(latest ? *latest : graph, pass.rule(), options);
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
