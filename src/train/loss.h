// The losses, as objectives.
#pragma once

#include "train/plan.h"
#include "train/targets.h"

namespace twite::train {

// Whether the objective has, after the targets, a float32 scalar input: the share of each counted
// label in the mean.
bool takes_share(const LossOptions& options, const TargetForm& form);

// Its results are the loss, and for predicting with a cross-entropy the share of right answers.
Objective loss_objective(const LossOptions& options, const TargetForm& form, Purpose purpose);

}  // namespace twite::train
