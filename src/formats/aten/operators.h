// The table of ATen operators. Each family's file holds its lowerings and its rows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace twite {
class Value;
}

namespace twite::aten {

class Call;

// A tuple or a list of tensors is flattened. A number is a value of rank 0.
using Results = std::vector<Value>;

enum class Effect : uint8_t {
  kNone,    // The results are new tensors.
  kRandom,  // So they are, and the lowering may call Call::random_key.
  // The results share the first argument's memory, so a write to one reaches the others. The
  // lowering only moves elements, and does so for any element type.
  kView,
  kViewIfStridesAllow,  // As reshape, which copies otherwise.
  kSelfIfUnchanged,     // As to, contiguous and dropout: the argument itself, if nothing changes.
};

// An in-place operator has no row. "relu_" and "add_.Tensor" are lowered by the rows of "relu" and
// "add.Tensor", and the result is cast and written to the first argument. Likewise
// "__iand__.Tensor" is "__and__.Tensor", and "view_copy" is "view" without the sharing.
struct Operator {
  // Apart by spaces, without "aten." and ".default": "relu", or "add.Tensor add.Scalar".
  const char* names;
  Results (*lower)(const Call& call);
  // All of the schema's arguments, in its order and with its names. A call with any other is
  // refused. They are apart by spaces, and each is one of:
  //   self          required
  //   alpha=1       with a default: None, True, False, 1, 1e-05, [], [0,1], or a text without
  //   quotes train==False  the same, and a call with another value is refused
  // The word FACTORY stands for "dtype=None layout=None device=None pin_memory=None".
  const char* arguments;
  Effect effect = Effect::kNone;
};

// To add a family, declare it here and list it in operators.cpp.
std::span<const Operator> activation_operators();
std::span<const Operator> assembly_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> comparison_operators();
std::span<const Operator> copy_operators();
std::span<const Operator> creation_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> executorch_operators();
std::span<const Operator> gradient_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resampling_operators();
std::span<const Operator> sorting_operators();
std::span<const Operator> special_operators();
std::span<const Operator> view_operators();
std::span<const Operator> window_operators();

// How a file's operator is lowered.
struct Resolved {
  const Operator* row = nullptr;  // Null if there is none.
  std::string_view name;          // The row's name that matched.
  Effect effect = Effect::kNone;
  bool in_place = false;
};

// By a name without "aten." and ".default". Another namespace stays: "torchvision.nms".
Resolved find_operator(std::string_view name);

const std::vector<std::string>& operator_names();  // Sorted. Only those that have rows.

}  // namespace twite::aten
