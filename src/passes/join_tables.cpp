// Joins elementwise layers that all follow from one tensor of bytes, such as a quantized sigmoid
// and the product that makes it a SiLU. The rounding between them becomes links of the chain, so
// the integers are the same, and a backend looks them up in one table.
#include "passes/dequantized.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// A chain of one tensor and of scalars. Until it is added, its links' registers start at
// kFirstLink.
class TableChain {
 public:
  explicit TableChain(const Rewriter& rewriter) : rewriter_(rewriter) {}

  // Absent if there is nothing to join.
  Value join(const Made<op::Quantized>& layer) {
    if (!read(layer, true) || !has_joined_ || operands_.size() > op::Chain::kMaxOperands ||
        links_.size() > op::Chain::kMaxLinks) {
      return {};
    }
    const int unused = kFirstLink - static_cast<int>(operands_.size());
    for (op::Chain::Link& link : links_) {
      for (int* place : {&link.a, &link.b}) *place -= *place >= kFirstLink ? unused : 0;
    }
    op::Quantized joined{
        op::Chain{links_}, {op::Dequantize{}}, layer.op.activation, op::Quantize{}};
    joined.operands.resize(operands_.size());
    operands_.insert(operands_.end(), {source_->scale, source_->zero_point});
    operands_.insert(operands_.end(), layer.operands.end() - 2, layer.operands.end());
    return rewriter_.builder().add(joined, operands_);
  }

 private:
  static constexpr int kFirstLink = 1 << 10;

  int link(std::variant<Unary, BinaryFn> fn, int a, int b = 0) {
    links_.push_back({fn, a, b});
    return kFirstLink + static_cast<int>(links_.size()) - 1;
  }

  int scalar(Value value) {
    operands_.push_back(value);
    return static_cast<int>(operands_.size()) - 1;
  }

  // The register of the layer's float result, before its activation.
  // NOLINTNEXTLINE(misc-no-recursion): only the outermost layer looks into others.
  std::optional<int> read(const Made<op::Quantized>& layer, bool is_outermost) {
    if (!is_elementwise(layer.op)) return std::nullopt;
    std::vector<int> registers;
    size_t next = layer.op.operands.size();
    for (const std::optional<op::Dequantize>& conversion : layer.op.operands) {
      const Value operand = layer.operands[registers.size()];
      if (!conversion) {
        registers.push_back(scalar(operand));
        continue;
      }
      const Dequantized coded{{}, operand, layer.operands[next], layer.operands[next + 1]};
      next += 2;
      const auto inner = is_outermost ? inner_table(coded) : std::nullopt;
      const std::optional<int> place = inner ? read_rounded(*inner, coded) : read_source(coded);
      if (!place) return std::nullopt;
      registers.push_back(*place);
    }
    if (const auto* map = std::get_if<op::Map>(&layer.op.inner)) {
      return link(map->unary, registers[0]);
    }
    if (const auto* binary = std::get_if<op::Binary>(&layer.op.inner)) {
      return link(binary->fn, registers[0], registers[1]);
    }
    for (const op::Chain::Link& each : std::get<op::Chain>(layer.op.inner).links) {
      const bool is_binary = std::holds_alternative<BinaryFn>(each.fn);
      registers.push_back(link(each.fn, registers[each.a], is_binary ? registers[each.b] : 0));
    }
    return registers.back();
  }

  std::optional<int> read_source(const Dequantized& coded) {
    if (!source_) source_ = coded;
    operands_[0] = source_->integers;
    const bool is_source = coded.integers == source_->integers && coded.grid() == source_->grid();
    return is_source ? std::optional(0) : std::nullopt;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as above.
  std::optional<int> read_rounded(const Made<op::Quantized>& inner, const Dequantized& coded) {
    const std::optional<int> real = read(inner, false);
    const std::optional<Grid> grid = coded.grid();
    if (!real || !grid) return std::nullopt;
    const IntegerRange range = range_of(*grid, inner.op.activation);
    const Unary saturate{UnaryFn::kClamp, static_cast<float>(range.low - grid->zero_point),
                         static_cast<float>(range.high - grid->zero_point)};
    const int step = scalar(coded.scale);
    const int steps = link(Unary{UnaryFn::kRound}, link(BinaryFn::kDiv, *real, step));
    has_joined_ = true;
    return link(BinaryFn::kMul, link(saturate, steps), step);
  }

  // The function of one tensor that makes `coded`, if nothing else reads it.
  std::optional<Made<op::Quantized>> inner_table(const Dequantized& coded) const {
    auto inner = made_by<op::Quantized>(coded.integers);
    if (!inner || !is_elementwise(inner->op) || rewriter_.uses(coded.integers) != 1 ||
        std::ranges::count_if(inner->op.operands, [](auto each) { return each.has_value(); }) !=
            1 ||
        grid_of(inner->operands[inner->operands.size() - 2], inner->operands.back()) !=
            coded.grid()) {
      return std::nullopt;
    }
    return inner;
  }

  static bool is_elementwise(const op::Quantized& layer) {
    return is_any_of<op::Map, op::Binary, op::Chain>(float_op(layer));
  }

  const Rewriter& rewriter_;
  std::optional<Dequantized> source_;
  std::vector<Value> operands_{Value()};  // The source's integers, and then the scalars.
  std::vector<op::Chain::Link> links_;
  bool has_joined_ = false;
};

}  // namespace

Rule join_tables() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) {
    const auto* layer = node.as<op::Quantized>();
    if (layer == nullptr) return Value();
    return TableChain(rewriter).join({*layer, {operands.begin(), operands.end()}, node.origin});
  };
}

}  // namespace twite::rules
