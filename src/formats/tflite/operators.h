// The table of imported operators. Each family's file holds its lowerings and its rows.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace twite {
class Value;
}

namespace twite::tflite {

struct NodeInfo;
class Call;

// One for each output. Floats for a quantized tensor are quantized by the walk, and integers of
// the tensor's own type are taken as they are.
using Results = std::vector<Value>;

inline constexpr int kAnyNumber = -1;

// What an operator does with complex tensors.
enum class Complex : uint8_t {
  kRefused,
  kByParts,  // It is lowered twice, for the real parts and for the imaginary ones.
  kWhole,    // The lowering knows of their last axis.
};

struct Operator {
  const char* name;  // A custom operator's has "custom:" before it.
  Results (*lower)(const Call& call);
  int most_inputs;
  // The tag of its options in the union BuiltinOptions, and how many fields they have. A node with
  // a later field is refused. Options of another tag count as absent, as they do in LiteRT.
  int options_tag = 0;
  int option_count = 0;
  Complex complex = Complex::kRefused;
};

std::span<const Operator> activation_operators();
std::span<const Operator> bitcast_operators();
std::span<const Operator> border_operators();
std::span<const Operator> chance_operators();
std::span<const Operator> control_operators();
std::span<const Operator> detection_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layout_operators();
std::span<const Operator> lstm_operators();
std::span<const Operator> mediapipe_operators();
std::span<const Operator> patch_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> rnn_operators();
std::span<const Operator> scatter_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> volume_operators();
std::span<const Operator> window_operators();

const Operator* find_operator(const NodeInfo& node);  // Null if there is none.

const std::vector<std::string>& operator_names();  // Sorted.

}  // namespace twite::tflite
