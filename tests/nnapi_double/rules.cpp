// The operand rules of NeuralNetworksTypes.h. Windows take explicit padding only.
#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include "double.h"

namespace nnapi_double {
namespace {

// A signature has a letter for each input:
//   T  a tensor of the first one's type    W  a filter    B  a bias    L  a tensor of int32
//   i  an int32    f  a float32    b  a bool    v  an int32 for quantized tensors, or else a
//   float32
// The inputs may end at a digit, and those after it came with that feature level.
struct Rule {
  const char* name;
  std::string_view signature;
  int float_level;
  int quantized_level;  // 0 for none. Signed ones came with level 4.
  bool same_grid = false;
};

const Rule& rule_of(int32_t code) {
  static const std::map<int32_t, Rule> kRules = {
      {0, {"ADD", "TTi", 1, 1}},
      {1, {"AVERAGE_POOL_2D", "Tiiiiiiiii3b", 1, 1, true}},
      {2, {"CONCATENATION", "", 1, 1}},
      {3, {"CONV_2D", "TWBiiiiiii3b3ii", 1, 1}},
      {4, {"DEPTHWISE_CONV_2D", "TWBiiiiiiii3b3ii", 1, 1}},
      {6, {"DEQUANTIZE", "T", 0, 1}},
      {8, {"FLOOR", "T", 1, 0}},
      {9, {"FULLY_CONNECTED", "TTBi", 1, 1}},
      {14, {"LOGISTIC", "T", 1, 1}},
      {17, {"MAX_POOL_2D", "Tiiiiiiiii3b", 1, 1, true}},
      {18, {"MUL", "TTi", 1, 1}},
      {19, {"RELU", "T", 1, 1, true}},
      {20, {"RELU1", "T", 1, 1, true}},
      {21, {"RELU6", "T", 1, 1, true}},
      {22, {"RESHAPE", "TL", 1, 1, true}},
      {23, {"RESIZE_BILINEAR", "Tii3b4b4b", 1, 3, true}},
      {25, {"SOFTMAX", "Tf3i", 1, 1}},
      {28, {"TANH", "T", 1, 3}},
      {30, {"DIV", "TTi", 2, 0}},
      {31, {"MEAN", "TLi", 2, 2, true}},
      {32, {"PAD", "TL", 2, 3, true}},
      {35, {"STRIDED_SLICE", "TLLLiii", 2, 2, true}},
      {36, {"SUB", "TTi", 2, 3}},
      {37, {"TRANSPOSE", "TL", 2, 2, true}},
      {38, {"ABS", "T", 3, 0}},
      {49, {"EXP", "T", 3, 0}},
      {55, {"GROUPED_CONV_2D", "TWBiiiiiiiib", 3, 3}},
      {60, {"LOG", "T", 3, 0}},
      {64, {"LOG_SOFTMAX", "Tfi", 3, 0}},
      {65, {"MAXIMUM", "TT", 3, 3}},
      {66, {"MINIMUM", "TT", 3, 3}},
      {67, {"NEG", "T", 3, 0}},
      {69, {"PAD_V2", "TLv", 3, 3, true}},
      {70, {"POW", "TT", 3, 0}},
      {71, {"PRELU", "TT", 3, 3}},
      {72, {"QUANTIZE", "T", 3, 0}},
      {77, {"REDUCE_MAX", "TLb", 3, 3, true}},
      {78, {"REDUCE_MIN", "TLb", 3, 3, true}},
      {79, {"REDUCE_PROD", "TLb", 3, 0}},
      {80, {"REDUCE_SUM", "TLb", 3, 0}},
      {85, {"SIN", "T", 3, 0}},
      {88, {"SQRT", "T", 3, 0}},
      {91, {"TRANSPOSE_CONV_2D", "TWBiiiiiiib", 3, 3}},
      {94, {"RESIZE_NEAREST_NEIGHBOR", "Tiib4b4b", 3, 3, true}},
      {98, {"ELU", "Tf", 4, 0}},
      {99, {"HARD_SWISH", "T", 4, 4}},
      {102, {"BATCH_MATMUL", "TT6b6b", 6, 0}},
  };
  const auto found = kRules.find(code);
  require(found != kRules.end(), "the double has no such operation");
  return found->second;
}

using Inputs = std::vector<const Operand*>;

bool fits(char letter, const Operand& operand, const Operand& first) {
  const bool quantized = first.is_quantized();
  const std::map<char, int32_t> types = {{'T', first.type},
                                         {'W', first.type},
                                         {'B', quantized ? kTensorInt32 : kTensorFloat32},
                                         {'L', kTensorInt32},
                                         {'i', kInt32},
                                         {'f', kFloat32},
                                         {'b', kBool},
                                         {'v', quantized ? kInt32 : kFloat32}};
  return operand.type == types.at(letter) ||
         (letter == 'W' && quantized && operand.type == kPerChannel);
}

int check_signature(std::string_view signature, const Inputs& inputs) {
  int level = 1;
  size_t next = 0;
  for (const char letter : signature) {
    if (letter > '9') {
      require(next < inputs.size(), "too few inputs");
      require(fits(letter, *inputs[next++], *inputs[0]), "an input has the wrong type");
    } else if (next == inputs.size()) {
      break;
    } else {
      level = letter - '0';
    }
  }
  require(next == inputs.size(), "too many inputs");
  return level;
}

int check_quantized_product(const std::string& name, const Inputs& inputs, const Operand& result) {
  const Operand& filter = *inputs[1];
  const Operand& bias = *inputs[2];
  require(bias.zero_point == 0, "a bias has no zero point");
  if (filter.type == kPerChannel) {
    require(bias.scale == 0, "the bias of a filter with a scale for each channel has none");
    require(filter.channel_axis == (name == "DEPTHWISE_CONV_2D" ? 3 : 0), "wrong channel axis");
    return 3;
  }
  const float product = inputs[0]->scale * filter.scale;
  require(std::abs(bias.scale - product) <= 1e-6 * product, "the bias's scale is not the product");
  return result.scale > product ? 1 : 3;
}

int check_grids(const Rule& rule, const Inputs& inputs, const Operand& result) {
  const std::string name = rule.name;
  const auto is_on = [&](float scale, int32_t zero_point) {
    return result.scale == scale && result.zero_point == zero_point;
  };
  const int32_t lowest = result.type == kQuant8 ? 0 : -128;
  if (rule.same_grid) require(is_on(inputs[0]->scale, inputs[0]->zero_point), "the grid must stay");
  if (name == "LOGISTIC" || name == "SOFTMAX") require(is_on(1.F / 256, lowest), "wrong grid");
  if (name == "TANH") require(is_on(1.F / 128, lowest + 128), "wrong grid");
  if (name == "MUL") require(result.scale > inputs[0]->scale * inputs[1]->scale, "too fine a grid");
  if (rule.signature.find('B') != std::string_view::npos) {
    return check_quantized_product(name, inputs, result);
  }
  for (size_t i = 0; name == "CONCATENATION" && i + 1 < inputs.size(); ++i) {
    if (!is_on(inputs[i]->scale, inputs[i]->zero_point)) return 3;
  }
  return 1;
}

}  // namespace

std::string name_of(int32_t code) { return rule_of(code).name; }

int check_operation(const std::vector<Operand>& operands, const Operation& operation) {
  const Rule& rule = rule_of(operation.code);
  const std::string name = rule.name;
  Inputs inputs;
  for (const uint32_t index : operation.inputs) {
    require(index < operands.size(), "no such operand");
    require(operands[index].sizes.size() <= 4, "more than 4 axes");
    inputs.push_back(&operands[index]);
  }
  require(!inputs.empty() && operation.output < operands.size(), "no such operand");
  const Operand& x = *inputs[0];
  const Operand& result = operands[operation.output];
  require(result.sizes.size() <= 4, "more than 4 axes");

  int level = x.is_quantized() ? rule.quantized_level : rule.float_level;
  require(level != 0 && (x.is_quantized() || x.type == kTensorFloat32), "not for this type");
  require(name == "QUANTIZE" ? result.is_quantized()
                             : result.type == (name == "DEQUANTIZE" ? kTensorFloat32 : x.type),
          "the output has the wrong type");
  const std::string parts = std::string(std::max<size_t>(inputs.size() - 1, 1), 'T') + 'i';
  level = std::max(level, check_signature(rule.signature.empty() ? parts : rule.signature, inputs));
  if (x.is_quantized()) level = std::max(level, check_grids(rule, inputs, result));
  if (name == "SOFTMAX" && x.sizes.size() % 2 == 1) level = std::max(level, 3);
  return std::max(level, x.type == kQuant8Signed || result.type == kQuant8Signed ? 4 : 1);
}

}  // namespace nnapi_double
