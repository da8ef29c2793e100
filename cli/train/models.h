// The models that the tool makes itself: a dense network, and another model with a new head.
#pragma once

#include "train/epochs.h"
#include "train/train.h"

namespace twite::cli {

// `shape` is that of all the examples.
Model build_dense_network(const TrainArguments& arguments, const std::vector<int64_t>& shape,
                          size_t outputs);

// Such a network learns from standardized numbers, unless they are pixels or classes.
struct Scales {
  std::optional<Normalization> inputs, targets;
};
Scales standardize_course(Loss loss, Course& course);

// The same function of the numbers as they are: the scales go into its first and last layers.
Trainer fold_scales(const Model& network, const Trainer& trainer, const Scales& scales);

// A trainer of nothing but the head that with_head has put on `model`.
Trainer train_only_head(const Model& model, TrainerOptions options);

}  // namespace twite::cli
