// The handles of training that more than one file looks into.
#pragma once

#include "capi/handles.h"
#include "train/trainer.h"

struct twite_trainer_options {
  twite::train::TrainerOptions trainer;
};

struct twite_fit_options {
  twite::train::FitOptions fit;
};
