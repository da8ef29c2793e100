#include "bench/seeded.h"

#include <algorithm>
#include <cstring>

#include "base/draws.h"
#include "base/error.h"
#include "base/tensor.h"

namespace twite::bench {
namespace {

constexpr int64_t kSide = 224;           // Of an image.
constexpr int64_t kLength = 128;         // Of a sequence.
constexpr int64_t kSampleRate = 16'000;  // And the length of a waveform.
constexpr const char* kTargets = "(targets)";

bool mentions(std::string name, const char* part) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return std::strstr(name.c_str(), part) != nullptr;
}

bool answers_to(const Spec& input, std::span<const Spec> inputs, const std::string& name) {
  if (!name.empty()) return find_spec(inputs, name) == &input;
  return std::to_address(std::ranges::find(inputs, false, &Spec::optional)) == &input;
}

const TensorList::Entry* given_for(const Spec& input, std::span<const Spec> inputs,
                                   const Recipe& recipe) {
  for (const TensorList::Entry& entry : recipe.given.entries()) {
    if (answers_to(input, inputs, entry.name)) return &entry;
  }
  return nullptr;
}

const Dims* chosen_shape(const Spec& input, std::span<const Spec> inputs, const Recipe& recipe) {
  if (const TensorList::Entry* entry = given_for(input, inputs, recipe)) {
    return &entry->tensor.shape;
  }
  const Dims* latest = nullptr;
  for (const ChosenShape& chosen : recipe.shapes) {
    if (answers_to(input, inputs, chosen.name)) latest = &chosen.shape;
  }
  return latest;
}

// ---- Shapes

// A free axis whose size is settled.
struct SettledAxis {
  const Spec* input;
  int axis;
  int64_t size;
};

void settle(const Spec& input, const Dims& shape, std::vector<SettledAxis>& settled) {
  if (!input.shape || std::ssize(*input.shape) != shape.size()) return;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if ((*input.shape)[axis].size < 0) settled.push_back({&input, axis, shape[axis]});
  }
}

bool is_whole(const Spec& input) { return !is_float(input.dtype) && !input.quantization; }

int64_t usual_size(const Spec& input, const std::vector<Spec::Axis>& axes, int axis) {
  const auto is_batch = [](const Spec::Axis& each) { return mentions(each.name, "batch"); };
  if (is_batch(axes[axis])) return 1;
  if (axes.size() == 1) return is_whole(input) ? kLength : kSampleRate;
  if (axis == 0 && std::ranges::none_of(axes, is_batch)) return 1;
  return axes.size() == 4 ? kSide : kLength;
}

// A size follows another input's of the same name, or else that in the same place of a like input,
// as a mask's follows the ids' whatever it is called.
int64_t free_size(const Spec& input, const std::vector<Spec::Axis>& axes, int axis,
                  std::span<const SettledAxis> settled) {
  int64_t size = usual_size(input, axes, axis);
  int best = 0;
  for (const SettledAxis& other : settled) {
    const std::vector<Spec::Axis>& theirs = *other.input->shape;  // NOLINT(*-optional-access)
    const bool same_place = other.axis == axis && theirs.size() == axes.size();
    const int likeness =
        (theirs[other.axis].name == axes[axis].name ? 2 : 0) + (same_place ? 1 : 0);
    if (likeness <= best) continue;
    best = likeness;
    size = other.size;
  }
  return std::max(axes[axis].range.low, std::min(size, axes[axis].range.high));
}

Dims made_up_shape(const Spec& input, std::span<const SettledAxis> settled) {
  if (!input.shape) {
    fail(Code::kInvalidInput, "the file gives no shape for input ", quote(input.name),
         ": choose one, or pass its values");
  }
  const std::vector<Spec::Axis>& axes = *input.shape;
  Dims shape;
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    shape.push_back(axes[axis].size >= 0 ? axes[axis].size : free_size(input, axes, axis, settled));
  }
  return shape;
}

// ---- Values

struct Values {
  enum class Kind : uint8_t { kUnit, kBits, kBelow, kCounting, kConstant };
  Kind kind = Kind::kUnit;
  int64_t number = 0;  // A bound, or the constant.
};

std::string describe(Values values) {
  switch (values.kind) {
    case Values::Kind::kUnit:
      return "from 0 to 1";
    case Values::Kind::kBits:
      return "any of its type";
    case Values::Kind::kBelow:
      return str("integers below ", values.number);
    case Values::Kind::kCounting:
      return "counting from 0";
    default:
      return str("all ", values.number);
  }
}

// `length` is the longest free size so far.
Values values_for(const Spec& input, const Dims& shape, int64_t length, int64_t id_bound) {
  using enum Values::Kind;
  const auto named = [&](const char* part) { return mentions(input.name, part); };
  if (input.quantization) return {kBits};
  if (input.dtype == DType::kBool || named("mask")) return {kConstant, 1};
  if (is_float(input.dtype)) return {kUnit};
  if (dtype_bits(input.dtype) <= 8) return {kBits};
  if (named("type") || named("segment")) return {kConstant, 0};
  if (named("len")) return {kConstant, length};
  if (named("rate") || input.name == "sr") return {kConstant, kSampleRate};
  if (shape.empty()) return {kConstant, std::min<int64_t>(1, id_bound - 1)};
  if (named("position") && id_bound == Recipe::kUsualBound) return {kCounting};
  return {kBelow, id_bound};
}

void add_seeded(Batch& batch, TensorList& list, const std::string& name, DType dtype,
                const Dims& shape, Values values, Draws draws) {
  const int64_t count = element_count(shape);
  const Buffer buffer(byte_size(dtype, count));
  std::memset(buffer.data(), 0, buffer.size());  // Four-bit elements share their bytes.
  for (int64_t i = 0; i < count; ++i) {
    int64_t number = values.number;
    if (values.kind == Values::Kind::kUnit) {
      store_float(dtype, buffer.data(), i, draws.unit());
      continue;
    }
    if (values.kind == Values::Kind::kBits) number = static_cast<int64_t>(draws.bits());
    if (values.kind == Values::Kind::kBelow) number = draws.below(number);
    if (values.kind == Values::Kind::kCounting) number = i % shape.back();
    store_int(dtype, buffer.data(), i, number);
  }
  list.set(name, {dtype, shape, buffer.data(), buffer.size()});
  batch.notes.push_back({name, dtype, shape, describe(values)});
}

void add_given(Batch& batch, TensorList& list, const TensorList::Entry& entry,
               const std::string& name) {
  if (entry.value) {
    list.set_value(name, *entry.value);
    return;
  }
  list.lend(name, entry.tensor);
  batch.notes.push_back({name, entry.tensor.dtype, entry.tensor.shape, "given"});
}

// A size other than the batch's that is free is known only from a run.
Dims output_shape(const train::Subject& subject, const TensorList& inputs,
                  const CancelToken* token) {
  int64_t examples = 1;
  const TensorList::Entry* first = nullptr;
  if (!subject.inputs.empty()) first = inputs.find(subject.inputs[0].name);
  const int batch_axis = first == nullptr ? -1 : subject.axes.inputs[0];
  if (batch_axis >= 0 && batch_axis < first->tensor.shape.size()) {
    examples = first->tensor.shape[batch_axis];
  }
  Dims shape;
  if (subject.output.shape) {
    for (const Spec::Axis& axis : *subject.output.shape) {
      const bool is_batch =
          shape.size() == subject.axes.output && (axis.size < 0 || axis.size == subject.axes.fixed);
      shape.push_back(is_batch ? examples : axis.size);
    }
    if (!shape.contains(-1)) return shape;
  }
  TensorList outputs;
  Model(subject.source, token).run(inputs, outputs, token);
  return outputs.entries()[subject.output_place].tensor.shape;
}

}  // namespace

bool leaves_caches_to_a_state(const Description& model, const Recipe& recipe) {
  const std::vector<StateSlot> caches = find_pairs(model, {});
  return !caches.empty() && std::ranges::none_of(caches, [&](const StateSlot& cache) {
    return chosen_shape(*find_spec(model.inputs, cache.spec.name), model.inputs, recipe) != nullptr;
  });
}

Batch make_inputs(std::span<const Spec> inputs, const Recipe& recipe) {
  const auto spec_of = [&](const std::string& name) -> const Spec* {
    for (const Spec& input : inputs) {
      if (answers_to(input, inputs, name)) return &input;
    }
    return nullptr;
  };
  for (const ChosenShape& chosen : recipe.shapes) {
    const Spec* input = spec_of(chosen.name);
    const char* problem = input == nullptr || input->fixed ? "the model has no such tensor"
                          : given_for(*input, inputs, recipe) != nullptr ? "so are its values"
                                                                         : nullptr;
    if (problem == nullptr) continue;
    Signature(inputs).fail_with(
        str("a shape is given for input ", quote(chosen.name), ", but ", problem));
  }

  Batch batch;
  for (const TensorList::Entry& entry : recipe.given.entries()) {
    const Spec* input = spec_of(entry.name);  // If there is none, the run will say so.
    add_given(batch, batch.inputs, entry, input == nullptr ? entry.name : input->name);
  }
  std::vector<SettledAxis> settled;
  for (const Spec& input : inputs) {
    if (const Dims* shape = chosen_shape(input, inputs, recipe)) settle(input, *shape, settled);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Spec& input = inputs[i];
    if (input.optional || given_for(input, inputs, recipe) != nullptr) continue;
    const Dims* chosen = chosen_shape(input, inputs, recipe);
    const Dims shape = chosen != nullptr ? *chosen : made_up_shape(input, settled);
    int64_t length = 1;
    for (const SettledAxis& axis : settled) length = std::max(length, axis.size);
    settle(input, shape, settled);
    const Values values = values_for(input, shape, length, recipe.id_bound);
    batch.has_indices |= is_whole(input) && dtype_bits(input.dtype) > 8;
    add_seeded(batch, batch.inputs, input.name, input.dtype, shape, values, Draws(recipe.seed, i));
  }
  return batch;
}

void add_targets(Batch& batch, const train::Trainer& trainer, const TensorList& given,
                 uint64_t seed, const CancelToken* token) {
  for (const TensorList::Entry& entry : given.entries()) {
    add_given(batch, batch.targets, entry, kTargets);
  }
  const train::LossOptions& loss = trainer.loss();
  if (!given.entries().empty() || loss.kind == train::LossKind::kOutput) return;
  const Dims output = output_shape(trainer.subject(), batch.inputs, token);
  const Draws draws(seed, UINT64_MAX);
  if (loss.kind != train::LossKind::kCrossEntropy || output.empty()) {
    add_seeded(batch, batch.targets, kTargets, DType::kF32, output, {}, draws);
    return;
  }
  int class_axis = loss.class_axis.value_or(output.size() > 3 ? 1 : -1);
  if (class_axis < 0) class_axis += output.size();
  if (class_axis == 1 && output.size() > 3 && output[1] == 1) class_axis = output.size() - 1;
  Dims labels;
  int64_t classes = 1;
  for (int axis = 0; axis < output.size(); ++axis) {
    if (axis == class_axis) {
      classes = std::max<int64_t>(output[axis], 1);
    } else {
      labels.push_back(output[axis]);
    }
  }
  add_seeded(batch, batch.targets, kTargets, DType::kI64, labels, {Values::Kind::kBelow, classes},
             draws);
}

}  // namespace twite::bench
