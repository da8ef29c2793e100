#include "train/learner.h"

#include <cmath>
#include <cstring>

#include "base/error.h"
#include "train/checkpoint.h"
#include "train/identity.h"
#include "train/optimizer.h"
#include "train/slots.h"
#include "train/snapshot.h"

namespace twite::train {
namespace {

LearnerOptions checked(LearnerOptions options) {
  check(options.optimizer);
  return options;
}

Buffer initial_weights(const Subject& subject, const Cancellation& cancellation) {
  Buffer block = zeroed(subject.bytes);
  for (const Slot& slot : subject.slots) {
    cancellation.poll();
    const ConstantPtr held = slot.initial->dtype() == slot.dtype
                                 ? slot.initial
                                 : cast_constant(slot.initial, slot.dtype);
    held->read(0, held->count(), block.data() + slot.offset);
  }
  if (const Slot* slot = first_not_finite(subject.slots, block.data())) {
    fail(Code::kNotFinite, "the weight ", quote(slot->name), " holds an infinity or a NaN, and ",
         "so cannot be trained; leave it out with the pattern ", quote('!' + slot->name));
  }
  return block;
}

}  // namespace

struct Learner::Parts {
  // What the forward and backward passes over one batch leave, besides `gradients`.
  struct Pass {
    double loss = 0;
    int64_t pieces = 0;
    const std::byte* carried = nullptr;  // The carried slots' next values.
  };

  Parts(ModelSource source, const LearnerOptions& options, const Cancellation& cancellation)
      : subject(std::move(source), checked(options), cancellation),
        identity(subject),
        optimizer(subject, options.optimizer),
        weights(initial_weights(subject, cancellation)),
        gradients(zeroed(subject.trained_bytes)),
        spares{zeroed(carried_bytes()), zeroed(carried_bytes())},
        seed(options.seed.value_or(subject.source.options.seed.value_or(0))) {}

  size_t carried_bytes() const { return subject.bytes - subject.trained_bytes; }

  Plan::Memory memory_of(const std::byte* block, int64_t piece) const {
    return {block, block + subject.trained_bytes, {static_cast<int64_t>(seed), runs + piece}};
  }

  const std::byte* block_or_own(std::span<const std::byte> block) const {
    if (block.empty()) return weights.data();
    if (block.size() != subject.bytes) fail(Code::kInternal, "the weights are another model's");
    return block.data();
  }

  Pass backward(Plan& plan, std::span<const TensorView> inputs, const CallOptions& call);

  const Subject subject;
  const Identity identity;
  Optimizer optimizer;
  Buffer weights;
  Buffer gradients;
  Buffer piece_gradients;        // Only for a model whose batch size is fixed.
  std::array<Buffer, 2> spares;  // The pieces write the carried slots to these in turn.
  uint64_t seed;
  int64_t steps = 0;
  int64_t runs = 0;  // The pieces of all steps. With the seed, it is the random state.
};

Learner::Parts::Pass Learner::Parts::backward(Plan& plan, std::span<const TensorView> inputs,
                                              const CallOptions& call) {
  Pass pass{.pieces = subject.pieces_of(inputs), .carried = weights.data() + subject.trained_bytes};
  const bool whole = pass.pieces == 1;
  if (!whole) {
    if (piece_gradients.size() == 0) piece_gradients = zeroed(subject.trained_bytes);
    std::memset(gradients.data(), 0, gradients.size());
  }
  for (int64_t piece = 0; piece < pass.pieces; ++piece) {
    Plan::Memory memory = memory_of(weights.data(), piece);
    memory.carried = pass.carried;
    pass.carried = memory.next_carried = spares[piece % 2].data();
    memory.gradients = (whole ? gradients : piece_gradients).data();
    plan.run(inputs, piece, pass.pieces, memory, call);
    if (!whole)
      optimizer.add_scaled(piece_gradients, 1 / static_cast<float>(pass.pieces), gradients);
  }
  pass.loss = *static_cast<const float*>(plan.result(0).data);
  if (!std::isfinite(pass.loss)) fail_not_finite("the loss");
  if (const Slot* slot = first_not_finite(subject.carried(), pass.carried, subject.trained_bytes)) {
    fail_not_finite(str("the running statistic ", quote(slot->name)));
  }
  return pass;
}

Learner::Learner(ModelSource source, const LearnerOptions& options,
                 const Cancellation& cancellation)
    : parts_(std::make_unique<Parts>(std::move(source), options, cancellation)) {}

Learner::~Learner() = default;

const Subject& Learner::subject() const { return parts_->subject; }

void Learner::predict(Plan& plan, std::span<const TensorView> inputs, const CallOptions& call,
                      std::span<const std::byte> weights) {
  const std::byte* block = parts_->block_or_own(weights);
  const int64_t pieces = subject().pieces_of(inputs);
  for (int64_t piece = 0; piece < pieces; ++piece) {
    plan.run(inputs, piece, pieces, parts_->memory_of(block, piece), call);
  }
}

double Learner::learn(Plan& plan, std::span<const TensorView> inputs, const CallOptions& call) {
  Parts& parts = *parts_;
  const Parts::Pass pass = parts.backward(plan, inputs, call);
  parts.optimizer.step(parts.gradients, parts.weights.as<float>());
  std::memcpy(parts.weights.data() + parts.subject.trained_bytes, pass.carried,
              parts.carried_bytes());
  parts.runs += pass.pieces;
  ++parts.steps;
  return pass.loss;
}

Learner::Gradients Learner::gradients(Plan& plan, std::span<const TensorView> inputs,
                                      const CallOptions& call) {
  const double loss = parts_->backward(plan, inputs, call).loss;
  parts_->optimizer.checked_norm(parts_->gradients);
  return {loss, parts_->gradients.data()};
}

std::span<const std::byte> Learner::weights() const {
  return {parts_->weights.data(), parts_->weights.size()};
}

void Learner::set_weights(std::span<const std::byte> weights) {
  std::memmove(parts_->weights.data(), parts_->block_or_own(weights), parts_->weights.size());
}

int64_t Learner::steps() const { return parts_->steps; }
uint64_t Learner::seed() const { return parts_->seed; }
double Learner::learning_rate() const { return parts_->optimizer.learning_rate(); }
void Learner::set_learning_rate(double rate) { parts_->optimizer.set_learning_rate(rate); }

ModelSource Learner::snapshot(std::span<const std::byte> weights) const {
  return make_snapshot(subject(), parts_->block_or_own(weights));
}

void Learner::save(safetensors::Contents& contents) const {
  parts_->identity.save(contents);
  save_slots(subject().slots, "", parts_->weights.data(), contents);
  parts_->optimizer.save(contents);
  put_integer(contents, "twite.steps", parts_->steps);
  put_integer(contents, "twite.random.seed", static_cast<int64_t>(parts_->seed));
  put_integer(contents, "twite.random.runs", parts_->runs);
}

void Learner::restore(const safetensors::File& file) {
  Parts& parts = *parts_;
  parts.identity.check(file);
  Buffer weights = zeroed(parts.subject.bytes);
  read_slots(parts.subject.slots, "", file, weights.data());
  Optimizer::State optimizer = parts.optimizer.read(file);
  const int64_t steps = saved_integer(file, "twite.steps");
  const int64_t seed = saved_integer(file, "twite.random.seed", INT64_MIN, INT64_MAX);
  const int64_t runs = saved_integer(file, "twite.random.runs");

  parts.weights = std::move(weights);
  parts.optimizer.restore(std::move(optimizer));
  parts.steps = steps;
  parts.seed = static_cast<uint64_t>(seed);
  parts.runs = runs;
}

}  // namespace twite::train
