#include "graph/float_sizes.h"

#include <algorithm>
#include <cmath>

#include "graph/knowledge.h"
#include "graph/make.h"

namespace twite {
namespace {

constexpr int64_t kMostExact = int64_t{1} << 24;  // In float32.
constexpr int64_t kMostDenominator = 1 << 10;
// No exporter's formula is longer, and the bound keeps an import linear in the graph's size.
constexpr int kMostFloatNodes = 24;

struct Fraction {
  Value numerators;  // Absent where it is unknown.
  int64_t denominator = 1;
};

Value from_elements(Value like, std::vector<Size> elements) {
  const Dims shape = constant_dims(like.shape()).value_or(Dims());
  return like.builder().add(op::Sizes{DType::kI64, shape, std::move(elements)}, {});
}

Value times(Value x, int64_t factor) { return x * make::size(x.builder(), factor); }

// For constants, or with `inverted` for their reciprocals, which are exact only for powers of two.
Fraction constant_fraction(Value x, const Tensor& tensor, bool inverted) {
  const std::vector<double> elements = tensor.to_floats();
  for (int64_t denominator = 1; denominator <= kMostDenominator; denominator *= 2) {
    std::vector<Size> numerators;
    for (const double element : elements) {
      const double scaled = static_cast<double>(denominator) * (inverted ? 1 / element : element);
      if (scaled != std::floor(scaled) || std::abs(scaled) > kMostExact) break;
      numerators.emplace_back(static_cast<int64_t>(scaled));
    }
    if (numerators.size() == elements.size()) return {from_elements(x, numerators), denominator};
  }
  return {};
}

Fraction rounded(const Fraction& x, Size (*divide)(const Size&, const Size&)) {
  std::vector<Size> elements = x.numerators.builder().tracked(x.numerators).value();
  for (Size& element : elements) element = divide(element, x.denominator);
  return {from_elements(x.numerators, std::move(elements))};
}

// Whether the floats hold it exactly. Where only the inputs' sizes can tell, that is assumed.
bool is_exact(const Fraction& x) {
  Builder& builder = x.numerators.builder();
  const auto elements = builder.tracked(x.numerators);
  if (!elements || x.denominator > kMostDenominator) return false;
  for (const Size& element : *elements) {
    for (const Size& signed_element : {element, -element}) {
      if (builder.depends_on_data(element) || prove_at_most(signed_element, kMostExact) == false) {
        return false;
      }
      builder.require_at_most(signed_element, kMostExact, "a size is too large for a float");
    }
  }
  return true;
}

// The elements of a small value that follows from constants, and that no training will change. It
// is of just those that an integer copy is tracked.
std::optional<Tensor> settled_elements(Value x) {
  Builder& builder = x.builder();
  std::optional<Tensor> tensor = is_small(x.type()) ? builder.try_evaluate(x) : std::nullopt;
  if (tensor && !builder.tracked(builder.add(op::Cast{DType::kI64}, {x}))) return std::nullopt;
  return tensor;
}

// NOLINTBEGIN(misc-no-recursion): no deeper than kMostFloatNodes.
class FractionReader {
 public:
  Fraction read(Value x) {
    Builder& builder = x.builder();
    if (!is_small(x.type()) || dtype_bits(x.dtype()) < 32 || --nodes_left_ < 0) return {};
    if (const auto tensor = settled_elements(x)) return constant_fraction(x, *tensor, false);
    const Node* producer = builder.graph().producer(x.id());
    if (producer == nullptr) return {};
    const Fraction result = read_node(Node(*producer), builder);  // A copy: the graph grows.
    return result.numerators && is_exact(result) ? result : Fraction();
  }

 private:
  Fraction read_node(const Node& node, Builder& builder) {
    const auto* binary = node.as<op::Binary>();
    std::vector<Fraction> parts;
    int64_t common = 1;
    for (const ValueId id : node.inputs) {
      const Value x = builder.value(id);
      if (binary != nullptr && binary->fn == BinaryFn::kDiv && !parts.empty()) {
        const auto divisor = settled_elements(x);
        parts.push_back(divisor ? constant_fraction(x, *divisor, true) : Fraction());
      } else if (is_float(x.dtype())) {
        parts.push_back(read(x));
      } else if (builder.tracked(x)) {
        parts.push_back({make::cast(x, DType::kI64)});
      } else {
        return {};
      }
      if (!parts.back().numerators || !builder.tracked(parts.back().numerators)) return {};
      common = std::max(common, parts.back().denominator);
    }

    if (node.as<op::Cast>() != nullptr || node.as<op::Detach>() != nullptr) return parts[0];
    if (const auto* map = node.as<op::Map>()) {
      if (map->unary.fn == UnaryFn::kFloor) return rounded(parts[0], floor_div);
      return map->unary.fn == UnaryFn::kCeil ? rounded(parts[0], ceil_div) : Fraction();
    }
    if (binary != nullptr && (binary->fn == BinaryFn::kMul || binary->fn == BinaryFn::kDiv)) {
      return {parts[0].numerators * parts[1].numerators,
              parts[0].denominator * parts[1].denominator};
    }
    const bool adds = binary && (binary->fn == BinaryFn::kAdd || binary->fn == BinaryFn::kSub);
    const bool moves = node.as<op::Reshape>() || node.as<op::Slice>() || node.as<op::Concat>();
    std::vector<Value> operands;
    for (const Fraction& part : parts) {
      const bool as_it_is = node.as<op::Gather>() != nullptr;
      operands.push_back(as_it_is ? part.numerators
                                  : times(part.numerators, common / part.denominator));
    }
    if (!adds && !moves && node.as<op::Gather>() == nullptr) return {};
    return {builder.add(node.op, operands), common};
  }

  int nodes_left_ = kMostFloatNodes;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Value sizes_from_floats(Value x, bool whole) {
  Builder& builder = x.builder();
  if (!is_small(x.type()) || builder.depends_on_data(x)) return {};
  const Fraction fraction = FractionReader().read(x);
  if (!fraction.numerators || fraction.denominator == 1) return fraction.numerators;
  const std::vector<Size> elements = builder.tracked(fraction.numerators).value();
  const auto rounds_down = [](const Size& size) { return prove_at_most(0, size) == true; };
  if (whole || !std::all_of(elements.begin(), elements.end(), rounds_down)) return {};
  return rounded(fraction, floor_div).numerators;
}

}  // namespace twite
