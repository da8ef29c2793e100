#include "passes/patterns.h"

#include <cmath>

#include "passes/rewriter.h"

namespace twite {
namespace {

// No pattern is deeper, and the bound keeps a pass linear in the graph's size.
constexpr int kMostDepth = 6;

std::optional<Cubic> combine(BinaryFn fn, const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    if (fn == BinaryFn::kAdd || fn == BinaryFn::kSub) {
      result[i] = fn == BinaryFn::kAdd ? a[i] + b[i] : a[i] - b[i];
    } else if (fn == BinaryFn::kDiv && b == Cubic{b[0]}) {
      result[i] = a[i] / b[0];
    } else if (fn != BinaryFn::kMul) {
      return std::nullopt;
    }
    for (size_t j = 0; fn == BinaryFn::kMul && j < b.size(); ++j) {
      if (i + j < result.size()) {
        result[i + j] += a[i] * b[j];
      } else if (a[i] * b[j] != 0) {
        return std::nullopt;
      }
    }
  }
  return result;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than kMostDepth.
std::optional<Cubic> cubic_within(const Graph& graph, ValueId id, ValueId x, int depth) {
  if (id == x) return Cubic{0, 1};
  if (const auto scalar = scalar_of(graph, id)) return Cubic{*scalar};
  const Node* node = graph.producer(id);
  const auto* binary = node != nullptr ? node->as<op::Binary>() : nullptr;
  if (binary == nullptr || depth == 0) return std::nullopt;
  const auto a = cubic_within(graph, node->inputs[0], x, depth - 1);
  const auto b = a ? cubic_within(graph, node->inputs[1], x, depth - 1) : std::nullopt;
  return a && b ? combine(binary->fn, *a, *b) : std::nullopt;
}

}  // namespace

const Node* made_by(const Graph& graph, ValueId id, UnaryFn fn) {
  const Node* node = graph.producer(id);
  const auto* map = node != nullptr ? node->as<op::Map>() : nullptr;
  return map != nullptr && map->unary.fn == fn ? node : nullptr;
}

const Node* made_by(const Graph& graph, ValueId id, BinaryFn fn) {
  const Node* node = graph.producer(id);
  const auto* binary = node != nullptr ? node->as<op::Binary>() : nullptr;
  return binary != nullptr && binary->fn == fn ? node : nullptr;
}

Affine affine_of(const Graph& graph, ValueId id) {
  Affine affine{id};
  for (int depth = 0; depth < kMostDepth; ++depth) {
    const Node* node = graph.producer(affine.base);
    if (node == nullptr || node->as<op::Binary>() == nullptr) break;
    const ValueId inner = node->inputs[scalar_of(graph, node->inputs[0]) ? 1 : 0];
    const std::optional<Cubic> step = cubic_within(graph, affine.base, inner, 1);
    if (!step || (*step)[2] != 0) break;
    affine = {inner, affine.scale * (*step)[1], affine.scale * (*step)[0] + affine.shift};
  }
  return affine;
}

std::optional<Cubic> cubic_of(const Graph& graph, ValueId id, ValueId x) {
  return cubic_within(graph, id, x, kMostDepth);
}

bool is_near(double a, double b) {
  return std::isfinite(b) && std::abs(a - b) <= 1e-6 * std::abs(b);
}

}  // namespace twite
