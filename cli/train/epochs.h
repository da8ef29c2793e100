// The loop over the epochs, and what it shows.
#pragma once

#include <string>

#include "train/examples.h"

namespace twite::cli {

struct Course {
  Examples training;
  std::optional<Examples> validation;
  int64_t epochs = 0;
  size_t batch_size = 0;
  uint64_t seed = 0;

  size_t batches() const { return (training.chosen.size() + batch_size - 1) / batch_size; }
};

// Goes on from wherever the trainer is, so a restored one ends as if it had never stopped. Saves to
// `checkpoint` now and then.
void run_epochs(Trainer& trainer, const Course& course, const std::string& checkpoint,
                const CancelToken& token);

}  // namespace twite::cli
