#include "quantize/layers.h"

#include <algorithm>

#include "base/error.h"
#include "base/name_lists.h"
#include "base/wildcards.h"
#include "passes/rewriter.h"

namespace twite::quantize {
namespace {

// A smaller table saves less than the nodes that read it take, and is seldom one of embeddings.
constexpr int64_t kLeastTable = 1024;
// In a narrower one, the scale of each row takes back much of what is saved.
constexpr int64_t kLeastTableWidth = 8;
// A table with fewer rows is one of positions, say. It is little of the model, and every token
// feels its errors, so it keeps 8 bits.
constexpr int64_t kLeastVocabulary = 8192;
constexpr int64_t kMostColours = 4;

// The constant of floats that `node` multiplies by or looks up in, or kNoValue.
ValueId weights_of(const Graph& graph, const Node& node) {
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr && epilogue_of(node.op) == nullptr) return kNoValue;
  const ValueId id = node.inputs[gather != nullptr ? 0 : 1];
  const ConstantPtr& weights = graph[id].constant;
  if (!weights || !is_float(weights->dtype()) || weights->count() == 0) return kNoValue;
  const Dims& shape = weights->shape();
  if (gather != nullptr) {
    const bool is_table = gather->axis == 0 && !gather->elementwise && shape.size() == 2 &&
                          shape[1] >= kLeastTableWidth && weights->count() >= kLeastTable;
    return is_table ? id : kNoValue;
  }
  const bool is_stack = node.as<op::MatMul>() != nullptr && shape.size() != 2;
  return weights->dtype() == DType::kF32 && !is_stack ? id : kNoValue;
}

// A matmul has a row for each output.
std::pair<int64_t, int64_t> rows_and_width(const Node& node, const Constant& weights) {
  const auto* matmul = node.as<op::MatMul>();
  const int rows = matmul != nullptr && !matmul->transpose_b ? 1 : 0;
  return {weights.shape()[rows], weights.shape()[1 - rows]};
}

void refuse_if_quantized(const Graph& graph, const Node& node) {
  if (epilogue_of(node.op) == nullptr) return;
  const Node* source = graph.producer(node.inputs[1]);
  while (source != nullptr && is_any_of<op::Reshape, op::Transpose, op::Cast>(source->op)) {
    source = graph.producer(source->inputs[0]);
  }
  if (source == nullptr || source->as<op::Dequantize>() == nullptr) return;
  fail(Code::kInvalidArgument, "it has ", graph.type(source->inputs[0]).dtype,
       " weights, so the model is quantized already; start from the float model");
}

}  // namespace

Layers::Layers(const Graph& graph, const Description& description, Options options,
               const PassOptions& passes)
    : options_(std::move(options)) {
  for (const NamedWeight& weight : description.weights) {
    if (weight.role == NamedWeight::Role::kParameter) parameters_.insert(weight.name);
  }
  std::set<std::string> names;
  // Two walks, since a table and a matmul of one shape bear on each other.
  const auto survey = [&](Rewriter& rewriter, const Node& node, Operands /*operands*/) {
    const Graph& source = rewriter.source();
    refuse_if_quantized(source, node);
    if (node.origin) names.insert(node.origin->name);
    const ValueId id = weights_of(source, node);
    if (id != kNoValue && is_any_of<op::MatMul, op::Gather>(node.op)) {
      (node.as<op::Gather>() ? tables_ : matrices_)
          .insert(rows_and_width(node, *source[id].constant));
    }
    return Value();
  };
  const auto collect = [&](Rewriter& rewriter, const Node& node, Operands /*operands*/) {
    if (auto layer = find(rewriter.source(), node, &rewriter.source() != &graph)) {
      names.insert(layer->weights_name);
      all_.push_back(std::move(*layer));
    }
    return Value();
  };
  rewrite(graph, survey, passes);
  rewrite(graph, collect, passes);

  if (all_.empty()) {
    fail(Code::kInvalidArgument,
         "there is nothing to quantize: the model has no convolution or matmul with constant "
         "float32 or 16-bit weights, and no table of embeddings");
  }
  check_patterns(names);
  if (std::ranges::count(all_, Method::kExcluded, &Layer::method) == std::ssize(all_)) {
    fail(Code::kInvalidArgument, "there is nothing to quantize: every layer is excluded");
  }
}

void Layers::check_patterns(const std::set<std::string>& names) const {
  for (const std::string& pattern : options_.excluded) {
    const auto is_meant = [&](const std::string& name) {
      return !name.empty() && matches_wildcards(pattern, name);
    };
    if (std::ranges::any_of(names, is_meant)) continue;
    std::vector<std::string> listed;
    for (const Layer& layer : all_) listed.push_back(printable(layer.name));
    fail(Code::kInvalidArgument, "the pattern ", quote(pattern),
         " excludes nothing\n  the model's layers are: ", join_some(listed, ", "));
  }
}

bool Layers::excludes(const std::string& name) const {
  return !name.empty() && std::ranges::any_of(options_.excluded, [&](const std::string& pattern) {
    return matches_wildcards(pattern, name);
  });
}

bool Layers::excludes(const Node& node) const { return node.origin && excludes(node.origin->name); }

std::optional<Layer> Layers::find(const Graph& graph, const Node& node, bool in_region) const {
  const ValueId id = weights_of(graph, node);
  if (id == kNoValue) return std::nullopt;
  const ValueInfo& weights = graph[id];
  const bool is_table = node.as<op::Gather>() != nullptr;
  // Other tables hold such things as anchors, masks and the angles of a rotary embedding.
  if (is_table && !parameters_.contains(weights.name)) return std::nullopt;

  Layer layer{node.origin && !node.origin->name.empty() ? node.origin->name : weights.name,
              op_name(node.op), weights.constant, weights.name};
  if (excludes(node) || excludes(weights.name)) {
    layer.dtype = weights.type.dtype;
  } else if (is_table) {
    choose_for_table(layer);
  } else {
    choose_for_product(layer, node, in_region);
  }
  return layer;
}

void Layers::choose_for_table(Layer& layer) const {
  const Dims& shape = layer.weights->shape();
  const bool is_vocabulary =
      shape[0] >= kLeastVocabulary || matrices_.contains({shape[0], shape[1]});
  const bool narrow =
      options_.mode == Mode::kInt4 && is_vocabulary && shape[1] % options_.block() == 0;
  layer.method = Method::kWeights;
  layer.dtype = narrow ? DType::kU4 : DType::kI8;
  layer.block = narrow ? options_.block() : 0;
}

void Layers::choose_for_product(Layer& layer, const Node& node, bool in_region) const {
  const auto* conv = node.as<op::Conv>();
  const bool is_matmul = node.as<op::MatMul>() != nullptr;
  layer.method = Method::kWeights;
  layer.dtype = DType::kI8;
  layer.scores_tokens = is_matmul && tables_.contains(rows_and_width(node, *layer.weights));
  if (options_.only_weights()) {
    // A filter has too few weights to spare, and 4-bit convolutions have no kernels anywhere.
    if (!is_matmul) return;
    layer.block = options_.block();
    if (options_.mode == Mode::kInt4) layer.dtype = DType::kU4;
  } else if (options_.mode == Mode::kStatic && !in_region) {
    layer.method = Method::kStatic;  // Calibration does not see into a branch or a loop.
    // Bright pixels times a smooth filter overflow the 16-bit sums that ONNX Runtime takes of
    // signed weights on x86 without VNNI. With unsigned ones it takes wider sums.
    if (conv != nullptr && conv->groups == 1 && layer.weights->shape()[1] <= kMostColours) {
      layer.dtype = DType::kU8;
    }
  } else if (is_matmul) {
    layer.method = Method::kDynamic;
  } else if (conv != nullptr && conv->groups == 1) {
    layer.method = Method::kDynamic;
    layer.dtype = DType::kU8;  // ONNX Runtime's ConvInteger has long taken nothing else.
  }
}

}  // namespace twite::quantize
