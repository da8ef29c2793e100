// The handles of training that more than one file looks into.
#pragma once

#include "capi/handles.h"
#include "train/trainer.h"

struct twite_trainer_options {
  twite::train::TrainerOptions trainer;
};

struct twite_trainer {
  twite_trainer(const twite::ModelSource& source, const twite::train::TrainerOptions& options)
      : trainer(source, options) {
    for (const twite::train::Slot& slot : trainer.subject().trained()) {
      twite::Spec& spec = trained.emplace_back(twite::Spec{slot.name});
      twite::describe_as({slot.dtype, twite::to_shape(slot.shape())}, spec);
      specs.add(spec);
    }
  }

  twite::train::Trainer trainer;
  std::deque<twite::Spec> trained;
  twite::capi::SpecTable specs;
};

struct twite_fit_options {
  twite::train::FitOptions fit;
};
