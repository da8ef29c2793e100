#include "train/turns.h"

namespace twite::train {

Turns::Visit::Visit(const Turns& turns) : turns_(turns) {
  const std::lock_guard lock(turns.mutex_);
  ++turns.visits_;
}

// These notify under the lock, since the owner may be gone as soon as that is released.
Turns::Visit::~Visit() {
  const std::lock_guard lock(turns_.mutex_);
  if (--turns_.visits_ == 0) turns_.changed_.notify_all();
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
  changed_.wait(lock, [&] { return visits_ == 0 && served_ == asked_; });
}

}  // namespace twite::train
