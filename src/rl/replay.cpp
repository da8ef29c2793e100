#include "rl/replay.h"

#include <cmath>
#include <limits>

#include "base/error.h"

namespace twite::rl {
namespace {

// Keeps a step whose value is just right from never being drawn again.
constexpr double kLeastError = 1e-3;

bool is_priority(double priority) {
  return priority >= kLeastError && priority <= std::numeric_limits<float>::max();
}

}  // namespace

Replay::Replay(const Spaces& spaces, const Options& options)
    : options_(options),
      observations_(spaces.observation_size),
      legal_(spaces.actions),
      draws_(options.seed, kReplayStream) {}

void Replay::make_room(int64_t needed) {
  if (std::min(needed, options_.replay_capacity) <= room_) return;
  const int64_t room = std::min(next_room(needed), options_.replay_capacity);
  const auto where = [&] {
    return str("the replay cannot grow to ", room, " observations (lower replay_capacity)");
  };
  in_context(where, [&] {
    observations_.reserve(room, frames_);
    legal_.reserve(room, frames_);
    actions_.reserve(room, frames_);
    rewards_.reserve(room, frames_);
    flags_.reserve(room, frames_);
    if (options_.prioritized) priorities_.reserve(room);
  });
  room_ = room;
}

void Replay::push(Observation observation, const Legal& legal) {
  newest_ = after(newest_);
  frames_ = std::max(frames_, newest_ + 1);
  std::copy(observation.begin(), observation.end(), observations_[newest_].begin());
  const std::span<uint8_t> mask = legal_[newest_];
  if (legal) {
    std::copy(legal->begin(), legal->end(), mask.begin());
  } else {
    std::fill(mask.begin(), mask.end(), uint8_t{1});
  }
  actions_.at(newest_) = kNoStep;
  rewards_.at(newest_) = 0;
  flags_.at(newest_) = 0;
  if (options_.prioritized) priorities_.set(newest_, 0);
}

void Replay::add(const Step& step) {
  make_room(frames_ + 2);
  const Observation from = step.observation;
  if (!running_ || !std::equal(from.begin(), from.end(), observations_[newest_].begin())) {
    push(from, std::nullopt);
  }
  const Outcome& outcome = step.outcome;
  const bool terminated = outcome.ending == Ending::kTerminated;
  actions_.at(newest_) = static_cast<int32_t>(step.action);
  rewards_.at(newest_) = static_cast<float>(outcome.reward);
  flags_.at(newest_) = static_cast<uint8_t>((terminated ? kTerminated : 0) |
                                            (outcome.opponent_next ? kOpponentNext : 0) |
                                            (step.random ? kRandom : 0));
  if (options_.prioritized) priorities_.set(newest_, top_priority_);
  if (!terminated) push(outcome.next, outcome.legal());
  running_ = outcome.ending == Ending::kRunning;
  ++added_;
}

// A return also stops before a random action, as in Watkins's Q(lambda). What follows one shows
// what exploring is worth, and in a game it would count on the opponent's blunders.
Sample Replay::follow(int64_t frame) const {
  Sample sample{.frame = frame, .action = actions_.at(frame), .discount = 1, .next = frame};
  for (int64_t steps = 1;; ++steps) {
    const uint8_t flags = flags_.at(sample.next);
    sample.reward += sample.discount * rewards_.at(sample.next);
    if ((flags & kTerminated) != 0) {
      sample.discount = 0;
      return sample;
    }
    sample.discount *= (flags & kOpponentNext) != 0 ? -options_.discount : options_.discount;
    sample.next = after(sample.next);
    if (steps == options_.n_steps || actions_.at(sample.next) == kNoStep ||
        (flags_.at(sample.next) & kRandom) != 0) {
      return sample;
    }
  }
}

void Replay::draw(std::span<Sample> batch) {
  if (!options_.prioritized) {
    for (Sample& sample : batch) {
      int64_t frame = draws_.below(frames_);
      // No two frames in a row lack a step, but for the newest and the oldest.
      while (actions_.at(frame) == kNoStep) frame = draws_.below(frames_);
      sample = follow(frame);
    }
    return;
  }
  double least = std::numeric_limits<double>::infinity();
  for (Sample& sample : batch) {
    sample = follow(priorities_.find(draws_.unit()));
    least = std::min(least, priorities_.at(sample.frame));
  }
  for (Sample& sample : batch) {
    sample.weight = std::pow(least / priorities_.at(sample.frame), options_.importance_exponent);
  }
}

void Replay::set_error(int64_t frame, double error) {
  if (!options_.prioritized) return;
  const double priority = std::pow(std::abs(error) + kLeastError, options_.priority_exponent);
  priorities_.set(frame, priority);
  top_priority_ = std::max(top_priority_, priority);
}

void Replay::save(safetensors::Contents& contents, std::vector<Tensor>& copies,
                  bool with_frames) const {
  const auto add_copy = [&](const char* name, DType dtype, const Dims& shape) {
    const Tensor& copy = copies.emplace_back(dtype, shape);
    contents.tensors.push_back({name, dtype, shape, copy.data()});
    return copy;
  };
  *add_copy("twite.replay.draws", DType::kU64, {}).as<uint64_t>() = draws_.state();
  train::put_integer(contents, "replay.frames", with_frames ? frames_ : 0);
  if (!with_frames || frames_ == 0) return;
  train::put_integer(contents, "replay.newest", newest_);
  train::put_integer(contents, "replay.running", running_ ? 1 : 0);
  train::put_integer(contents, "replay.added", added_);
  observations_.save(contents, "twite.replay.observations", frames_);
  legal_.save(contents, "twite.replay.legal", frames_);
  actions_.save(contents, "twite.replay.actions", frames_);
  rewards_.save(contents, "twite.replay.rewards", frames_);
  flags_.save(contents, "twite.replay.flags", frames_);
  if (!options_.prioritized) return;
  train::put_real(contents, "replay.top_priority", top_priority_);
  auto* saved = add_copy("twite.replay.priorities", DType::kF64, {frames_}).as<double>();
  for (int64_t frame = 0; frame < frames_; ++frame) saved[frame] = priorities_.at(frame);
}

// All that draw() relies on to end, and to stay among the frames.
bool Replay::is_sound(int64_t frame) const {
  const Mask mask = legal_[frame];
  if (!all_finite(observations_[frame]) || *std::max_element(mask.begin(), mask.end()) != 1) {
    return false;
  }
  const int64_t action = actions_.at(frame);
  if (action == kNoStep) {
    const bool follows_step =
        frames_ > 1 && actions_.at((frame + frames_ - 1) % frames_) != kNoStep;
    return (follows_step || frame != newest_) &&
           (!options_.prioritized || priorities_.at(frame) == 0);
  }
  const bool has_next = (flags_.at(frame) & kTerminated) != 0 || frame != newest_;
  return action >= 0 && action < std::ssize(mask) && has_next &&
         std::isfinite(rewards_.at(frame)) &&
         (!options_.prioritized || is_priority(priorities_.at(frame)));
}

void Replay::restore(const safetensors::File& file) {
  uint64_t draws = 0;
  train::saved_tensor(file, "twite.replay.draws", DType::kU64, {}).read(0, 1, &draws);
  draws_ = Draws(draws);
  const int64_t frames = train::saved_integer(file, "replay.frames", 0, options_.replay_capacity);
  if (frames == 0) return;
  const bool full = frames == options_.replay_capacity;
  newest_ = train::saved_integer(file, "replay.newest", full ? 0 : frames - 1, frames - 1);
  running_ = train::saved_integer(file, "replay.running", 0, 1) != 0;
  added_ = train::saved_integer(file, "replay.added", 1);
  observations_.restore(file, "twite.replay.observations", frames);
  legal_.restore(file, "twite.replay.legal", frames);
  actions_.restore(file, "twite.replay.actions", frames);
  rewards_.restore(file, "twite.replay.rewards", frames);
  flags_.restore(file, "twite.replay.flags", frames);
  frames_ = room_ = frames;
  if (options_.prioritized) {
    top_priority_ = train::saved_real(file, "replay.top_priority");
    if (!is_priority(top_priority_)) fail(Code::kInvalidCheckpoint, "its priorities are damaged");
    const Tensor saved =
        train::saved_tensor(file, "twite.replay.priorities", DType::kF64, {frames}).load();
    priorities_.reserve(frames);
    for (int64_t frame = 0; frame < frames; ++frame) {
      priorities_.set(frame, saved.as<double>()[frame]);
    }
  }
  for (int64_t frame = 0; frame < frames; ++frame) {
    if (is_sound(frame)) continue;
    fail(Code::kInvalidCheckpoint, "frame ", frame, " of its replay is damaged");
  }
}

}  // namespace twite::rl
