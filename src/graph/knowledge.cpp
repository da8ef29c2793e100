// The Builder's answers about a value's elements.
#include "graph/knowledge.h"

#include <map>

#include "base/error.h"
#include "graph/tracking.h"

namespace twite {
namespace {

constexpr uint64_t kEvaluatedBytesLikeANode = 1024;

[[noreturn]] void fail_on_data(const char* what) {
  fail(Code::kUnsupported, what,
       " depends on the data, and Twite needs it to follow from constants or the inputs' sizes");
}

}  // namespace

bool is_small(const Type& type) {
  int64_t count = 1;
  for (const Size& size : type.shape) {
    const auto value = size.constant();
    if (!value || *value < 0 || *value > Builder::kMaxTracked) return false;
    count *= *value;
    if (count > Builder::kMaxTracked) return false;
  }
  return true;
}

std::optional<Tensor> Builder::try_evaluate(Value value) {
  const ValueId wanted = own(value).id();
  if (!knowledge_[wanted].dependence.none()) return std::nullopt;

  // Small results are kept for later questions. Large ones last only for this one.
  std::map<ValueId, Tensor> large;
  const auto find = [&](ValueId id) -> const Tensor* {
    const auto found = large.find(id);
    return found != large.end() ? &found->second : knowledge_[id].evaluated.get();
  };
  const auto keep = [&](ValueId id, Tensor tensor) {
    if (tensor.count() > kMaxTracked) {
      large[id] = std::move(tensor);
    } else {
      knowledge_[id].evaluated = std::make_shared<const Tensor>(std::move(tensor));
    }
  };

  std::vector<ValueId> pending{wanted};
  while (!pending.empty()) {
    const ValueId id = pending.back();
    if (find(id) == nullptr && graph_[id].constant) keep(id, graph_[id].constant->load());
    if (find(id) != nullptr) {
      pending.pop_back();
      continue;
    }
    if (!evaluator_) return std::nullopt;
    const Node& node = *graph_.producer(id);
    std::vector<Tensor> operands;
    for (ValueId input : node.inputs) {
      if (const Tensor* tensor = find(input)) {
        operands.push_back(*tensor);
      } else {
        pending.push_back(input);
      }
    }
    if (operands.size() < node.inputs.size()) continue;
    for (const ValueId result : node.outputs) {
      const Type& type = graph_.type(result);
      const int64_t count = element_count(constant_dims(type.shape).value_or(Dims()));
      spend(byte_size(type.dtype, count) / kEvaluatedBytesLikeANode);
    }
    std::vector<Tensor> results = evaluator_(graph_, node, operands);
    for (size_t i = 0; i < results.size(); ++i) keep(node.outputs[i], std::move(results[i]));
  }
  return *find(wanted);
}

std::optional<std::vector<Size>> Builder::tracked(Value value) {
  value = own(value);
  const Type& type = graph_.type(value.id());
  if (is_float(type.dtype) || !is_small(type)) return std::nullopt;
  const Node* producer = graph_.producer(value.id());
  if (const auto* sizes = producer ? producer->as<op::Sizes>() : nullptr) return sizes->elements;
  if (knowledge_[value.id()].dependence.weights) return std::nullopt;
  const auto tensor = try_evaluate(value);
  if (!tensor) return std::nullopt;
  const std::vector<int64_t> elements = tensor->to_ints();
  return std::vector<Size>(elements.begin(), elements.end());
}

Tensor Builder::evaluate(Value value, const char* what) {
  value = own(value);
  // Callers copy the elements to lists that the memory limit does not count.
  constexpr int64_t kLongestList = int64_t{1} << 16;
  if (const int64_t count = product(value.shape()).constant().value_or(0); count > kLongestList) {
    fail(Code::kLimitExceeded, what, " has ", count, " elements, and the limit is ", kLongestList);
  }
  if (auto tensor = try_evaluate(value)) return std::move(*tensor);
  const Dependence& dependence = knowledge_[value.id()].dependence;
  if (dependence.unknowable || dependence.none()) fail_on_data(what);
  MissingFacts facts{.sizes = dependence.sizes};
  for (int input = 0; input < 64; ++input) {
    if ((dependence.inputs >> input & 1) != 0) facts.values.push_back(input);
  }
  throw std::move(facts);
}

bool Builder::depends_on_data(Value value) const {
  return value.builder().knowledge_[value.id()].dependence.data;
}

std::vector<Size> Builder::sizes_in(Value value, const char* what) {
  if (is_float(value.dtype())) {
    fail(Code::kInvalidModel, what, " must be integers, not ", value.dtype());
  }
  if (auto elements = tracked(value)) return std::move(*elements);
  if (depends_on_data(value)) return measure(value);
  const std::vector<int64_t> elements = evaluate(value, what).to_ints();
  return {elements.begin(), elements.end()};
}

std::vector<Size> Builder::measure(Value value, Bounds bounds) {
  value = own(value);
  const int64_t count = constant_size(product(value.shape()), "the number of sizes");
  if (is_float(value.dtype()) || count > kMaxTracked) {
    fail(Code::kInvalidModel, value.type(), " cannot be a list of sizes");
  }
  const int first = claim_symbols(0, static_cast<int>(count), bounds);
  append_node(op::Measure{first}, {value.id()}, {});
  std::vector<Size> sizes;
  for (int i = 0; i < count; ++i) sizes.emplace_back(graph_.symbols[first + i]);
  return sizes;
}

int64_t Builder::constant_size(const Size& size, const char* what) const {
  if (const auto value = size.constant()) return *value;
  if (depends_on_data(size)) fail_on_data(what);
  throw MissingFacts{.sizes = true};
}

std::optional<Value> Builder::fold_sizes(const Op& op, std::span<const Value> operands,
                                         const Type& type) {
  if (!is_trackable(type.dtype) || !is_small(type)) return std::nullopt;
  const auto dims = constant_dims(type.shape);
  if (!dims) return std::nullopt;
  std::vector<Tracked> known;
  for (Value operand : operands) {
    auto elements = is_trackable(operand.dtype()) ? tracked(operand) : std::nullopt;
    if (!elements) return std::nullopt;
    known.push_back({constant_dims(operand.shape()).value_or(Dims()), std::move(*elements)});
  }
  auto elements = track(*this, op, known, *dims, type.dtype);
  if (!elements) return std::nullopt;

  std::vector<int64_t> numbers;
  for (const Size& element : *elements) {
    if (const auto number = element.constant()) numbers.push_back(*number);
  }
  if (numbers.size() == elements->size()) {
    return add_constant(constant_from(Tensor::from_ints(type.dtype, *dims, numbers)));
  }
  return append_node(op::Sizes{type.dtype, *dims, std::move(*elements)}, {}, {type})[0];
}

}  // namespace twite
