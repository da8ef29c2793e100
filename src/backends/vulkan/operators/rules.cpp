// Which nodes this folder takes, and why it leaves the others.
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/operators/records.h"
#include "graph/decompose.h"

namespace twite::vulkan {
namespace {

struct Row {
  size_t op;  // An index into Op.
  const char* name;
  void (*record)(Recorder&);
  std::unique_ptr<Packed> (*pack)(Packer&) = nullptr;
};

template <class T, class... All>
constexpr size_t index_among(const std::variant<All...>* /*variant*/) {
  size_t index = 0;
  (void)((std::is_same_v<T, All> || (++index, false)) || ...);
  return index;
}
template <class T>
constexpr size_t kOp = index_among<T>(static_cast<const Op*>(nullptr));

constexpr Row kRows[] = {
    {kOp<op::Sizes>, "table", record_sizes},
    {kOp<op::Iota>, "table", record_iota},
    {kOp<op::Map>, "elementwise", record_function},
    {kOp<op::Binary>, "elementwise", record_function},
    {kOp<op::Chain>, "elementwise", record_function},
    {kOp<op::Select>, "select", record_select},
    {kOp<op::Cast>, "convert", record_cast},
    {kOp<op::Quantize>, "convert", record_quantization, pack_scales},
    {kOp<op::Dequantize>, "convert", record_quantization, pack_scales},
    {kOp<op::Rotary>, "rotary", record_rotary},
    {kOp<op::Transpose>, "copy", record_transpose},
    {kOp<op::Broadcast>, "copy", record_broadcast},
    {kOp<op::Slice>, "copy", record_slice},
    {kOp<op::Concat>, "copy", record_concat},
    {kOp<op::Pad>, "pad", record_pad},
    {kOp<op::Gather>, "gather", record_gather, pack_table},
    {kOp<op::Scatter>, "scatter", record_scatter},
    {kOp<op::Reduce>, "reduce", record_reduce},
    {kOp<op::ArgReduce>, "search", record_arg_reduce},
    {kOp<op::Cumulative>, "scan", record_cumulative},
    {kOp<op::Softmax>, "softmax", record_softmax},
    {kOp<op::Normalize>, "normalize", record_normalize},
    {kOp<op::Pool>, "pool", record_pool},
    {kOp<op::Resize>, "resize", record_resize},
    {kOp<op::TopK>, "merge sort", record_top_k},
    {kOp<op::NonZero>, "compact", record_non_zero},
    {kOp<op::NonMaxSuppression>, "suppress", record_suppression},
};

// The elements along the axes from `first` to before `last`, or -1 if that is not known yet.
int64_t known_count(const Type& type, int64_t first, int64_t last) {
  Dims sizes;
  for (int64_t axis = first; axis < last; ++axis) {
    const std::optional<int64_t> size = type.shape[axis].constant();
    if (!size) return -1;
    sizes.push_back(*size);
  }
  return element_count(sizes);
}

// One workgroup takes a whole line. The pieces spread a long one over the device.
bool is_better_in_pieces(const Node& node, const Type& x) {
  if (const auto* op = node.as<op::Softmax>()) {
    return known_count(x, op->axis, op->axis + 1) > kMaxTurns;
  }
  const auto* op = node.as<op::Normalize>();
  if (op == nullptr) return false;
  if (op->axes.empty() || op->axes.back() - op->axes[0] >= op->axes.size()) return true;
  const int64_t length = known_count(x, op->axes[0], op->axes.back() + 1);
  return length < 0 || length > kMaxTurns;
}

// What follows "vulkan " in the reason, or null.
const char* objection(const Graph& graph, const Node& node) {
  // Beyond this, the CPU is faster than a lone invocation by more than the copies cost.
  constexpr int64_t kMaxInOrder = 4 * kMaxTurns;
  constexpr const char* kInOrder = "would take these elements one after another";
  const Type& x = graph.type(node.inputs[0]);
  const bool is_long_integer = !is_float(x.dtype) && dtype_bits(x.dtype) >= 32;
  if (node.as<op::Quantize>() != nullptr || node.as<op::Dequantize>() != nullptr) {
    const DType dtype = graph.type(node.inputs[2]).dtype;
    const bool fits = dtype_bits(dtype) < 32 || (dtype == DType::kI32 && x.dtype == dtype);
    if (!fits) return "quantizes to at most 16 bits";
  } else if (const auto* pool = node.as<op::Pool>()) {
    const bool compares =
        pool->kind == op::Pool::Kind::kMax || pool->kind == op::Pool::Kind::kArgMax;
    if (is_long_integer || (!is_float(x.dtype) && !compares)) return "has no such pool of integers";
  } else if (const auto* resize = node.as<op::Resize>()) {
    const bool blends = !is_float(x.dtype) && resize->filter != op::Resize::Filter::kNearest;
    if (blends && (is_long_integer || resize->axes.size() > 2))
      return "has no such blend of integers";
  } else if (const auto* scan = node.as<op::Cumulative>()) {
    if (known_count(x, scan->axis, scan->axis + 1) > kMaxInOrder) return kInOrder;
  } else if (const auto* scatter = node.as<op::Scatter>()) {
    const Type& indices = graph.type(node.inputs[1]);
    const int64_t picks = scatter->elementwise
                              ? known_count(indices, scatter->axis, scatter->axis + 1)
                              : known_count(indices, 0, indices.rank());
    if (picks > kMaxInOrder) return kInOrder;
  } else if (node.as<op::NonMaxSuppression>() != nullptr) {
    if (known_count(x, 1, 2) > kMaxBoxes) return "cannot compare so many boxes";
  }
  return nullptr;
}

}  // namespace

Rule operator_rule(const Graph& graph, const Node& node, const Traits& /*traits*/) {
  for (const Row& row : kRows) {
    if (row.op != node.op.index()) continue;
    if (!node.inputs.empty()) {
      if (is_better_in_pieces(node, graph.type(node.inputs[0]))) break;
      if (const char* words = objection(graph, node)) return Rule::refuse(str("vulkan ", words));
    }
    return {row.name, row.record, row.pack};
  }
  return has_decomposition(node.op) ? Rule::in_pieces() : Rule{};
}

}  // namespace twite::vulkan
