// Finds the activations that exporters write in pieces: SiLU, hard sigmoid, hard swish, and both
// forms of GELU. All but the hard sigmoid are x times a gate, which is a function of x.
#include <cmath>
#include <numbers>

#include "passes/patterns.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// scale * function(argument) + shift
struct Gate {
  Unary function;
  ValueId argument;
  double scale;
  double shift;
};

std::optional<Gate> gate_of(const Graph& graph, const Affine& affine) {
  const Node* node = graph.producer(affine.base);
  if (node == nullptr || node->as<op::Map>() == nullptr) return std::nullopt;
  return Gate{node->as<op::Map>()->unary, node->inputs[0], affine.scale, affine.shift};
}

bool is_cubic(const Cubic& given, const Cubic& wanted) {
  return std::equal(given.begin(), given.end(), wanted.begin(), is_near);
}

// The gate as a hard sigmoid of x, where its argument is slope * x + offset.
std::optional<Unary> hard_sigmoid(const Gate& gate, double slope, double offset) {
  const auto& [fn, alpha, beta] = gate.function;
  const auto with = [](double a, double b) {
    const Unary hard{UnaryFn::kHardSigmoid, static_cast<float>(a), static_cast<float>(b)};
    const bool finite = std::isfinite(hard.alpha) && std::isfinite(hard.beta);
    return finite ? std::optional(hard) : std::nullopt;
  };
  if (gate.shift != 0) return std::nullopt;
  if (fn == UnaryFn::kHardSigmoid && is_near(gate.scale, 1)) {
    return with(alpha * slope, alpha * offset + beta);
  }
  if (fn == UnaryFn::kClamp && alpha == 0 && beta > 0 && is_near(gate.scale * beta, 1)) {
    return with(slope / beta, offset / beta);
  }
  return std::nullopt;
}

// The activation that x * gate is.
std::optional<Unary> gated(const Graph& graph, ValueId x, const Gate& gate) {
  const std::optional<Cubic> argument = cubic_of(graph, gate.argument, x);
  if (!argument) return std::nullopt;
  const UnaryFn fn = gate.function.fn;
  if (fn == UnaryFn::kSigmoid && is_near(gate.scale, 1) && gate.shift == 0 &&
      is_cubic(*argument, {0, 1})) {
    return Unary{UnaryFn::kSilu};
  }
  if (is_near(gate.scale, 0.5) && is_near(gate.shift, 0.5)) {
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    if (fn == UnaryFn::kErf && is_cubic(*argument, {0, 1 / std::numbers::sqrt2})) {
      return Unary{UnaryFn::kGelu};
    }
    if (fn == UnaryFn::kTanh && is_cubic(*argument, {0, kSlope, 0, 0.044715 * kSlope})) {
      return Unary{UnaryFn::kGeluTanh};
    }
  }
  const auto [offset, slope, square, cube] = *argument;
  std::optional<Unary> hard = hard_sigmoid(gate, slope, offset);
  if (!hard || square != 0 || cube != 0) return std::nullopt;
  hard->fn = UnaryFn::kHardSwish;
  return hard;
}

Value raise_product(const Rewriter& rewriter, const Node& product, double scale) {
  const Graph& graph = rewriter.source();
  for (const size_t side : {0, 1}) {
    std::optional<Gate> gate = gate_of(graph, affine_of(graph, product.inputs[1 - side]));
    if (!gate) continue;
    // The other factor is x itself, or a multiple of it.
    ValueId x = product.inputs[side];
    double factor = 1;
    for (int tries = 0; tries < 2; ++tries) {
      const Gate scaled{gate->function, gate->argument, gate->scale * scale * factor,
                        gate->shift * scale * factor};
      if (const auto activation = gated(graph, x, scaled)) {
        return rewriter.builder().add(op::Map{*activation}, {rewriter.mapped(x)});
      }
      const Node* multiple = made_by(graph, x, BinaryFn::kMul);
      if (multiple == nullptr) break;
      const size_t constant = scalar_of(graph, multiple->inputs[0]) ? 0 : 1;
      factor *= scalar_of(graph, multiple->inputs[constant]).value_or(0);
      x = multiple->inputs[1 - constant];
    }
  }
  return {};
}

Value raise_activation(Rewriter& rewriter, const Node& node, Operands operands) {
  if (node.as<op::Binary>() == nullptr || operands[0].dtype() != DType::kF32) return {};
  const Graph& graph = rewriter.source();
  const Affine whole = affine_of(graph, node.outputs[0]);
  if (whole.shift != 0) return {};
  if (const Node* product = made_by(graph, whole.base, BinaryFn::kMul)) {
    return raise_product(rewriter, *product, whole.scale);
  }
  const std::optional<Gate> gate = gate_of(graph, whole);
  if (!gate) return {};
  const Affine argument = affine_of(graph, gate->argument);
  const std::optional<Unary> hard = hard_sigmoid(*gate, argument.scale, argument.shift);
  return hard ? rewriter.builder().add(op::Map{*hard}, {rewriter.mapped(argument.base)}) : Value();
}

}  // namespace

Rule raise_activations() { return raise_activation; }

}  // namespace twite::rules
