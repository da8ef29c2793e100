// A trainer's walks over whole data sets.
#include <cmath>
#include <limits>
#include <numeric>

#include "base/budget_vector.h"
#include "base/checked.h"
#include "base/draws.h"
#include "base/error.h"
#include "train/trainer.h"

namespace twite::train {
namespace {

// A function of the seed and the epoch alone, so that a checkpoint needs no more to go on.
void put_in_order(std::span<int64_t> order, bool shuffle, uint64_t seed, int64_t epoch) {
  std::iota(order.begin(), order.end(), 0);
  Draws draws(seed, static_cast<uint64_t>(epoch));
  for (auto left = std::ssize(order); shuffle && left > 1; --left) {
    std::swap(order[left - 1], order[static_cast<size_t>(draws.below(left))]);
  }
}

// How an epoch is cut.
struct Batching {
  Batching(int64_t examples, int64_t wanted, int64_t fixed, int64_t fewest)
      : unit(std::max<int64_t>(fixed, 1)),
        count(examples - examples % unit),
        size(round_up(std::min(wanted, examples), unit)),
        least(std::min(fewest, size)) {}

  int64_t size_at(int64_t done) const {
    const int64_t left = count - done;
    return left < size + least ? left : size;
  }

  // For that many examples at the end of an epoch.
  int64_t batches_for(int64_t left) const {
    return std::max<int64_t>(left / size + (left % size >= least ? 1 : 0), 1);
  }

  int64_t unit;
  int64_t count;  // A model whose batch size is fixed leaves the remainder out.
  int64_t size;
  int64_t least;  // Fewer last examples than this join the batch before.
};

// The smallest batch that the export allows.
int64_t fewest_examples(const Subject& subject) {
  int64_t fewest = 1;
  for (size_t i = 0; i < subject.inputs.size(); ++i) {
    const auto& shape = subject.inputs[i].shape;
    const int axis = subject.axes.inputs[i];
    if (shape && axis >= 0) fewest = std::max(fewest, (*shape)[axis].range.low);
  }
  return fewest;
}

}  // namespace

// Marks the trainer as being in fit.
class Trainer::Fitting {
 public:
  explicit Fitting(Trainer& trainer) : visit_(trainer.turns_), trainer_(trainer) {
    const Turns::Turn turn(trainer.turns_);
    if (std::exchange(trainer.fitting_, true)) {
      fail(Code::kInvalidArgument, "the trainer is in fit already, and runs one at a time");
    }
  }
  Fitting(const Fitting&) = delete;
  Fitting& operator=(const Fitting&) = delete;
  ~Fitting() {
    const Turns::Turn turn(trainer_.turns_);
    trainer_.fitting_ = false;
  }

 private:
  Turns::Visit visit_;
  Trainer& trainer_;
};

// All targets are checked first, so that a bad one costs no work and is found by its position.
Examples Trainer::examples_of(const TensorList& inputs, const TensorList* targets) {
  bind(inputs, targets);
  Examples examples;
  examples.keep(std::exchange(converted_, {}));  // Other calls may bind between two batches.
  const std::vector<Spec>& specs = subject().inputs;
  for (size_t i = 0; i < specs.size(); ++i) {
    // As in a step, an input of the size that the model takes may serve every piece.
    int axis = subject().axes.inputs[i];
    if (const auto& shape = specs[i].shape; shape && axis >= 0 && examples.count() > 0) {
      const int64_t size = tensors_[i].shape[axis];
      if (size == (*shape)[axis].size && size != examples.count()) axis = ExampleAxes::kNone;
    }
    examples.add(tensors_[i], axis, str("input ", quote(specs[i].name)));
  }
  if (tensors_.size() > specs.size()) {
    const TargetForm form = reader_.read(tensors_.back()).form;
    examples.add(tensors_.back(), reader_.example_axis(form), "the targets");
  }
  if (examples.count() == 0) fail(Code::kInvalidInput, "no input has an axis of examples");
  return examples;
}

double Trainer::fit(const TensorList& inputs, const TensorList* targets,
                    const FitOptions& options) {
  const Fitting fitting(*this);
  const CallOptions call{turns_.cancellation(options.token.get())};
  Examples examples = [&] {
    const Turns::Turn turn(turns_);
    return examples_of(inputs, targets);
  }();
  const bool has_statistics =
      std::ranges::count(subject().slots, Slot::Kind::kStatistic, &Slot::kind) != 0;
  const int64_t fewest = std::max<int64_t>(fewest_examples(subject()), has_statistics ? 2 : 1);
  const Batching batching(examples.count(), options.batch_size, subject().axes.fixed, fewest);
  if (batching.count == 0) {
    fail(Code::kInvalidInput, "the model's batch size was fixed at ", batching.unit,
         " at export, but there are only ", examples.count(), " examples");
  }

  // Only this call changes the position or the seed, so it reads them without a turn.
  BudgetVector<int64_t> order(checked_cast<size_t>(examples.count()));
  FitProgress progress{.mean_loss = std::numeric_limits<double>::quiet_NaN()};
  for (int64_t epoch = 0; epoch < options.epochs; ++epoch) {
    Position now = position_;
    if (now.examples != examples.count() || now.done >= batching.count) {
      now = {now.epochs, examples.count()};
    }
    put_in_order(order, options.shuffle, learner_.seed(), now.epochs);
    progress.epoch = now.epochs + 1;
    progress.batch = ceil_div(now.done, batching.size);
    progress.batches = progress.batch + batching.batches_for(batching.count - now.done);
    while (now.done < batching.count) {
      const int64_t size = batching.size_at(now.done);
      const std::span<const TensorView> batch =
          examples.batch({order.data() + now.done, static_cast<size_t>(size)});
      now.done += size;
      ++progress.batch;
      {
        const Turns::Turn turn(turns_);
        tensors_.assign(batch.begin(), batch.end());
        progress.loss =
            in_context([&] { return str("epoch ", progress.epoch, ", batch ", progress.batch); },
                       [&] { return learn(call); });
        now.loss_sum += progress.loss * static_cast<double>(size);
        position_ = now.done < batching.count ? now : Position{now.epochs + 1};
        progress.steps = learner_.steps();
        progress.learning_rate = learner_.learning_rate();
      }
      progress.mean_loss = now.loss_sum / static_cast<double>(now.done);
      if (options.goes_on && !options.goes_on(progress)) return progress.mean_loss;
    }
  }
  return progress.mean_loss;
}

Metrics Trainer::evaluate(const TensorList& inputs, const TensorList* targets,
                          const FitOptions& options) {
  const Turns::Turn turn(turns_);
  const CallOptions call{turns_.cancellation(options.token.get())};
  Examples examples = examples_of(inputs, targets);
  const Batching batching(examples.count(), options.batch_size, subject().axes.fixed,
                          fewest_examples(subject()));
  const bool scores =
      loss_.kind == LossKind::kCrossEntropy || loss_.kind == LossKind::kBinaryCrossEntropy;

  Metrics sums;
  double total = 0;
  std::vector<int64_t> chosen;
  for (int64_t done = 0; done < examples.count();) {
    // Past the last whole batch of a fixed size, each example fills one with copies of itself.
    const bool alone = done >= batching.count;
    const int64_t size = alone ? 1 : batching.size_at(done);
    chosen.assign(static_cast<size_t>(alone ? batching.unit : size), done);
    if (!alone) std::iota(chosen.begin(), chosen.end(), done);
    done += size;

    const std::span<const TensorView> batch = examples.batch(chosen);
    tensors_.assign(batch.begin(), batch.end());
    Plan& plan = prepare(Purpose::kPredict, call.cancellation);
    learner_.predict(plan, tensors_, call);
    const auto counted = loss_.kind == LossKind::kOutput ? std::ssize(chosen) : counted_;
    const double weight =
        static_cast<double>(counted) / static_cast<double>(alone ? batching.unit : 1);
    sums.loss += weight * *static_cast<const float*>(plan.result(0).data);
    if (scores) sums.accuracy += weight * *static_cast<const float*>(plan.result(1).data);
    total += weight;
  }
  if (total == 0) fail(Code::kInvalidInput, "every label is the ignored one");
  if (!std::isfinite(sums.loss)) {
    fail(Code::kNotFinite, "the loss is not finite; look for an infinity or a NaN in the data");
  }
  return {sums.loss / total,
          scores ? sums.accuracy / total : std::numeric_limits<double>::quiet_NaN()};
}

}  // namespace twite::train
