#include "graph/ops.h"

#include <algorithm>
#include <array>

#include "graph/quantized.h"
#include "graph/visit.h"

namespace twite {
namespace {

// In the order of Op's alternatives.
constexpr std::array kNames = {
    "sizes",
    "measure",
    "map",
    "binary",
    "select",
    "cast",
    "quantize",
    "dequantize",
    "chain",
    "reshape",
    "transpose",
    "broadcast",
    "slice",
    "pad",
    "concat",
    "gather",
    "scatter",
    "reduce",
    "arg_reduce",
    "cumulative",
    "top_k",
    "matmul",
    "conv",
    "conv_transpose",
    "conv_weight_gradient",
    "pool",
    "pool_gradient",
    "iota",
    "random",
    "non_zero",
    "non_max_suppression",
    "if",
    "loop",
    "softmax",
    "normalize",
    "attention",
    "rotary",
    "resize",
    "quantized",
    "detach",
    "dropout",
    "batch_norm",
    "moments",
    "standardize",
    "standardize_sums",
    "standardize_gradient",
};
static_assert(kNames.size() == std::variant_size_v<Op>);

int highest(const Shape& sizes) {
  int symbol = -1;
  for (const Size& size : sizes) symbol = std::max(symbol, size.highest_symbol());
  return symbol;
}

int highest(const Window& window) {
  return std::max(highest(window.pad_begin), highest(window.pad_end));
}

template <class T>
int highest_in(const T& op) {
  int symbol = -1;
  const auto note = [&](int other) { symbol = std::max(symbol, other); };
  if constexpr (requires { op.window; }) note(highest(op.window));
  if constexpr (requires { op.pool; }) note(highest(op.pool.window));
  if constexpr (requires { op.inner; }) {
    note(visit_op([](const auto& inner) { return highest_in(inner); }, op.inner));
  }
  if constexpr (requires { op.elements; }) note(highest(op.elements));
  if constexpr (requires { highest(op.shape); }) note(highest(op.shape));
  if constexpr (requires { op.start; }) note(highest(op.start));
  if constexpr (requires { op.begin; }) note(std::max(highest(op.begin), highest(op.end)));
  if constexpr (requires { op.k; }) note(op.k.highest_symbol());
  if constexpr (requires { op.count; }) note(op.count.highest_symbol());
  if constexpr (requires { op.causal; }) note(op.causal.value_or(0).highest_symbol());
  if constexpr (requires { op.trips; }) note(op.trips.value_or(0).highest_symbol());
  if constexpr (std::is_same_v<T, op::Resize>) {
    for (const op::Resize::Axis& axis : op.axes) note(axis.size.highest_symbol());
  }
  return symbol;
}

template <class AnyOp>
auto find_epilogue(AnyOp& op) -> decltype(&std::get<op::Conv>(op).epilogue) {
  if (auto* matmul = std::get_if<op::MatMul>(&op)) return &matmul->epilogue;
  if (auto* conv = std::get_if<op::Conv>(&op)) return &conv->epilogue;
  if (auto* transposed = std::get_if<op::ConvTranspose>(&op)) return &transposed->epilogue;
  return nullptr;
}

}  // namespace

const char* op_name(const Op& op) {
  if (const auto* map = std::get_if<op::Map>(&op)) return row_of(map->unary.fn).name;
  if (const auto* binary = std::get_if<op::Binary>(&op)) return row_of(binary->fn).name;
  if (const auto* quantized = std::get_if<op::Quantized>(&op)) return op_name(float_op(*quantized));
  return kNames[op.index()];
}

const Epilogue* epilogue_of(const Op& op) { return find_epilogue(op); }
Epilogue* epilogue_of(Op& op) { return find_epilogue(op); }

std::vector<std::shared_ptr<const Graph>*> regions_of(Op& op) {
  if (auto* choice = std::get_if<op::If>(&op)) return {&choice->then_branch, &choice->else_branch};
  if (auto* loop = std::get_if<op::Loop>(&op)) return {&loop->body};
  return {};
}

int highest_symbol(const Op& op) {
  return visit_op([](const auto& each) { return highest_in(each); }, op);
}

}  // namespace twite
