#include "rl/dqn.h"

#include <cstring>
#include <limits>

#include "base/error.h"
#include "rl/given_model.h"
#include "rl/models.h"
#include "rl/q_network.h"
#include "rl/replay.h"
#include "train/slots.h"

namespace twite::rl {
namespace {

// A copy of a learner's weights that trails behind them. They are all float32, since an agent's
// model has no buffers and no running statistics that change.
class Follower {
 public:
  Follower(const train::Learner& learner, const char* prefix)
      : prefix_(prefix), block_(learner.weights().size()) {
    copy(learner);
  }

  QNetwork::Weights weights() const { return {block_.data(), block_.size()}; }

  void copy(const train::Learner& learner) {
    std::memcpy(block_.data(), learner.weights().data(), block_.size());
  }

  // Closes this share of the gap.
  void follow(const train::Learner& learner, double share) {
    const auto* ahead =
        static_cast<const float*>(static_cast<const void*>(learner.weights().data()));
    auto* own = block_.as<float>();
    const auto factor = static_cast<float>(share);
    const size_t count = block_.size() / sizeof(float);
    for (size_t i = 0; i < count; ++i) own[i] += factor * (ahead[i] - own[i]);
  }

  void save(const train::Learner& learner, safetensors::Contents& contents) const {
    train::save_slots(learner.subject().slots, prefix_, block_.data(), contents);
  }
  void restore(const train::Learner& learner, const safetensors::File& file) {
    train::read_slots(learner.subject().slots, prefix_, file, block_.data());
  }

 private:
  const char* prefix_;
  Buffer block_;
};

class Dqn final : public Estimator {
 public:
  Dqn(const ModelSource& source, std::optional<GivenModel> given, Options options)
      : options_(std::move(options)),
        given_(std::move(given)),
        network_(source, options_),
        target_(network_.learner(), "twite.target."),
        replay_(spaces(), options_),
        batch_(options_.batch_size),
        next_actions_(options_.batch_size),
        observations_(network_.new_batch(options_.batch_size)),
        chosen_(DType::kF32, {options_.batch_size, spaces().actions}),
        targets_(DType::kF32, {options_.batch_size, 1}) {
    if (options_.averaged_updates > 1) average_.emplace(network_.learner(), "twite.average.");
  }

  Kind kind() const override { return given_ ? Kind::kDqnOnModel : Kind::kDqn; }
  const Options& options() const override { return options_; }
  const Spaces& spaces() const override { return network_.spaces(); }
  int64_t updates() const override { return network_.learner().steps(); }
  double loss() const override { return loss_; }

  std::span<const float> values(Observation observation) override {
    return network_.values(observation, best_weights());
  }

  // The latest weights waver, which explores more widely than random actions alone do.
  std::span<const float> appeal(Observation observation) override {
    return network_.values(observation, {});
  }

  void remember(const Step& step) override {
    network_.check(step.observation);
    if (step.outcome.ending != Ending::kTerminated) network_.check(step.outcome.next);
    replay_.add(step);
  }

  void improve(int64_t steps, const Cancellation& cancellation) override {
    if (options_.target_every > 0 && steps % options_.target_every == 0 && target_lags_) {
      target_.copy(network_.learner());
      target_lags_ = false;
    }
    if (steps % options_.update_every != 0 || replay_.added() <= options_.warmup_steps) return;
    for (int64_t i = 0; i < options_.update_count; ++i) {
      cancellation.poll();
      in_context([] { return "the step was stored, but an update was left out"; },
                 [&] { update(cancellation); });
    }
  }

  ModelSource snapshot() const override { return network_.learner().snapshot(best_weights()); }

  void save(safetensors::Contents& contents, std::vector<Tensor>& copies,
            bool with_replay) const override {
    const train::Learner& learner = network_.learner();
    learner.save(contents);
    target_.save(learner, contents);
    if (average_) average_->save(learner, contents);
    if (given_) given_->save(contents);
    replay_.save(contents, copies, with_replay);
  }

  void restore(const safetensors::File& file) {
    network_.learner().restore(file);
    target_.restore(network_.learner(), file);
    if (average_) average_->restore(network_.learner(), file);
    replay_.restore(file);
  }

 private:
  QNetwork::Weights best_weights() const {
    return average_ ? average_->weights() : QNetwork::Weights();
  }

  void gather(int64_t Sample::* frame) {
    auto* row = observations_.as<float>();
    for (const Sample& sample : batch_) {
      const Observation observation = replay_.observation(sample.*frame);
      row = std::copy(observation.begin(), observation.end(), row);
    }
  }

  void choose_next_actions(std::span<const float> values) {
    const auto actions = static_cast<size_t>(spaces().actions);
    for (size_t i = 0; i < batch_.size(); ++i) {
      next_actions_[i] =
          best_action(values.subspan(i * actions, actions), replay_.legal(batch_[i].next));
    }
  }

  // In the double form the latest weights choose the next action, and the target network says what
  // it is worth, so that an error in one of them is not taken for a gain.
  void set_targets(const Cancellation& cancellation) {
    gather(&Sample::next);
    if (options_.double_q) {
      choose_next_actions(network_.batch_values(observations_, {}, cancellation));
    }
    const std::span<const float> next =
        network_.batch_values(observations_, target_.weights(), cancellation);
    if (!options_.double_q) choose_next_actions(next);
    const int64_t actions = spaces().actions;
    std::memset(chosen_.data(), 0, chosen_.bytes());
    for (int64_t i = 0; i < options_.batch_size; ++i) {
      const Sample& sample = batch_[i];
      const double target = sample.reward + sample.discount * next[i * actions + next_actions_[i]];
      targets_.as<float>()[i] = static_cast<float>(target);
      chosen_.as<float>()[i * actions + sample.action] = static_cast<float>(sample.weight);
    }
  }

  void update(const Cancellation& cancellation) {
    replay_.draw(batch_);
    set_targets(cancellation);
    gather(&Sample::frame);
    train::Learner& learner = network_.learner();
    learner.set_learning_rate(options_.learning_rate_after(updates()));
    const QNetwork::Update done = network_.learn(observations_, chosen_, targets_, cancellation);
    loss_ = done.loss;
    for (int64_t i = 0; i < options_.batch_size; ++i) {
      replay_.set_error(batch_[i].frame, done.errors[i * spaces().actions + batch_[i].action]);
    }

    target_lags_ = true;
    if (options_.target_every == 0) target_.follow(learner, options_.target_rate);
    if (!average_) return;
    // Early on it spans only the latest tenth of the updates, so that a short run is not held back
    // by its random start.
    const double span = std::min(static_cast<double>(options_.averaged_updates),
                                 (static_cast<double>(updates()) + 9) / 10);
    average_->follow(learner, 1 / span);
  }

  const Options options_;
  const std::optional<GivenModel> given_;
  QNetwork network_;
  Follower target_;
  bool target_lags_ = true;  // If not, a copy would change nothing.
  std::optional<Follower> average_;
  Replay replay_;
  double loss_ = std::numeric_limits<double>::quiet_NaN();

  // One update's.
  std::vector<Sample> batch_;
  std::vector<int64_t> next_actions_;
  Tensor observations_;
  Tensor chosen_;
  Tensor targets_;
};

std::unique_ptr<Dqn> dqn_on(GivenModel given, const Options& options) {
  const ModelSource source = given.source(static_cast<int>(options.threads));
  return std::make_unique<Dqn>(source, std::move(given), options);
}

}  // namespace

std::unique_ptr<Estimator> make_dqn(const Spaces& spaces, const Options& options) {
  return std::make_unique<Dqn>(own_network(spaces, options), std::nullopt, options);
}

std::unique_ptr<Estimator> make_dqn_on_model(const ModelSource& model, const Options& options) {
  return in_context([&] { return model.name; }, [&] { return dqn_on(GivenModel(model), options); });
}

std::unique_ptr<Estimator> saved_dqn(const safetensors::File& file, const Spaces& spaces,
                                     const Options& options) {
  auto dqn = std::make_unique<Dqn>(own_network(spaces, options), std::nullopt, options);
  dqn->restore(file);
  return dqn;
}

std::unique_ptr<Estimator> saved_dqn_on_model(const safetensors::File& file,
                                              const Options& options) {
  std::unique_ptr<Dqn> dqn = dqn_on(GivenModel(file), options);
  dqn->restore(file);
  return dqn;
}

}  // namespace twite::rl
