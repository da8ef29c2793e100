#include "train/turns.h"

#include "base/process.h"

namespace twite::train {

Turns::Visit::Visit(const Turns& turns) : turns_(turns) {
  const std::lock_guard lock(turns.mutex_);
  turns.follow_fork();
  forks_ = turns.forks_;
  ++turns.visits_;
}

// These notify under the lock, since the owner may be gone as soon as that is released.
Turns::Visit::~Visit() {
  const std::lock_guard lock(turns_.mutex_);
  if (forks_ == turns_.forks_ && --turns_.visits_ == 0) turns_.changed_.notify_all();
}

Turns::Turn::Turn(const Turns& turns) : turns_(turns) {
  std::unique_lock lock(turns.mutex_);
  const uint64_t ticket = turns.asked_++;
  turns.changed_.wait(lock, [&] { return turns.served_ == ticket; });
}

Turns::Turn::~Turn() {
  const std::lock_guard lock(turns_.mutex_);
  ++turns_.served_;
  turns_.changed_.notify_all();
}

void Turns::close() {
  closing_.cancel();
  std::unique_lock lock(mutex_);
  follow_fork();
  changed_.wait(lock, [&] { return visits_ == 0 && served_ == asked_; });
}

// Under the lock. In the child of a fork, the visits from before have lost their threads.
void Turns::follow_fork() const {
  if (forks_ == process::forks) return;
  forks_ = process::forks;
  visits_ = 0;
}

}  // namespace twite::train
