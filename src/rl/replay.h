// A DQN's memory of its latest steps.
//
// It is a ring of frames. Each is an observation, and the step that was taken from it, if one was.
// What a step led to is the frame after it, so an observation is stored once. A step goes on from
// the frame before only if that episode is running and the observations are equal. So no return
// runs over a truncation, or into the episode that follows an abandoned one.
#pragma once

#include "base/draws.h"
#include "rl/estimator.h"
#include "rl/priorities.h"

namespace twite::rl {

// A step's target is reward + discount * the value of the best legal action in the frame `next`.
struct Sample {
  int64_t frame = 0;
  int64_t action = 0;
  double reward = 0;    // Of up to n steps, for whoever moved first.
  double discount = 0;  // Negative if the opponent moves in `next`, and 0 after termination.
  int64_t next = 0;
  double weight = 1;  // Makes up for how often it is drawn.
};

class Replay {
 public:
  // `options` must outlive it.
  Replay(const Spaces& spaces, const Options& options);

  // A failure changes nothing.
  void add(const Step& step);
  int64_t added() const { return added_; }

  Observation observation(int64_t frame) const { return observations_[frame]; }
  Mask legal(int64_t frame) const { return legal_[frame]; }

  // At least one step must have been added.
  void draw(std::span<Sample> batch);
  // Tells it how far off a drawn step's value was.
  void set_error(int64_t frame, double error);

  // The random state is saved in any case.
  void save(safetensors::Contents& contents, std::vector<Tensor>& copies, bool with_frames) const;
  void restore(const safetensors::File& file);

 private:
  static constexpr int32_t kNoStep = -1;
  enum Flag : uint8_t { kTerminated = 1, kOpponentNext = 2, kRandom = 4 };

  int64_t after(int64_t frame) const {
    return frame + 1 == options_.replay_capacity ? 0 : frame + 1;
  }
  void make_room(int64_t needed);
  void push(Observation observation, const Legal& legal);
  Sample follow(int64_t frame) const;
  bool is_sound(int64_t frame) const;

  const Options& options_;
  FloatRows observations_;
  ByteRows legal_;
  IntRows actions_;
  FloatRows rewards_;
  ByteRows flags_;
  Priorities priorities_;
  double top_priority_ = 1;  // Which a new step gets, so that it is drawn soon.
  Draws draws_;
  int64_t frames_ = 0;
  int64_t room_ = 0;
  int64_t newest_ = -1;
  bool running_ = false;  // Whether the newest frame waits for its step.
  int64_t added_ = 0;
};

}  // namespace twite::rl
