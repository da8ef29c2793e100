#include "train/trainer.h"

#include <cstring>

#include "backends/reference/reference.h"
#include "base/error.h"
#include "base/name_lists.h"
#include "formats/onnx_writer/onnx_writer.h"
#include "train/checkpoint.h"
#include "train/identity.h"
#include "train/loss.h"
#include "train/slots.h"

namespace twite::train {
namespace {

constexpr CheckpointKind kTrainerCheckpoint{"trainer", 1};

// Not part of check(), since options are set in any order.
void refuse_foreign_settings(const LossOptions& loss) {
  const auto refuse = [&](bool is_set, const char* setting, LossKind owner) {
    if (!is_set || loss.kind == owner) return;
    fail(Code::kInvalidArgument, setting, " is for the loss ",
         kLossNames[static_cast<size_t>(owner)], ", but the loss is ",
         kLossNames[static_cast<size_t>(loss.kind)]);
  };
  refuse(loss.class_axis.has_value(), "a class axis", LossKind::kCrossEntropy);
  refuse(loss.ignored_label.has_value(), "an ignored label", LossKind::kCrossEntropy);
  refuse(loss.label_smoothing != 0, "label smoothing", LossKind::kCrossEntropy);
  refuse(loss.huber_delta != LossOptions().huber_delta, "a delta", LossKind::kHuber);
}

LearnerOptions learner_options(const Description& model, const TrainerOptions& options) {
  check(options.loss);
  refuse_foreign_settings(options.loss);
  LearnerOptions chosen = options.learner;
  const bool has_loss = std::ranges::count(model.outputs, "loss", &Spec::name) != 0;
  if (options.loss.kind == LossKind::kOutput && !chosen.output && has_loss) chosen.output = "loss";
  return chosen;
}

void copy_slots(std::span<const Slot> slots, const std::byte* block, TensorList& tensors) {
  for (const Slot& slot : slots) {
    auto* data = const_cast<std::byte*>(block + slot.offset);  // It is only copied.
    tensors.set(slot.name, {slot.dtype, slot.shape(), data, slot.bytes});
  }
}

}  // namespace

Trainer::Trainer(const ModelSource& source, const TrainerOptions& options)
    : loss_(options.loss),
      learner_(source, learner_options(source.file->description(), options)),
      reader_(loss_, subject()),
      specs_(with_free_batch(subject().description().inputs, subject().axes)),
      signature_(specs_) {}

Trainer::~Trainer() { turns_.close(); }

int64_t Trainer::steps() const {
  const Turns::Turn turn(turns_);
  return learner_.steps();
}

int64_t Trainer::epochs() const {
  const Turns::Turn turn(turns_);
  return position_.epochs;
}

double Trainer::learning_rate() const {
  const Turns::Turn turn(turns_);
  return learner_.learning_rate();
}

void Trainer::set_learning_rate(double rate) {
  const Turns::Turn turn(turns_);
  learner_.set_learning_rate(rate);
}

void Trainer::bind(const TensorList& inputs, const TensorList* targets) {
  signature_.bind(inputs, bound_, converted_);
  tensors_.clear();
  for (size_t i = 0; i < specs_.size(); ++i) {
    if (specs_[i].optional) continue;
    const int axis = subject().axes.inputs[tensors_.size()];
    if (axis >= 0 && axis < bound_[i].shape.size() && bound_[i].shape[axis] == 0) {
      fail(Code::kInvalidInput, "there are no examples in input ", quote(specs_[i].name),
           ", whose shape is ", bound_[i].shape);
    }
    tensors_.push_back(bound_[i]);
  }
  if (const TensorView* tensor = reader_.find(targets)) tensors_.push_back(*tensor);
}

Plan& Trainer::prepare(Purpose purpose, const Cancellation& cancellation) {
  TargetForm form;
  if (loss_.kind != LossKind::kOutput) {
    const Targets targets = reader_.read(tensors_.back());
    form = targets.form;
    counted_ = targets.counted;
    tensors_.back() = targets.tensor;
  }
  if (takes_share(loss_, form)) {
    // The pieces' losses are averaged, whatever number of labels each has.
    const auto pieces = static_cast<double>(subject().pieces_of(tensors_));
    share_ = static_cast<float>(pieces / static_cast<double>(std::max<int64_t>(counted_, 1)));
    tensors_.push_back({DType::kF32, {}, &share_, sizeof(share_)});
  }
  for (const Compiled& compiled : plans_) {
    if (compiled.form == form && compiled.purpose == purpose) return *compiled.plan;
  }
  auto plan = std::make_unique<Plan>(subject(), purpose, loss_objective(loss_, form, purpose),
                                     cancellation, reader_.example_axis(form));
  return *plans_.emplace_back(Compiled{form, purpose, std::move(plan)}).plan;
}

double Trainer::learn(const CallOptions& call) {
  call.cancellation.poll();
  Plan& plan = prepare(Purpose::kLearn, call.cancellation);
  latest_shapes_.reserve(subject().inputs.size());
  const double loss = learner_.learn(plan, tensors_, call);
  latest_shapes_.clear();
  for (size_t i = 0; i < subject().inputs.size(); ++i) latest_shapes_.push_back(tensors_[i].shape);
  return loss;
}

double Trainer::step(const Batch& batch) {
  const Turns::Turn turn(turns_);
  bind(batch.inputs, batch.targets);
  return learn({turns_.cancellation(batch.token), batch.profile});
}

double Trainer::gradients(const Batch& batch, TensorList& gradients) {
  if (&gradients == &batch.inputs || &gradients == batch.targets) {
    fail(Code::kInvalidArgument, "the gradients need a list of their own");
  }
  const Turns::Turn turn(turns_);
  const CallOptions call{turns_.cancellation(batch.token), batch.profile};
  bind(batch.inputs, batch.targets);
  Plan& plan = prepare(Purpose::kLearn, call.cancellation);
  const Learner::Gradients found = learner_.gradients(plan, tensors_, call);
  copy_slots(subject().trained(), found.data, gradients);
  return found.loss;
}

void Trainer::get_weights(TensorList& weights) const {
  const Turns::Turn turn(turns_);
  copy_slots(subject().slots, learner_.weights().data(), weights);
}

void Trainer::set_weights(const TensorList& weights) {
  const Turns::Turn turn(turns_);
  const Buffer block(subject().bytes);
  std::memcpy(block.data(), learner_.weights().data(), block.size());
  for (const TensorList::Entry& entry : weights.entries()) {
    const Slot* slot = subject().find(entry.name);
    if (slot == nullptr) {
      std::vector<std::string> names;
      for (const Slot& each : subject().slots) names.push_back(printable(each.name));
      fail(Code::kInvalidInput, "training changes no weight named ", quote(entry.name),
           "\n  it changes: ", join_some(names, ", "));
    }
    const TensorView& given = entry.tensor;
    if (given.dtype != slot->dtype || given.shape != slot->shape()) {
      fail(Code::kInvalidInput, "weight ", quote(slot->name), ": expected ", slot->dtype, ' ',
           slot->shape(), ", but got ", given.dtype, ' ', given.shape);
    }
    if (slot->bytes != 0) std::memcpy(block.data() + slot->offset, given.data, slot->bytes);
  }
  if (const Slot* slot = first_not_finite(subject().slots, block.data())) {
    fail(Code::kNotFinite, "weight ", quote(slot->name), ": it holds an infinity or a NaN");
  }
  learner_.set_weights({block.data(), block.size()});
}

ModelSource Trainer::snapshot() const {
  const Turns::Turn turn(turns_);
  return learner_.snapshot();
}

void Trainer::export_onnx(const std::string& path) const {
  const Turns::Visit visit(turns_);
  const Cancellation cancellation = turns_.cancellation(nullptr);
  ImportOptions options{{}, evaluator_under(cancellation), cancellation};
  std::shared_ptr<const ModelFile> file;
  {
    const Turns::Turn turn(turns_);
    file = learner_.snapshot().file;
    for (Dims shape : latest_shapes_) {
      const auto& declared = subject().inputs[options.facts.size()].shape;
      const int axis = subject().axes.inputs[options.facts.size()];
      if (declared && axis >= 0 && (*declared)[axis].size > 0) shape[axis] = (*declared)[axis].size;
      options.facts.push_back({shape});
    }
  }
  if (!options.facts.empty()) {
    options.facts.resize(options.facts.size() + file->description().states.size());
  }
  onnx_writer::save(onnx_writer::import_for_writing(*file, options), file->description(),
                    {.cancellation = cancellation}, path);
}

void Trainer::save(const std::string& path) const {
  const Turns::Turn turn(turns_);
  safetensors::Contents contents;
  learner_.save(contents);
  save_operators(subject().description(), contents);
  put_integer(contents, "twite.fit.epochs", position_.epochs);
  put_integer(contents, "twite.fit.examples", position_.examples);
  put_integer(contents, "twite.fit.done", position_.done);
  put_real(contents, "twite.fit.loss_sum", position_.loss_sum);
  write_checkpoint(path, kTrainerCheckpoint, std::move(contents));
}

void Trainer::restore(const std::string& path) {
  const Turns::Turn turn(turns_);
  if (fitting_) fail(Code::kInvalidArgument, "a checkpoint cannot be restored while fit runs");
  read_checkpoint(path, kTrainerCheckpoint, [&](const safetensors::File& file) {
    Position position{saved_integer(file, "twite.fit.epochs"),
                      saved_integer(file, "twite.fit.examples")};
    position.done =
        saved_integer(file, "twite.fit.done", 0, std::max<int64_t>(position.examples - 1, 0));
    position.loss_sum = saved_real(file, "twite.fit.loss_sum");
    check_operators(subject().description(), file);
    learner_.restore(file);
    position_ = position;
  });
}

}  // namespace twite::train
