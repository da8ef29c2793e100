#include "passes/passes.h"

#include <algorithm>
#include <utility>

#include "graph/decompose.h"
#include "passes/rules.h"
#include "passes/taps.h"

namespace twite {
namespace {

// A pass is skipped for a graph that lacks what it looks for.
enum Feature : unsigned {
  kQuantization = 1U << 0,
  kDetach = 1U << 1,
  kLayer = 1U << 2,
  kStandardize = 1U << 3,
  kConcat = 1U << 4,
  kBroadcast = 1U << 5,
  kNarrowFloats = 1U << 6,
};

struct Pass {
  const char* name;
  Rule (*rule)();
  bool before_gradients = true;  // Whether it may run on a graph that is yet to be differentiated.
  unsigned needs = 0;            // Features.
  bool in_place = true;          // Whether its rule keeps to what edit() asks.
};

constexpr Pass kPipeline[] = {
    {"drop_detaches", rules::drop_detaches, false, kDetach},
    {"lower_layers", rules::lower_layers, true, kLayer},
    {"widen_floats", rules::widen_floats, true, kNarrowFloats},
    // Before folding, so that a matmul takes its weights transposed instead of getting a copy.
    {"simplify", rules::simplify},
    {"fold_constants", rules::fold_constants},
    {"expand_small_weights", rules::expand_scalars, true, kQuantization},
    {"sink_dequantize", rules::sink_dequantize, true, kQuantization},
    {"hoist_quantize", rules::hoist_quantize, true, kQuantization},
    {"fold_constants", rules::fold_constants, true, kQuantization},
    {"sink_broadcasts", rules::sink_broadcasts, true, kBroadcast},
    {"raise_attention", rules::raise_attention},
    {"raise_rotary", rules::raise_rotary, true, kConcat},
    {"simplify", rules::simplify},
    {"sink_broadcasts", rules::sink_broadcasts, true, kBroadcast},
    {"sink_transposes", rules::sink_transposes},
    {"drop_unit_transposes", rules::drop_unit_transposes},
    {"simplify", rules::simplify},
    {"sink_dequantize", rules::sink_dequantize, true, kQuantization},
    // With the transposes gone, a clamp between two roundings can join the product before them.
    {"hoist_quantize", rules::hoist_quantize, true, kQuantization},
    {"fold_constants", rules::fold_constants},
    {"merge_duplicates", rules::merge_duplicates},
    {"raise_normalizations", rules::raise_normalizations},
    {"raise_activations", rules::raise_activations},
    {"fold_integer_scales", rules::fold_integer_scales, true, kQuantization},
    {"fold_batch_norm", rules::fold_batch_norm},
    {"fold_into_variables", rules::fold_into_variables},
    {"fuse_standardize", rules::fuse_standardize, true, kStandardize},
    {"fuse_epilogues", rules::fuse_epilogues, false},
    // An epilogue leaves reshapes around its product.
    {"sink_dequantize", rules::sink_dequantize, false, kQuantization},
    {"hoist_quantize", rules::hoist_quantize, false, kQuantization},
    {"fold_constants", rules::fold_constants, false, kQuantization},
    {"fuse_chains", rules::fuse_chains, false},
    {"raise_quantized", rules::raise_quantized, false, kQuantization},
    {"join_tables", rules::join_tables, false, kQuantization},
    {"expand_small_weights", rules::expand_small_weights, false, kQuantization},
    {"fold_constants", rules::fold_constants, false, kQuantization},
    {"repeat_standardize", rules::repeat_standardize, false, kStandardize, false},
};

bool contains(const std::vector<std::string>& names, const char* name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
unsigned features_of(const Graph& graph) {
  unsigned features = 0;
  for (const ValueInfo& value : graph.values) {
    if (value.type.dtype == DType::kF16 || value.type.dtype == DType::kBF16)
      features |= kNarrowFloats;
  }
  for (const Node& node : graph.nodes) {
    if (is_any_of<op::Quantize, op::Dequantize, op::Quantized>(node.op)) features |= kQuantization;
    if (is_any_of<op::Detach>(node.op)) features |= kDetach;
    if (is_any_of<op::Dropout, op::BatchNorm>(node.op)) features |= kLayer;
    if (is_any_of<op::Standardize>(node.op)) features |= kStandardize;
    if (is_any_of<op::Concat>(node.op)) features |= kConcat;
    if (is_any_of<op::Broadcast, op::Attention>(node.op)) features |= kBroadcast;
    if (const auto* loop = node.as<op::Loop>()) features |= features_of(*loop->body);
    if (const auto* choice = node.as<op::If>()) {
      features |= features_of(*choice->then_branch) | features_of(*choice->else_branch);
    }
  }
  return features;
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
  return optimize(Graph(graph), options);
}

Graph optimize(Graph&& graph, const PassOptions& options) {
  std::optional<Builder> builder;  // It has the graph, from one pass in place to the next.
  const auto take_back = [&] {
    if (builder) graph = builder->finish();
    builder.reset();
  };
  // Some passes for quantization tidy up after others, which may have removed the last of it.
  std::optional<unsigned> features = features_of(graph);
  const unsigned lasting = *features & kQuantization;
  for (const Pass& pass : kPipeline) {
    if (contains(options.disabled, pass.name)) continue;
    if (options.before_gradients && !pass.before_gradients) continue;
    if ((pass.needs & ~lasting) != 0) {
      if (!features) features = features_of(builder ? builder->graph() : graph);
      if ((pass.needs & ~*features) != 0) continue;
    }
    if (options.taps != nullptr || !pass.in_place) {
      take_back();
      graph = (options.taps == nullptr ? rewrite : rewrite_with_taps)(graph, pass.rule(), options);
      features.reset();
      continue;
    }
    if (!builder) builder.emplace(options.evaluator).adopt(std::exchange(graph, {}));
    if (edit(*builder, pass.rule(), options)) features.reset();
  }
  take_back();
  return graph;
}

Graph decompose_composites(const Graph& graph, TakesWhole takes_whole) {
  return decompose_composites(Graph(graph), takes_whole);
}

Graph decompose_composites(Graph&& graph, TakesWhole takes_whole) {
  const auto is_refused = [&](const Graph& owner, const Node& node) {
    return has_decomposition(node.op) && !takes_whole(owner, node);
  };
  const auto may_change = [&](const Node& node) {
    return is_any_of<op::If, op::Loop>(node.op) || is_refused(graph, node);
  };
  if (std::ranges::none_of(graph.nodes, may_change)) return std::move(graph);
  const auto rule = [&](Rewriter& rewriter, const Node& node, Operands operands) {
    return is_refused(rewriter.source(), node) ? decompose(node.op, operands)[0] : Value();
  };
  return rewrite(graph, rule, {});
}

}  // namespace twite
