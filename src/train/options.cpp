#include "train/options.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace twite::train {
namespace {

// Far beyond any use, and safe to compute with in float32.
constexpr double kLargestSetting = 1e30;
constexpr double kLargestDecay = 1e6;

void demand_setting(bool holds, const char* name, const char* range, double value) {
  if (!holds) fail(Code::kInvalidArgument, name, " must be ", range, ", but got ", value);
}

void demand_not_negative(const char* name, double value) {
  demand_setting(value >= 0 && value <= kLargestSetting, name, "finite and 0 or more", value);
}

void demand_positive(const char* name, double value) {
  demand_setting(value >= 1 / kLargestSetting && value <= kLargestSetting, name,
                 "finite and above 0", value);
}

void demand_below_one(const char* name, double value) {
  demand_setting(value >= 0 && value < 1, name, "0 or more, and below 1", value);
}

void demand_share(const char* name, double value) {
  demand_setting(value >= 0 && value <= 1, name, "from 0 to 1", value);
}

void demand_at_least(const char* name, int64_t least, int64_t value) {
  if (value >= least) return;
  fail(Code::kInvalidArgument, name, " must be ", least, " or more, but got ", value);
}

}  // namespace

double Schedule::at(int64_t done) const {
  if (done < warmup) return static_cast<double>(done + 1) / static_cast<double>(warmup);
  const int64_t since = done - warmup;
  const double way = std::min(static_cast<double>(since) / static_cast<double>(updates), 1.0);
  switch (kind) {
    case Kind::kCosine:
      return factor + (1 - factor) * (1 + std::cos(std::numbers::pi * way)) / 2;
    case Kind::kLinear:
      return factor + (1 - factor) * (1 - way);
    case Kind::kStep: {
      const int64_t steps = since / updates;
      return std::pow(factor, static_cast<double>(steps));
    }
    default:
      return 1;
  }
}

void check(const LossOptions& options) {
  demand_positive("Huber's delta", options.huber_delta);
  demand_share("label smoothing", options.label_smoothing);
}

void check(const OptimizerOptions& options) {
  const bool sgd = options.kind == OptimizerOptions::Kind::kSgd;
  demand_not_negative("the learning rate", options.learning_rate);
  demand_below_one(sgd ? "the momentum" : "beta1", options.momentum);
  demand_below_one("beta2", options.beta2);
  demand_positive("epsilon", options.epsilon);
  demand_not_negative("the weight decay", options.weight_decay);
  // Beyond these, decay alone could make a weight grow, or its square overflow.
  demand_setting(options.weight_decay <= kLargestDecay, "the weight decay", "at most 1e6",
                 options.weight_decay);
  demand_share("the learning rate times the weight decay",
               options.learning_rate * options.weight_decay);
  if (options.nesterov) demand_positive("with nesterov, the momentum", options.momentum);
  demand_not_negative("the norm to clip at", options.clip_norm);
  demand_not_negative("the value to clip at", options.clip_value);
  demand_at_least("the steps to accumulate", 1, options.accumulation);
  demand_at_least("the warm-up's updates", 0, options.schedule.warmup);
  demand_at_least("the schedule's updates", 1, options.schedule.updates);
  demand_share("the schedule's factor", options.schedule.factor);
}

}  // namespace twite::train
