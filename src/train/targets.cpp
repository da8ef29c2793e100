#include "train/targets.h"

#include <cmath>

#include "base/error.h"
#include "runtime/signature.h"
#include "runtime/storage.h"

namespace twite::train {
namespace {

// The batch's size is checked when the model runs.
bool may_have_shape(const Dims& wanted, const Dims& given, int batch) {
  for (int axis = 0; axis < std::max(wanted.size(), given.size()); ++axis) {
    const int64_t size = axis < wanted.size() ? wanted[axis] : 1;
    if (axis >= given.size() ? size != 1 : axis != batch && size >= 0 && size != given[axis])
      return false;
  }
  return true;
}

Dims without_axis(const Dims& sizes, int64_t axis) {
  Dims rest;
  for (int i = 0; i < sizes.size(); ++i) {
    if (i != axis) rest.push_back(sizes[i]);
  }
  return rest;
}

const char* name_of(LossKind kind) { return kLossNames[static_cast<size_t>(kind)]; }

}  // namespace

TargetReader::TargetReader(const LossOptions& loss, const Subject& subject)
    : loss_(loss), output_(subject.output), axes_(subject.axes) {
  const Spec& output = output_;
  if (!output.shape) return;
  Dims& sizes = sizes_.emplace();
  for (const Spec::Axis& axis : *output.shape) sizes.push_back(axis.size);
  if (loss.kind != LossKind::kCrossEntropy) return;
  if (loss.class_axis && (*loss.class_axis < -sizes.size() || *loss.class_axis >= sizes.size())) {
    fail(Code::kInvalidArgument, "the class axis is ", *loss.class_axis, ", but the output ",
         quote(output.name), " is ", type_text(output));
  }
  if (class_axes().empty()) {
    fail(Code::kInvalidArgument, "cross_entropy needs two classes or more, but the output ",
         quote(output.name), " is ", type_text(output),
         "; for one number, use the loss binary_cross_entropy, mse or output");
  }
}

// The likelier one comes first.
Dims TargetReader::class_axes() const {
  const Dims sizes = sizes_.value_or(Dims());
  const int last = sizes.size() - 1;
  Dims candidates = last >= 3 ? Dims{1, last} : last == 2 ? Dims{last, 1} : Dims{last};
  if (loss_.class_axis) candidates = {*loss_.class_axis + (*loss_.class_axis < 0 ? last + 1 : 0)};
  Dims axes;
  for (const int64_t axis : candidates) {
    // A model that takes no batch has nothing but its classes, which are then fixed.
    const bool is_batch = axis == axes_.output && (last > 0 || sizes[axis] < 0);
    if (axis >= 0 && sizes[axis] != 1 && (!is_batch || loss_.class_axis)) axes.push_back(axis);
  }
  // A length that changes would otherwise be taken for the classes whenever it equals their number.
  if (axes.size() == 2 && sizes[axes[0]] < 0 && sizes[axes[1]] >= 0) return {axes[1]};
  return axes;
}

int TargetReader::example_axis(const TargetForm& form) const {
  const bool after_classes = form.labels && form.class_axis >= 0 && form.class_axis < axes_.output;
  return after_classes ? axes_.output - 1 : axes_.output;
}

const TensorView* TargetReader::find(const TensorList* given) const {
  const size_t count = given == nullptr ? 0 : given->entries().size();
  if (loss_.kind == LossKind::kOutput) {
    if (count == 0) return nullptr;
    fail(Code::kInvalidInput, "the loss is the output ", quote(output_.name),
         ", so it takes no targets; pass what the model needs among its inputs");
  }
  if (count != 1 || given->entries()[0].value) {
    fail(Code::kInvalidInput, "the loss ", name_of(loss_.kind), " takes one tensor of targets, ",
         "but got ",
         count == 1   ? "a plain value"
         : count == 0 ? "none"
                      : str(count));
  }
  return &given->entries()[0].tensor;
}

TargetForm TargetReader::form_of(const TensorView& given) const {
  const int rank = given.shape.size();
  const bool has_classes = loss_.kind == LossKind::kCrossEntropy;
  if (!sizes_) return {has_classes && !is_float(given.dtype), rank, loss_.class_axis.value_or(-1)};
  const bool like_output = may_have_shape(*sizes_, given.shape, axes_.output);
  const Dims axes = has_classes ? class_axes() : Dims();
  for (const int64_t axis : axes) {
    if (like_output && is_float(given.dtype)) break;
    const TargetForm labels{true, rank, static_cast<int>(axis)};
    if (may_have_shape(without_axis(*sizes_, axis), given.shape, example_axis(labels)))
      return labels;
  }
  if (like_output) return {false, rank, has_classes ? static_cast<int>(axes[0]) : -1};
  fail(Code::kInvalidInput, "the targets are ", given.dtype, ' ', given.shape, ", but the output ",
       quote(output_.name), " is ", type_text(output_), "; the loss ", name_of(loss_.kind),
       has_classes ? " takes labels of that shape without the classes, or probabilities"
                   : " takes numbers",
       " of that shape");
}

// Gives how many of them count.
int64_t TargetReader::check_labels(const TensorView& given, const TargetForm& form) const {
  const int64_t classes = sizes_ ? (*sizes_)[form.class_axis] : -1;
  const bool floats = is_float(given.dtype);
  int64_t counted = 0;
  for (int64_t i = 0, count = element_count(given.shape); i < count; ++i) {
    if (floats) {
      const double value = load_float(given.dtype, given.data, i);
      if (!std::isfinite(value) || value != std::floor(value)) {
        fail(std::isfinite(value) ? Code::kInvalidInput : Code::kNotFinite, "the label ", value,
             " at position ", i, " is not a whole number");
      }
    }
    const int64_t label = given.dtype == DType::kI64 ? static_cast<const int64_t*>(given.data)[i]
                                                     : load_int(given.dtype, given.data, i);
    if (label == loss_.ignored_label) continue;
    if (label < 0 || (classes >= 0 && label >= classes)) {
      fail(Code::kInvalidInput, "the label ", label, " at position ", i, " is out of range: ",
           classes < 0 ? "labels start at 0"
                       : str("the output ", quote(output_.name), " has ", classes,
                             " classes, so labels are from 0 to ", classes - 1));
    }
    ++counted;
  }
  return counted;
}

void TargetReader::check_values(std::span<const float> values) const {
  const bool probabilities =
      loss_.kind == LossKind::kCrossEntropy || loss_.kind == LossKind::kBinaryCrossEntropy;
  const float most = probabilities ? 1 : std::numeric_limits<float>::max();
  const float least = probabilities ? 0 : -most;
  const auto bad =
      std::ranges::find_if(values, [&](float x) { return !(x >= least && x <= most); });
  if (bad == values.end()) return;
  const bool finite = std::isfinite(*bad);
  fail(finite ? Code::kInvalidInput : Code::kNotFinite, "the target ", double{*bad},
       " at position ", bad - values.begin(),
       finite ? str(" is out of range: the loss ", name_of(loss_.kind), " takes them from 0 to 1")
              : " is not finite");
}

Targets TargetReader::read(const TensorView& given) {
  Targets targets{form_of(given), given, element_count(given.shape)};
  const int64_t count = targets.counted;
  const DType dtype = targets.form.labels ? DType::kI64 : DType::kF32;
  if (given.dtype != dtype) {
    const size_t bytes = byte_size(dtype, count);
    refit(converted_, bytes);
    convert(given.dtype, given.data, dtype, converted_.data(), count);
    targets.tensor = {dtype, given.shape, converted_.data(), bytes};
  }
  if (targets.form.labels) {
    targets.counted = check_labels(given, targets.form);
  } else {
    check_values({static_cast<const float*>(targets.tensor.data), static_cast<size_t>(count)});
  }
  return targets;
}

}  // namespace twite::train
