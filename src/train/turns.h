// Lets calls from many threads take turns on one trainer or agent, and lets it close under them.
#pragma once

#include <condition_variable>
#include <mutex>

#include "base/cancel.h"

namespace twite::train {

class Turns {
 public:
  // Keeps close() waiting while it lives. A long call holds one, and takes a Turn for each step.
  class Visit {
   public:
    explicit Visit(const Turns& turns);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

   private:
    const Turns& turns_;
    int forks_ = 0;
  };

  // A visit that is alone. Turns are given in the order in which they were asked for, so a loop of
  // steps starves nobody. It must not be held during a callback.
  class Turn {
   public:
    explicit Turn(const Turns& turns);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    const Turns& turns_;
  };

  // For a call's work: it ends when the caller's token says so, which may be null, or at close().
  Cancellation cancellation(const CancelToken* caller) const { return {caller, &closing_}; }

  // Cancels the calls that are running, and waits for them. The owner's destructor starts with it.
  void close();

 private:
  void follow_fork() const;

  CancelToken closing_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  mutable uint64_t asked_ = 0;
  mutable uint64_t served_ = 0;
  mutable int64_t visits_ = 0;
  mutable int forks_ = 0;
};

}  // namespace twite::train
