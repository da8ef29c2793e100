#include "base/team.h"

#include <algorithm>

#include "base/pool.h"

namespace twite {

Team::Team(int threads, Cancellation cancellation)
    : threads_(std::max(threads, 1)), cancellation_(cancellation) {}

Team::~Team() {
  if (pool_ != nullptr) pool_->release();
}

void Team::parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int worker)> body) {
  const bool shares = threads_ > 1 && tasks > 1;
  if (shares && !asked_for_pool_) {
    asked_for_pool_ = true;
    pool_ = Pool::acquire(threads_);
  }
  if (shares && pool_ != nullptr) {
    for (int64_t first = 0; first < tasks; first += Pool::kMaxTasks) {
      pool_->run(threads_, first, std::min(tasks - first, Pool::kMaxTasks), body, cancellation_);
    }
    return;
  }
  for (int64_t task = 0; task < tasks; ++task) {
    poll();
    body(task, 0);
  }
}

}  // namespace twite
