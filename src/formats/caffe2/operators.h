// The table of imported operators. Each family's file holds its lowerings and its rows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace twite {
class Value;
}

namespace twite::caffe2 {

struct Call;
struct OpDef;

inline constexpr uint8_t kAnyNumber = UINT8_MAX;

enum Trait : uint16_t {
  kKeepsAxes = 1 << 0,    // The result has the axes of the first input, and as many channels.
  kImages = 1 << 1,       // The first input is a batch of images.
  kLayer = 1 << 2,        // All inputs after the first are weights.
  kProduct = 1 << 3,      // Any input that is a weight is a parameter.
  kArithmetic = 1 << 4,   // The same for a list of numbers, once a layer has come before.
  kMoves = 1 << 5,        // The result has the first input's values, so also its grid and role.
  kInt8 = 1 << 6,         // It has a form for quantized blobs, with "Int8" before its name.
  kFusesRelu = 1 << 7,    // It has a form with "Relu" after its name.
  kWindow = 1 << 8,       // It takes the arguments for a kernel, strides, pads and dilations.
  kFill = 1 << 9,         // Without inputs it is a constant, which fills.h makes.
  kPixels = 1 << 10,      // With kImages it takes BGRA pixels, and otherwise gives them.
  kNotesSizes = 1 << 11,  // Its second output has sizes, for Caffe2's own gradient.
  kScratch = 1 << 12,     // Its last output, if it has several, is Caffe2's own memory.
  kLogical = 1 << 13,     // Its first input is bool, and so is the second of two.
};

struct Operator {
  constexpr Operator(const char* type, Value (*lowering)(Call&), uint8_t inputs, uint16_t bits = 0,
                     const char* honoured = "", uint8_t which = 0)
      : name(type),
        lower(lowering),
        arguments(honoured),
        traits(bits),
        most_inputs(inputs),
        detail(which) {}

  const char* name;
  Value (*lower)(Call& call);  // Gives the first output.
  // The arguments that the lowering honours. An operator with any other is refused, unless that
  // only tunes Caffe2. They are apart by spaces, and "mode=edge|reflect" limits the values too.
  const char* arguments;
  uint16_t traits;
  uint8_t most_inputs;
  uint8_t detail;  // For a lowering that serves several rows.
};

std::span<const Operator> elementwise_operators();
std::span<const Operator> fill_operators();
std::span<const Operator> image_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> layout_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> window_operators();

// An operator's row, and the form of it that its type names.
struct Form {
  const Operator* row = nullptr;  // Null if there is none.
  bool int8 = false;
  bool relu = false;

  bool has(unsigned traits) const { return row != nullptr && (row->traits & traits) != 0; }
  bool is(std::string_view name) const { return row != nullptr && row->name == name; }
};

Form find_form(std::string_view type);

const std::vector<std::string>& operator_names();  // Sorted, with all forms.

// Why the operator cannot be imported, such as `argument mode = "wrap"`. Empty if it can.
std::vector<std::string> refusals(const OpDef& op, const Form& form);

}  // namespace twite::caffe2
