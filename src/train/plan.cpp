#include "train/plan.h"

#include <cstring>

#include "base/checked.h"
#include "base/error.h"
#include "base/name_lists.h"
#include "runtime/execution.h"
#include "train/examples.h"
#include "train/plan_file.h"

namespace twite::train {

struct Plan::Parts {
  struct Result {
    TensorView tensor;
    Buffer memory;
    double sum = 0;  // Of a scalar, over the pieces so far.
  };

  Parts(const Subject& of, Purpose use, Objective objective, int axis)
      : subject(of),
        purpose(use),
        target_axis(axis),
        file(of, use, std::move(objective)),
        variants({file, of.source.options, *of.source.weights},
                 choose_training_backend(of.source.options)),
        inputs(of.inputs.size()) {
    for (const Slot& slot : of.slots) inputs.push_back({slot.dtype, slot.shape(), {}, slot.bytes});
    inputs.push_back({DType::kI64, {2}, key.data(), sizeof(key)});
  }

  size_t first_target() const { return subject.inputs.size() + subject.slots.size() + 1; }

  void set_inputs(std::span<const TensorView> given, int64_t piece, int64_t pieces);
  void set_weights(const Memory& memory);
  void switch_to(VariantPtr next);
  void* place_result(size_t index, const TensorView& output, int64_t piece, int64_t pieces);
  void execute(OutputSink sink, const CallOptions& call);

  const Subject& subject;
  const Purpose purpose;
  const int target_axis;
  const PlanFile file;
  Variants variants;
  std::array<int64_t, 2> key{};
  std::vector<TensorView> inputs;  // The graph's.
  std::vector<Buffer> copies;      // Of the pieces that do not lie together in what was given.
  VariantPtr variant;
  std::optional<Execution> execution;  // Of the variant's program.
  std::vector<Result> results;
};

// An input of the model whose size fits as it is, such as a mask, serves every piece.
void Plan::Parts::set_inputs(std::span<const TensorView> given, int64_t piece, int64_t pieces) {
  const size_t own = subject.inputs.size();
  inputs.resize(first_target() + given.size() - own);
  for (size_t i = 0; i < given.size(); ++i) {
    TensorView& input = inputs[i < own ? i : first_target() + i - own];
    input = given[i];
    const int axis = i < own ? subject.axes.inputs[i] : target_axis;
    if (pieces == 1 || axis == ExampleAxes::kNone || input.shape.empty()) continue;
    if (i < own) {
      const auto& shape = subject.inputs[i].shape;
      if (!shape || (*shape)[axis].size == input.shape[axis]) continue;
    }
    if (axis >= input.shape.size() || input.shape[axis] % pieces != 0 ||
        input.bytes % static_cast<size_t>(pieces) != 0) {
      fail(Code::kInvalidInput, "the batch has ", pieces,
           " times the size that the model takes, but ",
           i < own ? str("input ", quote(subject.inputs[i].name), " has") : "the targets have",
           " the shape ", input.shape);
    }
    const int64_t size = input.shape[axis] / pieces;
    if (axis > 0) {
      if (dtype_bits(input.dtype) < 8) fail(Code::kUnsupported, "an input has 4-bit elements");
      copies.resize(given.size());
      const auto position_of = [&](int64_t place) { return piece * size + place; };
      input = gather_examples(given[i], axis, size, position_of, copies[i]);
      continue;
    }
    input.shape[0] = size;
    input.bytes /= static_cast<size_t>(pieces);
    input.data = static_cast<std::byte*>(input.data) + input.bytes * static_cast<size_t>(piece);
  }
}

void Plan::Parts::set_weights(const Memory& memory) {
  key = memory.key;
  TensorView* input = &inputs[subject.inputs.size()];
  for (const Slot& slot : subject.slots) {
    const std::byte* data = slot.kind == Slot::Kind::kTrained
                                ? memory.trained + slot.offset
                                : memory.carried + (slot.offset - subject.trained_bytes);
    (input++)->data = const_cast<std::byte*>(data);  // A run never writes to an input.
  }
}

void Plan::Parts::switch_to(VariantPtr next) {
  if (next == variant && execution) return;
  execution.reset();
  variant = std::move(next);
  const size_t others = purpose == Purpose::kLearn ? subject.slots.size() : 0;
  results.resize(variant->program.outputs.size() - others);
  execution.emplace(variant->program);
}

void* Plan::Parts::place_result(size_t index, const TensorView& output, int64_t piece,
                                int64_t pieces) {
  Result& result = results[index];
  TensorView whole = output;
  if (!whole.shape.empty()) {
    whole.shape[0] = checked_mul(whole.shape[0], pieces);
    whole.bytes = byte_size(whole.dtype, element_count(whole.shape));
  }
  if (piece == 0) {
    result.tensor = {};
    refit(result.memory, whole.bytes);
    whole.data = result.memory.data();
    result.tensor = whole;
    result.sum = 0;
  } else if (whole.shape != result.tensor.shape) {
    fail(Code::kUnsupported, "the pieces of the batch give outputs of different shapes");
  }
  return result.memory.data() +
         (whole.shape.empty() ? 0 : static_cast<size_t>(piece) * output.bytes);
}

void Plan::Parts::execute(OutputSink sink, const CallOptions& call) {
  std::string advice;
  for (Known known = Known::kNoShapes;; known = Known::kAllShapes) {
    try {
      switch_to(variants.find(inputs, known, subject.threads, call.cancellation));
      known = variant->known;
      if (call.profile != nullptr) *call.profile = variants.placement_of(variant.get());
      Team team(subject.threads, call.cancellation);
      execution->run(inputs, sink, team, call.profile);
      return;
    } catch (const Misfit& misfit) {
      if (!misfit.advice.empty()) advice = str("\n  ", misfit.advice);
      if (known != Known::kAllShapes) continue;
      std::vector<std::string> given;
      for (size_t i = 0; i < subject.inputs.size(); ++i) {
        given.push_back(str(printable(subject.inputs[i].name), ' ', inputs[i].shape));
      }
      fail(Code::kInvalidInput, "the model cannot take ", join_some(given, "; "), ": ",
           misfit.reason, advice);
    } catch (const BadData& bad) {
      const auto place = static_cast<size_t>(bad.input);
      if (bad.input >= 0 && place >= first_target()) {
        fail(Code::kInvalidInput, "a label is out of range: ", bad.reason);
      }
      const bool named = bad.input >= 0 && place < subject.inputs.size();
      fail(Code::kInvalidInput, named ? str("input ", quote(subject.inputs[place].name), ": ") : "",
           bad.reason);
    }
  }
}

Plan::Plan(const Subject& subject, Purpose purpose, Objective objective,
           const Cancellation& cancellation, int target_axis)
    : parts_(std::make_unique<Parts>(subject, purpose, std::move(objective), target_axis)) {
  parts_->variants.prepare(subject.threads, cancellation);
}

Plan::~Plan() = default;

const TensorView& Plan::result(size_t index) const { return parts_->results.at(index).tensor; }

void Plan::run(std::span<const TensorView> inputs, int64_t piece, int64_t pieces,
               const Memory& memory, const CallOptions& call) {
  Parts& parts = *parts_;
  const Subject& subject = parts.subject;
  parts.set_inputs(inputs, piece, pieces);
  parts.set_weights(memory);
  const auto sink = [&](size_t index, const TensorView& output) -> void* {
    if (index < parts.results.size()) return parts.place_result(index, output, piece, pieces);
    const size_t place = index - parts.results.size();
    const std::span<const Slot> carried = subject.carried();
    const bool is_carried = place < carried.size();
    const Slot& slot = is_carried ? carried[place] : subject.slots[place - carried.size()];
    if (output.bytes != slot.bytes) fail(Code::kInternal, quote(slot.name), " changed its size");
    return is_carried ? memory.next_carried + (slot.offset - subject.trained_bytes)
                      : memory.gradients + slot.offset;
  };
  parts.execute(sink, call);

  for (Parts::Result& result : parts.results) {
    const TensorView& tensor = result.tensor;
    if (pieces == 1 || !tensor.shape.empty()) continue;
    result.sum += load_float(tensor.dtype, tensor.data, 0);
    store_float(tensor.dtype, tensor.data, 0, result.sum / static_cast<double>(piece + 1));
  }
}

}  // namespace twite::train
