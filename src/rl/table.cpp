#include "rl/table.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/hash.h"
#include "rl/models.h"
#include "rl/rows.h"

namespace twite::rl {
namespace {

class Table final : public Estimator {
 public:
  Table(const Spaces& spaces, Options options)
      : spaces_(spaces),
        options_(std::move(options)),
        keys_(spaces.observation_size),
        values_(spaces.actions),
        visits_(spaces.actions),
        answer_(spaces.actions) {
    make_room(1);
  }

  Kind kind() const override { return Kind::kTabular; }
  const Options& options() const override { return options_; }
  const Spaces& spaces() const override { return spaces_; }
  int64_t updates() const override { return updates_; }
  double loss() const override { return loss_; }

  std::span<const float> values(Observation observation) override {
    const int64_t row = place_of(observation);
    if (row != kEmpty) return values_[row];
    std::fill(answer_.begin(), answer_.end(), 0.0F);
    return answer_;
  }

  // A table learns nothing about an action from any other, so each is tried once first.
  std::span<const float> appeal(Observation observation) override {
    const int64_t row = place_of(observation);
    for (int64_t action = 0; action < spaces_.actions; ++action) {
      const bool tried = row != kEmpty && visits_[row][action] > 0;
      answer_[action] = tried ? values_[row][action] : std::numeric_limits<float>::infinity();
    }
    return answer_;
  }

  void remember(const Step& step) override {
    const Outcome& outcome = step.outcome;
    double target = outcome.reward;
    if (outcome.ending != Ending::kTerminated) {
      const std::span<const float> next = values(outcome.next);
      const double discount = outcome.opponent_next ? -options_.discount : options_.discount;
      target += discount * next[best_action(next, outcome.legal())];
    }
    if (std::abs(target) > std::numeric_limits<float>::max()) {
      fail(Code::kNotFinite, "the action's value is not finite in float32; scale the rewards down");
    }
    const int64_t row = row_for(step.observation);
    float& value = values_[row][step.action];
    int32_t& visits = visits_[row][step.action];
    const double error = target - value;
    value = static_cast<float>(value + options_.learning_rate_after(visits) * error);
    if (visits < INT32_MAX) ++visits;
    ++updates_;
    loss_ = error * error / 2;
  }

  void improve(int64_t /*steps*/, const Cancellation& /*cancellation*/) override {}

  ModelSource snapshot() const override {
    const auto copy = [&](const FloatRows& rows, int64_t width) {
      // An empty table gets one row of zeros, which answers the same.
      Tensor tensor(DType::kF32, {std::max<int64_t>(rows_, 1), width});
      std::fill_n(tensor.as<float>(), width, 0.0F);
      std::copy_n(rows[0].data(), rows_ * width, tensor.as<float>());
      return tensor;
    };
    return lookup_model(copy(keys_, spaces_.observation_size), copy(values_, spaces_.actions));
  }

  void save(safetensors::Contents& contents, std::vector<Tensor>& /*copies*/,
            bool /*with_replay*/) const override {
    train::put_integer(contents, "table.rows", rows_);
    train::put_integer(contents, "table.updates", updates_);
    keys_.save(contents, "observations", rows_);
    values_.save(contents, "values", rows_);
    visits_.save(contents, "visits", rows_);
  }

  void restore(const safetensors::File& file) {
    const int64_t rows = train::saved_integer(file, "table.rows", 0, kMostRows);
    updates_ = train::saved_integer(file, "table.updates");
    keys_.restore(file, "observations", rows);
    values_.restore(file, "values", rows);
    visits_.restore(file, "visits", rows);
    for (int64_t row = 0; row < rows; ++row) {
      const std::span<const int32_t> visits = visits_[row];
      if (!all_finite(keys_[row]) || !all_finite(values_[row]) ||
          *std::min_element(visits.begin(), visits.end()) < 0) {
        fail(Code::kInvalidCheckpoint, "row ", row, " of its table is damaged");
      }
    }
    rows_ = rows;
    make_room(rows);
  }

 private:
  static constexpr int32_t kEmpty = -1;
  static constexpr int64_t kMostRows = int64_t{1} << 30;

  // The entry of `places_` that holds this observation's row, or that would.
  int32_t& place_of(Observation observation) const {
    uint64_t hash = 0;
    for (const float x : observation) {
      hash = hash_combine(hash, x == 0 ? 0 : std::bit_cast<uint32_t>(x));  // -0 is 0.
    }
    for (const auto last = static_cast<uint64_t>(2 * room_ - 1);; ++hash) {
      int32_t& row = places_.at(static_cast<int64_t>(hash & last));
      if (row == kEmpty || std::equal(observation.begin(), observation.end(), keys_[row].begin())) {
        return row;
      }
    }
  }

  int64_t row_for(Observation observation) {
    if (const int64_t row = place_of(observation); row != kEmpty) return row;
    if (rows_ == kMostRows) fail(Code::kLimitExceeded, "the table is full, at ", rows_, " rows");
    if (rows_ == room_) {
      in_context(
          [&] {
            return str("a table of ", rows_, " different observations cannot grow (round them, or ",
                       "use a DQN agent)");
          },
          [&] { make_room(rows_ + 1); });
    }
    std::copy(observation.begin(), observation.end(), keys_[rows_].begin());
    std::fill_n(values_[rows_].begin(), spaces_.actions, 0.0F);
    std::fill_n(visits_[rows_].begin(), spaces_.actions, 0);
    place_of(observation) = static_cast<int32_t>(rows_);
    return rows_++;
  }

  void make_room(int64_t needed) {
    const int64_t room = next_room(needed);
    keys_.reserve(room, rows_);
    values_.reserve(room, rows_);
    visits_.reserve(room, rows_);
    places_.reserve(2 * room, 0);
    room_ = room;
    std::fill_n(&places_.at(0), 2 * room, kEmpty);
    for (int64_t row = 0; row < rows_; ++row) place_of(keys_[row]) = static_cast<int32_t>(row);
  }

  const Spaces spaces_;
  const Options options_;
  FloatRows keys_;  // In the order in which they were first seen.
  FloatRows values_;
  IntRows visits_;
  IntRows places_;  // A hash table of rows, with linear probing. It is at most half full.
  int64_t rows_ = 0;
  int64_t room_ = 0;  // A power of two.
  int64_t updates_ = 0;
  double loss_ = std::numeric_limits<double>::quiet_NaN();
  std::vector<float> answer_;
};

}  // namespace

std::unique_ptr<Estimator> make_table(const Spaces& spaces, const Options& options) {
  return std::make_unique<Table>(spaces, options);
}

std::unique_ptr<Estimator> saved_table(const safetensors::File& file, const Spaces& spaces,
                                       const Options& options) {
  auto table = std::make_unique<Table>(spaces, options);
  table->restore(file);
  return table;
}

}  // namespace twite::rl
