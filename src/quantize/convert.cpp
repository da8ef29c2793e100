#include "quantize/convert.h"

#include <algorithm>

#include "quantize/weights.h"

namespace twite::quantize {
namespace {

Value on_grid(const Op& conversion, Value x, const Grid& grid) {
  Builder& builder = x.builder();
  const auto entry = [&](DType dtype, double value) {
    return make::constant(builder,
                          Tensor::from_floats(dtype, Dims::filled(x.rank(), 1), {&value, 1}));
  };
  return builder.add(conversion,
                     {x, entry(DType::kF32, grid.scale), entry(grid.dtype, grid.zero_point)});
}

// The activations of the top-level graph, as it is copied.
class Bytes {
 public:
  Bytes(const Graph& graph, const Activations& plan, std::span<const Grid> grids)
      : graph_(graph), plan_(plan), grids_(grids), bytes_(graph.values.size()) {}

  const Site* site_of(ValueId id) const {
    const size_t place = plan_.site_of[id];
    return place == Activations::kNoSite ? nullptr : &plan_.sites[place];
  }
  const Grid& grid_for(ValueId id) const { return grids_[site_of(id)->grid]; }

  // Whether its grid has a clamp that the model applies only later. It is then another tensor.
  bool is_clamped_early(ValueId id) const {
    const Site* site = site_of(id);
    if (site == nullptr || !site->is_rounded || site->clamp.is_identity()) return false;
    for (; id != site->value; id = graph_.producer(id)->inputs[0]) {
      if (graph_.producer(id)->as<op::Map>() != nullptr) return false;
    }
    return true;
  }

  // Rounds the floats of a site.
  void round(const Site& site, Value floats) {
    const Grid& grid = grids_[site.grid];
    const IntegerRange kept = range_of(grid, site.clamp);
    const IntegerRange all = range_of(grid, {});
    if (kept.low != all.low || kept.high != all.high) {
      floats = floats.builder().add(op::Map{site.clamp}, {floats});
    }
    bytes_[site.value] = on_grid(op::Quantize{}, floats, grid);
  }

  // What the bytes of a value that has a site stand for.
  Value dequantized(const Rewriter& rewriter, ValueId id) {
    const Site& site = *site_of(id);
    Builder& builder = rewriter.builder();
    // The conversions have no name, so that the node's own goes to the operator.
    const OriginPtr origin = builder.origin();
    builder.set_origin(nullptr);
    if (!bytes_[site.value]) round(site, rewriter.mapped(site.value));
    std::vector<const Node*> moves;
    for (ValueId from = id; !bytes_[from]; from = moves.back()->inputs[0]) {
      moves.push_back(graph_.producer(from));
    }
    for (; !moves.empty(); moves.pop_back()) {
      const Node& move = *moves.back();
      const Value before = bytes_[move.inputs[0]];
      bytes_[move.outputs[0]] = move.as<op::Map>() ? before : builder.add(move.op, {before});
    }
    if (site.is_rounded && !is_clamped_early(id)) Builder::name_result(bytes_[id], graph_[id].name);
    const Value floats = on_grid(op::Dequantize{}, bytes_[id], grids_[site.grid]);
    builder.set_origin(origin);
    return floats;
  }

 private:
  const Graph& graph_;
  const Activations& plan_;
  std::span<const Grid> grids_;
  std::vector<Value> bytes_;  // By value.
};

}  // namespace

Graph convert(const Graph& graph, const Layers& layers, const Activations* activations,
              const Statistics& statistics, const PassOptions& passes) {
  std::optional<Bytes> bytes;
  if (activations != nullptr) bytes.emplace(graph, *activations, statistics.grids);

  const auto rule = [&](Rewriter& rewriter, const Node& node, Operands given) {
    const bool in_region = &rewriter.source() != &graph;
    const ValueId result = node.outputs[0];
    const Site* site = bytes && !in_region ? bytes->site_of(result) : nullptr;
    const bool is_rounded = site != nullptr && site->is_rounded;
    if (is_rounded && site->value != result) return bytes->dequantized(rewriter, result);

    const std::optional<Layer> layer = layers.find(rewriter.source(), node, in_region);
    std::vector<Value> operands(given.begin(), given.end());
    Factor factor;
    if (bytes && !in_region && activations->reads_bytes[graph[result].producer]) {
      for (size_t i = 0; i < (layer ? 1 : operands.size()); ++i) {
        const ValueId id = node.inputs[i];
        if (layer || !graph[id].constant) operands[i] = bytes->dequantized(rewriter, id);
      }
      if (layer) factor.scale = bytes->grid_for(node.inputs[0]).scale;
      const std::vector<ValueId>& factors = activations->factors;
      if (const auto found = std::ranges::find(factors, node.inputs[0]); found != factors.end()) {
        factor.means = statistics.means[static_cast<size_t>(found - factors.begin())];
      }
    }
    const Value y = layer && layer->method != Method::kExcluded
                        ? quantized_layer(rewriter, node, operands, *layer,
                                          layers.options().reduce_range, factor)
                        : rewriter.builder().add(node.op, operands);
    if (!is_rounded) return y;
    rewriter.builder().set_origin(nullptr);
    bytes->round(*site, y);
    return bytes->dequantized(rewriter, result);
  };
  Graph result = rewrite(graph, rule, passes);
  for (ValueId id = 0; bytes && id < std::ssize(graph.values); ++id) {
    if (graph[id].name.empty() || !bytes->is_clamped_early(id)) continue;
    for (ValueInfo& value : result.values) {
      if (value.producer >= 0 && value.name == graph[id].name) value.name.clear();
    }
  }
  return result;
}

}  // namespace twite::quantize
