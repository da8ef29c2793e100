#include "formats/caffe2/operators.h"

#include <algorithm>

#include "base/text.h"
#include "formats/caffe2/net.h"
#include "formats/lowering/words.h"

namespace twite::caffe2 {
namespace {

constexpr std::span<const Operator> (*kFamilies[])() = {
    elementwise_operators, fill_operators,      image_operators,
    indexing_operators,    layer_operators,     layout_operators,
    recurrent_operators,   reduction_operators, window_operators,
};

// Caffe2's helpers put these on any operator. But for `order`, which each lowering that has
// channels reads, they only choose among its kernels, or say how a weight was first made.
constexpr std::string_view kCommonArguments =
    "order=NCHW|NHWC algo bias_init convolution_transform_strategy cudnn_exhaustive_search "
    "cudnn_state deterministic enable_tensor_core exhaustive_search float16_compute=0 force_algo "
    "force_algo_dgrad force_algo_fwd force_algo_wgrad init_params net_pos shared_buffer "
    "use_cudnn use_gpu_engine weight_init ws_nbytes_limit";
// The ONNX converter passes auto_pad on, and Caffe2 never reads it.
constexpr std::string_view kWindowArguments =
    "auto_pad=NOTSET|VALID kernel kernel_h kernel_w kernels pad pad_b pad_l pad_r pad_t pads "
    "stride stride_h stride_w strides dilation=1 dilation_h=1 dilation_w=1 dilations=1";
constexpr std::string_view kGridArguments = "Y_scale Y_zero_point";

const Operator* find_row(std::string_view name, unsigned traits) {
  for (const auto family : kFamilies) {
    for (const Operator& row : family()) {
      if (row.name == name && (row.traits & traits) == traits) return &row;
    }
  }
  return nullptr;
}

using lowering::is_among;
using lowering::take_word;

// `entries` is written as Operator::arguments is. The first that has the name decides.
std::string refusal_of(const Argument& argument, std::string_view entries) {
  std::string refusal = "argument " + printable(argument.name);
  while (!entries.empty()) {
    std::string_view choices = take_word(entries);
    if (choices.empty() || take_word(choices, '=') != argument.name) continue;
    if (choices.empty()) return {};
    for (const int64_t number : argument.ints) {
      if (!is_among(str(number), choices, '|')) return str(refusal, " = ", number);
    }
    for (const std::string& text : argument.texts) {
      if (!is_among(text, choices, '|')) return str(refusal, " = ", quote(text));
    }
    return argument.floats.empty() ? "" : refusal;
  }
  return refusal;
}

}  // namespace

Form find_form(std::string_view type) {
  Form form{.int8 = type.starts_with("Int8")};
  form.row = find_row(type, 0);
  if (form.row != nullptr) return form;
  if (form.int8) type.remove_prefix(4);
  const unsigned traits = form.int8 ? unsigned{kInt8} : 0;
  form.row = find_row(type, traits);
  if (form.row != nullptr || !type.ends_with("Relu")) return form;
  type.remove_suffix(4);
  form.relu = true;
  form.row = find_row(type, traits | kFusesRelu);
  return form;
}

const std::vector<std::string>& operator_names() {
  // Never destroyed: the C interface hands out pointers into it.
  static const auto* const kNames = [] {
    std::vector<std::string> names;
    for (const auto family : kFamilies) {
      for (const Operator& row : family()) {
        for (const char* prefix : {"", "Int8"}) {
          for (const char* suffix : {"", "Relu"}) {
            std::string name = str(prefix, row.name, suffix);
            if (find_form(name).row != &row) continue;
            names.insert(std::lower_bound(names.begin(), names.end(), name), std::move(name));
          }
        }
      }
    }
    return new std::vector(std::move(names));
  }();
  return *kNames;
}

std::vector<std::string> refusals(const OpDef& op, const Form& form) {
  if (form.row == nullptr) {
    const bool is_random = is_among(op.type, "GaussianFill MSRAFill UniformFill XavierFill");
    return {is_random ? "it draws random numbers, as the init net of an untrained model does"
                      : "the operator is not implemented"};
  }
  const std::string entries =
      str(form.row->arguments, ' ', form.has(kWindow) ? kWindowArguments : "", ' ',
          form.int8 ? kGridArguments : "", ' ', kCommonArguments);
  std::vector<std::string> all;
  for (const Argument& argument : op.arguments) {
    std::string why = refusal_of(argument, entries);
    if (!why.empty()) all.push_back(std::move(why));
  }
  if (op.inputs.size() > form.row->most_inputs && form.row->most_inputs != kAnyNumber) {
    all.push_back(str("a form with ", op.inputs.size(), " inputs"));
  }
  if (entries.find("is_test=1") != std::string::npos && op.find("is_test") == nullptr) {
    all.emplace_back("training mode, as it lacks the argument is_test = 1");
  }
  if (form.int8 && op.engine.starts_with("DNNLOWP") && op.find("Y_scale") == nullptr &&
      !form.has(kMoves) && !form.is("Int8Dequantize")) {
    all.emplace_back("a scale that is chosen in each run, as it lacks the argument Y_scale");
  }
  const Argument* step_net = op.find("step_net");
  if (step_net != nullptr && !step_net->net) all.emplace_back("a step net in text form");
  return all;
}

}  // namespace twite::caffe2
