#include "train/examples.h"

#include <cstring>

#include "base/error.h"
#include "runtime/storage.h"

namespace twite::train {
namespace {

bool is_scalar(const Spec& spec) { return spec.shape && spec.shape->empty(); }

int64_t first_size(const Spec& spec) {
  return spec.shape && !spec.shape->empty() ? (*spec.shape)[0].size : -1;
}

std::optional<int> axis_named(const Spec& spec, const std::string& name) {
  for (size_t axis = 0; spec.shape && axis < spec.shape->size(); ++axis) {
    const Spec::Axis& declared = (*spec.shape)[axis];
    if (declared.size < 0 && declared.name == name) return static_cast<int>(axis);
  }
  return std::nullopt;
}

// The name of a free axis that all inputs have, as a model with sequences first does.
std::optional<std::string> batch_name(const Subject& subject) {
  const auto first = std::ranges::find_if_not(subject.inputs, is_scalar);
  if (first == subject.inputs.end() || !first->shape) return std::nullopt;
  std::vector<std::string> shared;
  for (const Spec::Axis& axis : *first->shape) {
    const auto has_it = [&](const Spec& spec) {
      return is_scalar(spec) || axis_named(spec, axis.name);
    };
    if (axis.size >= 0 || !std::ranges::all_of(subject.inputs, has_it)) continue;
    if (axis.name.find("batch") != std::string::npos) return axis.name;
    if (is_scalar(subject.output) || has_it(subject.output)) shared.push_back(axis.name);
  }
  const int64_t size = first_size(*first);
  const bool fixed_batch = size == 1 || (size > 0 && size == first_size(subject.output));
  if (fixed_batch || shared.empty()) return std::nullopt;
  return shared[0];
}

}  // namespace

ExampleAxes::ExampleAxes(const Subject& subject) {
  const std::optional<std::string> name = batch_name(subject);
  const auto axis_of = [&](const Spec& spec) {
    return name ? axis_named(spec, *name).value_or(0) : 0;
  };
  for (const Spec& input : subject.inputs)
    inputs.push_back(is_scalar(input) ? kNone : axis_of(input));
  output = axis_of(subject.output);
  const auto first = std::ranges::find_if_not(subject.inputs, is_scalar);
  if (!name && first != subject.inputs.end()) fixed = std::max<int64_t>(first_size(*first), 1);
}

int ExampleAxes::of_targets(const TargetForm& form) const {
  const bool after_classes = form.labels && form.class_axis >= 0 && form.class_axis < output;
  return after_classes ? output - 1 : output;
}

std::vector<Spec> with_free_batch(const Subject& subject, const ExampleAxes& axes) {
  std::vector<Spec> specs = subject.description().inputs;
  auto axis = axes.inputs.begin();
  for (Spec& spec : specs) {
    if (spec.optional) continue;
    const int place = *axis++;
    if (place == ExampleAxes::kNone || !spec.shape) continue;
    Spec::Axis& batch = (*spec.shape)[place];
    if (batch.size < 0) {
      batch = {.name = batch.name};
    } else if (batch.size == axes.fixed) {
      batch = {.name = batch.size == 1 ? "batch" : str(batch.size, " * n")};
    }
  }
  return specs;
}

void Examples::add(const TensorView& tensor, int axis, const std::string& name) {
  columns_.push_back({tensor, axis});
  batch_.push_back(tensor);
  if (axis == ExampleAxes::kNone) return;
  if (axis >= tensor.shape.size() || tensor.shape[axis] == 0) {
    fail(Code::kInvalidInput, "there are no examples in ", name, ", whose shape is ", tensor.shape);
  }
  if (dtype_bits(tensor.dtype) < 8) fail(Code::kUnsupported, name, " has 4-bit elements");
  const int64_t count = tensor.shape[axis];
  if (count_ == 0) {
    count_ = count;
    counted_by_ = name;
  } else if (count != count_) {
    fail(Code::kInvalidInput, "there are ", count_, " examples in ", counted_by_, ", but ", count,
         " in ", name);
  }
}

std::span<const TensorView> Examples::batch(std::span<const int64_t> examples) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    auto& [whole, axis, memory] = columns_[i];
    if (axis == ExampleAxes::kNone) continue;
    TensorView& part = batch_[i];
    part.shape[axis] = std::ssize(examples);
    part.bytes = byte_size(part.dtype, element_count(part.shape));
    refit(memory, part.bytes);
    part.data = memory.data();
    const size_t run =
        byte_size(part.dtype, element_count(part.shape, axis + 1, part.shape.size()));
    std::byte* to = memory.data();
    for (int64_t row = 0, rows = element_count(part.shape, 0, axis); row < rows && run > 0; ++row) {
      for (const int64_t example : examples) {
        const size_t offset = static_cast<size_t>(row * count_ + example) * run;
        std::memcpy(to, static_cast<const std::byte*>(whole.data) + offset, run);
        to += run;
      }
    }
  }
  return batch_;
}

}  // namespace twite::train
