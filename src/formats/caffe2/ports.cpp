#include "formats/caffe2/ports.h"

#include <algorithm>

#include "base/checked.h"
#include "base/limits.h"
#include "base/text.h"

namespace twite::caffe2 {
namespace {

using Axes = std::vector<Spec::Axis>;

constexpr const char* kPixelsText = "BGRA pixels";

// -1 where the operator's weight does not tell.
int64_t size_of_weight(const Program& program, const Step& step, int axis) {
  const Constant* weight =
      step.inputs.size() > 1 ? program.blobs[step.inputs[1]].constant.get() : nullptr;
  if (weight == nullptr || weight->shape().size() < 2) return -1;
  return weight->shape()[axis < 0 ? weight->shape().size() + axis : axis];
}

Axes image_axes(const Program& program, const Step& step) {
  const OpDef& op = *step.op;
  const bool is_nhwc = op.is_nhwc() || step.form.int8 || step.form.has(kPixels);
  int64_t channels = step.form.has(kPixels) ? 4 : -1;
  if (step.form.is("ConvTranspose")) {
    channels = size_of_weight(program, step, 0);
  } else if (step.form.has(kLayer) && step.form.has(kWindow)) {
    channels = size_of_weight(program, step, is_nhwc ? -1 : 1);
    if (channels > 0) channels = checked_mul(channels, std::max<int64_t>(op.integer("group"), 1));
  }
  const size_t spatial = op.integers("kernels").size();
  Axes axes(spatial == 1 || spatial == 3 ? spatial + 2 : 4);
  constexpr const char* kNames[] = {"depth", "height", "width"};
  axes[0].name = "batch";
  axes[is_nhwc ? axes.size() - 1 : 1] = {channels, channels < 0 ? "channels" : ""};
  for (size_t i = 0, count = axes.size() - 2; i < count; ++i) {
    axes[i + (is_nhwc ? 1 : 2)].name = count == 1 ? "length" : kNames[i + 3 - count];
  }
  return axes;
}

// Empty if the step is no dense layer with a plain matrix.
Axes dense_axes(const Program& program, const Step& step) {
  const bool is_fc = step.form.is("FC");
  const bool is_product = step.form.is("MatMul") || step.form.is("BatchMatMul");
  if (!(is_fc || is_product || step.form.is("FCTransposed")) || step.op->integer("trans_a") != 0) {
    return {};
  }
  const int64_t depth =
      size_of_weight(program, step, is_fc || step.op->integer("trans_b") != 0 ? 1 : 0);
  const int64_t axis = step.op->integer("axis", 1);
  if (depth < 0 || axis < 1 || axis > 2 ||
      program.blobs[step.inputs[1]].constant->shape().size() != 2) {
    return {};
  }
  Axes axes(static_cast<size_t>(axis) + 1);
  axes[0].name = "steps";
  axes[axes.size() - 2].name = "batch";
  axes.back().size = depth;
  return axes;
}

// The order of the axes that the step gives, or none if it is no such step.
Dims transposition(const Step& step) {
  if (step.form.is("NCHW2NHWC")) return {0, 2, 3, 1};
  if (step.form.is("NHWC2NCHW")) return {0, 3, 1, 2};
  const Dims order(step.form.is("Transpose") ? step.op->integers("axes")
                                             : std::span<const int64_t>());
  for (int axis = 0; axis < order.size(); ++axis) {
    if (!order.contains(axis)) return {};
  }
  return order;
}

// The type that the step demands of its input at `index`, or kUnknown.
DType demanded_type(const Step& step, size_t index) {
  const Form& form = step.form;
  if (index == 1 && (form.is("Gather") || form.is("BatchGather"))) return DType::kI64;
  if (index == 1 && (form.is("ReversePackedSegs") || form.is("VariableLengthSequencePadding"))) {
    return DType::kI32;
  }
  if (form.has(kLogical) && (index == 0 || step.inputs.size() == 2)) return DType::kBool;
  return DType::kUnknown;
}

// float32, unless a step demands another type of the input or of a form of it.
DType element_type(const Program& program, size_t input) {
  std::vector<uint8_t> is_form(program.blobs.size());
  is_form[input] = 1;
  for (const Step& step : program.steps) {
    if (!step.needed || step.inputs.empty()) continue;
    if (step.form.has(kMoves)) is_form[step.outputs[0]] = is_form[step.inputs[0]];
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (is_form[step.inputs[i]] == 0) continue;
      const DType dtype = demanded_type(step, i);
      if (dtype != DType::kUnknown) return dtype;
    }
  }
  return DType::kF32;
}

// Follows the input through the steps that keep its axes, to the first that shows what they are.
bool find_type(const Program& program, size_t blob, Spec& spec) {
  bool is_sure = true;
  bool is_flat = false;
  Dims order;  // Of the input's axes in `blob`, once they have moved.
  Axes axes;
  for (const Step& step : program.steps) {
    if (!step.needed || step.inputs.empty()) continue;
    if (step.inputs[0] != blob || step.form.is("Shape")) continue;
    if (step.form.has(kPixels) && step.form.has(kImages)) {
      spec.dtype = DType::kU8;
      spec.description = kPixelsText;
    }
    const bool is_image = step.form.has(kImages) && !is_flat;
    Axes shown = is_image ? image_axes(program, step) : dense_axes(program, step);
    // A dense layer flattens any input, so it adds nothing to what a pooling has shown.
    if (is_image || axes.empty()) axes = std::move(shown);
    if (!is_image && (step.form.has(kProduct) || step.inputs.size() > 1)) is_sure = false;
    const Dims turn = transposition(step);
    if (!turn.empty() && axes.empty() && (order.empty() || order.size() == turn.size())) {
      order = order.empty() ? turn : permuted(order, turn);
    } else if (step.form.is("Flatten") && step.op->integer("axis", 1) == 1 && order.empty()) {
      is_flat = true;
    } else if (!step.form.has(kKeepsAxes)) {
      break;
    }
    blob = step.outputs[0];
  }
  if (axes.empty() || (!order.empty() && order.size() != std::ssize(axes))) return true;
  spec.shape = axes;
  for (int i = 0; i < order.size(); ++i) (*spec.shape)[order[i]] = axes[i];
  return is_sure;
}

Spec spec_of(const Blob& blob) {
  Spec spec{std::string(blob.name)};
  if (blob.scale > 0) {
    spec.dtype = DType::kU8;
    spec.quantization = {{blob.scale}, {blob.zero_point}};
  }
  return spec;
}

}  // namespace

bool describe_ports(const Program& program, Description& description) {
  // Each input is followed through all the steps.
  constexpr uint64_t kStepsLikeANode = 256;
  require_within(LimitKind::kNodes,
                 uint64_t{program.inputs.size()} * program.steps.size() / kStepsLikeANode);
  bool is_sure = true;
  for (const size_t input : program.inputs) {
    const Blob& blob = program.blobs[input];
    Spec& spec = description.inputs.emplace_back(spec_of(blob));
    spec.resizable = spec.any_rank = true;
    if (!spec.quantization) spec.dtype = element_type(program, input);
    is_sure = find_type(program, input, spec) && is_sure;
    // An exporter that saves a whole workspace saves the last input too.
    if (blob.constant && blob.constant->count() > 1) {
      spec.dtype = blob.constant->dtype();
      spec.shape.emplace();
      for (const int64_t size : blob.constant->shape()) spec.shape->push_back({size});
      if (spec.shape->size() == 4) spec.shape->front() = {-1, "batch"};
    }
    if (!spec.shape || description.inputs.size() == 1) continue;
    for (Spec::Axis& axis : *spec.shape) {
      if (axis.size < 0 && axis.name != "batch") axis.name = str(spec.name, '_', axis.name);
    }
  }
  for (const std::string_view name : program.unused_inputs) {
    description.inputs.push_back({.name = std::string(name), .optional = true});
  }
  for (const size_t output : program.outputs) {
    const Blob& blob = program.blobs[output];
    Spec& spec = description.outputs.emplace_back(spec_of(blob));
    if (blob.producer == kNone) continue;
    const Form& form = program.steps[blob.producer].form;
    if (form.has(kPixels) && !form.has(kImages)) {
      spec.dtype = DType::kU8;
      spec.description = kPixelsText;
    }
  }
  return is_sure;
}

}  // namespace twite::caffe2
