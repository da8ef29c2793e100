#include "backends/vulkan/lowered_part.h"

#include <cstring>

#include "backends/vulkan/elements.h"
#include "base/checked.h"

namespace twite::vulkan {
namespace {

constexpr int64_t kPieceElements = 1 << 18;

bool constant_fits(const Constant& constant) {
  if (dtype_bits(constant.dtype()) < 64) return true;
  std::array<int64_t, 512> piece{};
  for (int64_t first = 0; first < constant.count(); first += std::ssize(piece)) {
    const int64_t count = std::min<int64_t>(piece.size(), constant.count() - first);
    constant.read(first, count, piece.data());
    if (!fit_device(constant.dtype(), piece.data(), count)) return false;
  }
  return true;
}

class NodePacker final : public Packer {
 public:
  NodePacker(LoweredPart& part, const Graph& owner, const Node& subject, Uploader& uploader,
             const Patience& patience)
      : Packer(owner, subject, part.tenancy->traits),
        taken(subject.inputs.size()),
        part_(part),
        uploader_(uploader),
        patience_(patience) {}

  Slot reals(const Form& form, Fill<float> fill) override {
    return store(form, kOwn, DType::kF32, [&](int64_t first, int64_t count, void* piece) {
      fill(first, {static_cast<float*>(piece), static_cast<size_t>(count)});
    });
  }

  Slot words(const Form& form, Fill<uint32_t> fill) override {
    return store(form, kOwn, DType::kU32, [&](int64_t first, int64_t count, void* piece) {
      fill(first, {static_cast<uint32_t*>(piece), static_cast<size_t>(count)});
    });
  }

  Slot raw(size_t operand) override {
    const Constant& source = constant(operand);
    const int64_t bits = dtype_bits(source.dtype());
    const Form form{{operand}, {}, ceil_div(checked_mul(source.count(), bits), 32), 2};
    return store(form, kRaw, DType::kU32, [&](int64_t first, int64_t count, void* piece) {
      const int64_t begin = first * 32 / bits;
      source.read(begin, std::min(count * 32 / bits, source.count() - begin), piece);
    });
  }

  Slot plain(size_t operand) {
    const Constant& source = constant(operand);
    return store(
        {{operand}, {}, source.count(), 2}, kPlain, source.dtype(),
        [&](int64_t first, int64_t count, void* piece) { source.read(first, count, piece); });
  }

  void take(size_t operand) override { taken[operand] = 1; }

  std::vector<uint8_t> taken;  // By operand.

 private:
  enum Maker : uint8_t { kPlain, kRaw, kOwn };

  const Constant& constant(size_t operand) const { return *graph[node.inputs[operand]].constant; }

  // `fill` gives elements of `dtype`.
  Slot store(const Form& form, Maker maker, DType dtype,
             FunctionRef<void(int64_t first, int64_t count, void* piece)> fill) {
    std::vector<int64_t> key = form.key;
    key.insert(key.end(), {std::ssize(form.key), maker, static_cast<int64_t>(dtype), form.count});
    for (const size_t operand : form.operands) {
      const Constant& source = constant(operand);
      key.insert(key.end(), source.shape().begin(), source.shape().end());
      key.insert(key.end(), {source.shape().size(), static_cast<int64_t>(source.dtype()),
                             static_cast<int64_t>(source.fingerprint())});
      take(operand);
    }
    const int width = traits.element_bytes(dtype);
    const auto write = [&](const Place& place) {
      const int64_t grain = std::max<int64_t>(form.grain, 1);
      const int64_t most = std::min(round_up(kPieceElements, grain), form.count);
      const Buffer given(byte_size(dtype, most));
      const Buffer converted(byte_size(DType::kU32, most));
      for (int64_t first = 0; first < form.count; first += most) {
        patience_.poll();
        const int64_t count = std::min(most, form.count - first);
        std::memset(given.data(), 0, given.size());
        fill(first, count, given.data());
        to_device(traits, dtype, given.data(), converted.data(), count);
        uploader_.write(place, first * width, converted.data(), count * width);
      }
    };
    const auto place = part_.tenancy->weights.get(key, padded_bytes(form.count, width), write);
    const auto block = std::ranges::find(part_.weights, place) - part_.weights.begin();
    if (block == std::ssize(part_.weights)) part_.weights.push_back(place);
    return {Slot::Home::kWeights, static_cast<uint8_t>(width), static_cast<int32_t>(block), 0,
            form.count};
  }

  LoweredPart& part_;
  Uploader& uploader_;
  const Patience& patience_;
};

}  // namespace

Rule rule_for(const Graph& graph, const Node& node, const Traits& traits) {
  for (const auto* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) {
      if (graph.type(id).dtype == DType::kF64) return Rule::refuse("vulkan has no float64");
      if (graph[id].constant && !constant_fits(*graph[id].constant)) {
        return Rule::refuse("vulkan holds integers in 32 bits, and a constant needs more");
      }
    }
  }
  if (node.as<op::Reshape>() != nullptr) return {};
  if (node.as<op::Measure>() == nullptr) {
    for (const auto folder : {product_rule, operator_rule}) {
      Rule rule = folder(graph, node, traits);
      if (rule.record != nullptr || !rule.refusal.empty() || rule.wants_pieces) return rule;
    }
  }
  return Rule::refuse(str("vulkan has no ", op_name(node.op)));
}

LoweredPart::LoweredPart(std::shared_ptr<Tenancy> owner, const Part& part, const Patience& patience)
    : tenancy(std::move(owner)) {
  const Graph& graph = part.graph;
  const auto depend_on = [&](int symbol) {
    symbols = std::max(symbols, static_cast<size_t>(symbol + 1));
  };
  std::vector<ValueId> local_ids(graph.values.size(), kNoValue);
  const auto localize = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (local_ids[id] == kNoValue) {
        local_ids[id] = static_cast<ValueId>(values.size());
        values.push_back({graph.type(id)});
        for (const Size& size : graph.type(id).shape) depend_on(size.highest_symbol());
      }
      id = local_ids[id];
    }
  };

  Uploader uploader(tenancy->device, patience);
  nodes.reserve(part.nodes.size());
  for (const Node& node : part.nodes) {
    Rule rule = rule_for(graph, node, tenancy->traits);
    Lowered& lowered = nodes.emplace_back(Lowered{node, std::move(rule.name), rule.record});
    localize(lowered.node.inputs);
    localize(lowered.node.outputs);
    depend_on(highest_symbol(node.op));
    NodePacker packer(*this, graph, node, uploader, patience);
    if (rule.pack != nullptr) lowered.packed = rule.pack(packer);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!graph[node.inputs[i]].constant || packer.taken[i] != 0) continue;
      values[lowered.node.inputs[i]].constant = packer.plain(i);
    }
  }
  localize(inputs = part.inputs);
  localize(outputs = part.outputs);
}

}  // namespace twite::vulkan
