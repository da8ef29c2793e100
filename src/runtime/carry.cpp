#include "runtime/carry.h"

#include <algorithm>
#include <cstring>

namespace twite {
namespace {

class AppendStep final : public Step {
 public:
  AppendStep(DType dtype, const BindContext& context) {
    bytes_.reserve(context.inputs.size());
    for (const Dims& shape : context.inputs) {
      bytes_.push_back(byte_size(dtype, element_count(shape)));
    }
  }

  void run(const RunContext& context) const override {
    std::byte* end = context.output<std::byte>() + bytes_[0];
    for (size_t i = 1; i < bytes_.size(); ++i) {
      if (bytes_[i] != 0) std::memcpy(end, context.inputs[i], bytes_[i]);
      end += bytes_[i];
    }
  }

 private:
  std::vector<size_t> bytes_;
};

class AppendKernel final : public Kernel {
 public:
  explicit AppendKernel(DType dtype) : dtype_(dtype) {}
  std::string name() const override { return "append in place"; }
  std::unique_ptr<Step> bind(const BindContext& context) const override {
    return std::make_unique<AppendStep>(dtype_, context);
  }

 private:
  DType dtype_;
};

// A new value with the type of `id`, as it is stored.
ValueId add_stored_value(Graph& graph, ValueId id, const Dims& order) {
  Type type = graph.type(id);
  type.shape = permuted(type.shape, order);
  graph.values.push_back({std::move(type)});
  return static_cast<ValueId>(graph.values.size() - 1);
}

}  // namespace

int appended_axis(const Graph& graph, const Carry& carry) {
  const Node* node = graph.producer(graph.outputs[carry.output].value);
  const auto* concat = node == nullptr ? nullptr : node->as<op::Concat>();
  const bool extends = concat != nullptr && node->inputs[0] == graph.inputs[carry.input].value;
  return extends ? concat->axis : -1;
}

bool appends_bytes(const Graph& graph, const Node& node) {
  const auto* concat = node.as<op::Concat>();
  if (concat == nullptr) return false;
  const Type& type = graph.type(node.outputs[0]);
  return dtype_bits(type.dtype) >= 8 &&
         std::all_of(type.shape.begin(), type.shape.begin() + concat->axis,
                     [](const Size& size) { return size == 1; });
}

Dims storage_order(int rank, int outer) {
  Dims order = Dims::range(rank);
  if (outer > 0) std::rotate(order.begin(), order.begin() + outer, order.begin() + outer + 1);
  return order;
}

std::vector<int> store_for_appending(Graph& graph, std::span<const Carry> carries) {
  std::vector<int> axes;
  std::vector<Node> first;
  std::vector<Node> last;
  for (const Carry& carry : carries) {
    ValueId& input = graph.inputs[carry.input].value;
    ValueId& output = graph.outputs[carry.output].value;
    const int axis = appended_axis(graph, carry);
    // Integers stay as they are, since a variant may be chosen by their elements.
    const bool moved = axis > 0 && is_float(graph.type(input).dtype) &&
                       !appends_bytes(graph, *graph.producer(output));
    axes.push_back(moved ? axis : 0);
    if (!moved) continue;
    const Dims order = storage_order(graph.type(input).rank(), axis);
    const OriginPtr origin = graph.producer(output)->origin;
    const ValueId taken = add_stored_value(graph, input, order);
    const ValueId given = add_stored_value(graph, output, order);
    first.push_back({op::Transpose{inverse_permutation(order)}, {taken}, {input}, origin});
    last.push_back({op::Transpose{order}, {output}, {given}, origin});
    input = taken;
    output = given;
  }
  graph.nodes.insert(graph.nodes.begin(), first.begin(), first.end());
  graph.nodes.insert(graph.nodes.end(), last.begin(), last.end());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId id : graph.nodes[i].outputs) {
      graph.values[id].producer = static_cast<int32_t>(i);
    }
  }
  return axes;
}

std::unique_ptr<Kernel> make_append_kernel(DType dtype) {
  return std::make_unique<AppendKernel>(dtype);
}

}  // namespace twite
