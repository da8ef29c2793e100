#include "train/optimizer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/cpu.h"
#include "base/error.h"
#include "train/checkpoint.h"
#include "train/slots.h"

namespace twite::train {
namespace {

using OptimizerKind = OptimizerOptions::Kind;

// The square of an update up to this size is still a float32.
constexpr double kLargestUpdate = 1e18;

constexpr std::pair<const char*, Buffer Optimizer::State::*> kSavedBuffers[] = {
    {"twite.first_moment.", &Optimizer::State::first},
    {"twite.second_moment.", &Optimizer::State::second},
    {"twite.accumulated.", &Optimizer::State::accumulated},
};

void check_rate(double rate, const OptimizerOptions& options) {
  check(OptimizerOptions{.learning_rate = rate, .weight_decay = options.weight_decay});
}

// The sum of no steps is not kept.
bool is_saved(const Optimizer::State& state, Buffer Optimizer::State::* buffer) {
  return buffer == &Optimizer::State::accumulated ? state.pending > 0 : (state.*buffer).size() > 0;
}

}  // namespace

Buffer zeroed(size_t bytes) {
  Buffer buffer(bytes);
  std::memset(buffer.data(), 0, bytes);
  return buffer;
}

Optimizer::Optimizer(const Subject& subject, const OptimizerOptions& options)
    : subject_(subject),
      options_(options),
      sweeps_(cpu::kernels_of(default_isa()), subject.trained_bytes / sizeof(float),
              subject.threads),
      state_(fresh_state()) {}

Optimizer::State Optimizer::fresh_state() const {
  const bool adam = options_.kind != OptimizerKind::kSgd;
  State state;
  if (adam || options_.momentum > 0) state.first = zeroed(subject_.trained_bytes);
  if (adam) state.second = zeroed(subject_.trained_bytes);
  if (options_.accumulation > 1) state.accumulated = zeroed(subject_.trained_bytes);
  return state;
}

const char* Optimizer::name() const {
  if (options_.kind == OptimizerKind::kSgd) return options_.momentum > 0 ? "sgd_momentum" : "sgd";
  return options_.kind == OptimizerKind::kAdam ? "adam" : "adamw";
}

double Optimizer::learning_rate() const {
  return state_.rate.value_or(options_.learning_rate) * options_.schedule.at(state_.updates);
}

void Optimizer::set_learning_rate(double rate) {
  check_rate(rate, options_);
  state_.rate = rate;
}

void Optimizer::add_scaled(const Buffer& gradients, float scale, Buffer& sum) const {
  sweeps_.add_scaled(gradients.as<float>(), scale, sum.as<float>());
}

double Optimizer::checked_norm(const Buffer& gradients) {
  const double squares = sweeps_.sum_of_squares(gradients.as<float>());
  if (std::isfinite(squares)) return std::sqrt(squares);
  const Slot* slot = first_not_finite(subject_.trained(), gradients.data());
  fail_not_finite(str("the gradient of ", quote(slot != nullptr ? slot->name : "")));
}

cpu::UpdateRule Optimizer::rule_for(double scale) const {
  const auto f = [](double value) { return static_cast<float>(value); };
  const double rate = learning_rate();
  const bool decoupled = options_.kind == OptimizerKind::kAdamW;
  cpu::UpdateRule rule{.scale = f(scale),
                       .limit = options_.clip_value > 0 ? f(options_.clip_value)
                                                        : std::numeric_limits<float>::infinity(),
                       .penalty = decoupled ? 0 : f(options_.weight_decay),
                       .rate = f(rate),
                       .momentum = f(options_.momentum),
                       .nesterov = options_.nesterov,
                       .first_share = f(1 - options_.momentum),
                       .second_share = f(1 - options_.beta2),
                       .decay = decoupled ? f(1 - rate * options_.weight_decay) : 1,
                       .epsilon = f(options_.epsilon)};
  if (options_.kind == OptimizerKind::kSgd) return rule;
  // The moments start at 0, which biases them towards it.
  const auto update = static_cast<double>(state_.updates + 1);
  rule.rate = f(rate / (1 - std::pow(options_.momentum, update)));
  rule.correction = f(1 / std::sqrt(1 - std::pow(options_.beta2, update)));
  return rule;
}

void Optimizer::step(Buffer& gradients, float* weights) {
  if (state_.pending > 0) add_scaled(state_.accumulated, 1, gradients);
  const int64_t steps = state_.pending + 1;
  double scale = 1 / static_cast<double>(steps);
  const double norm = checked_norm(gradients) * scale;
  if (options_.clip_norm > 0) scale *= std::min(options_.clip_norm / (norm + 1e-6), 1.0);

  double largest = norm * scale * static_cast<double>(steps);
  if (options_.clip_value > 0) largest = std::min(largest, options_.clip_value);
  if (largest * std::max(learning_rate(), 1.0) > kLargestUpdate) {
    fail(Code::kNotFinite, "the gradient's norm is ", norm, ", at which the update would not be ",
         "finite; the weights are as they were. Lower the learning rate, or clip the gradient");
  }
  if (steps < options_.accumulation) {
    std::swap(gradients, state_.accumulated);
    state_.pending = steps;
    return;
  }
  sweeps_.update(rule_for(scale), gradients.as<float>(), weights, state_.first.as<float>(),
                 state_.second.as<float>());
  state_.pending = 0;
  ++state_.updates;
}

void Optimizer::save(safetensors::Contents& contents) const {
  contents.metadata["twite.optimizer"] = name();
  put_integer(contents, "twite.updates", state_.updates);
  put_integer(contents, "twite.accumulated_steps", state_.pending);
  if (state_.rate) put_real(contents, "twite.learning_rate", *state_.rate);
  for (const auto& [prefix, buffer] : kSavedBuffers) {
    if (!is_saved(state_, buffer)) continue;
    save_slots(subject_.trained(), prefix, (state_.*buffer).data(), contents);
  }
}

Optimizer::State Optimizer::read(const safetensors::File& file) const {
  const std::string& saved = saved_text(file, "twite.optimizer");
  if (saved != name()) {
    fail(Code::kInvalidCheckpoint, "it was made with the optimizer ", quote(saved),
         ", but this one is ", quote(name()));
  }
  State state = fresh_state();
  state.updates = saved_integer(file, "twite.updates");
  state.pending = saved_integer(file, "twite.accumulated_steps");
  if (file.metadata.contains("twite.learning_rate")) {
    state.rate = saved_real(file, "twite.learning_rate");
    try {
      check_rate(*state.rate, options_);
    } catch (const Failure& failure) {
      fail(Code::kInvalidCheckpoint, failure.what());
    }
  }
  if (state.pending > 0) state.accumulated = zeroed(subject_.trained_bytes);
  for (const auto& [prefix, buffer] : kSavedBuffers) {
    if (is_saved(state, buffer))
      read_slots(subject_.trained(), prefix, file, (state.*buffer).data());
  }
  // An update takes their roots.
  const std::span squares(state.second.as<float>(), state.second.size() / sizeof(float));
  if (std::ranges::any_of(squares, [](float square) { return square < 0; })) {
    fail(Code::kInvalidCheckpoint, "one of its second moments is negative");
  }
  return state;
}

}  // namespace twite::train
