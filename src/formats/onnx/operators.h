// The table of imported operators. Each family's file holds its lowerings and its rows.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace twite {
class Value;
}

namespace twite::onnx {

struct Attribute;
struct NodeProto;
class Call;

using Results = std::vector<Value>;

inline constexpr int kAnyNumber = -1;

struct Operator {
  const char* name;
  Results (*lower)(const Call& call);
  int most_inputs;
  // The attributes that the lowering honours, or that have no effect on inference. A node with any
  // other is refused. They are apart by spaces, and each is one of:
  //   axis            any value
  //   mode=DCR|CRD    one of these texts or integers
  //   to=TYPE         an element type that Twite has
  const char* attributes = "";
};

std::span<const Operator> activation_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> block_weight_operators();
std::span<const Operator> border_operators();
std::span<const Operator> chance_operators();
std::span<const Operator> control_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> fused_attention_operators();
std::span<const Operator> fusion_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> integer_operators();
std::span<const Operator> layout_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> packing_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> sequence_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> source_operators();
std::span<const Operator> stepwise_operators();
std::span<const Operator> window_operators();

// By qualified name. Null if there is none.
const Operator* find_operator(std::string_view name);

const std::vector<std::string>& operator_names();  // Sorted.

// Whether the node may need the model's random stream.
bool may_draw(const NodeProto& node);

// What about the attribute `name` is outside the row, such as `attribute mode = "area"`, or
// nothing. Its value is null where that is not known yet.
std::string refusal(const Operator& row, std::string_view name, const Attribute* value);

}  // namespace twite::onnx
