// Deep Q-learning: a network that is trained on batches from a replay, against a target network.
#pragma once

#include <memory>

#include "rl/estimator.h"

namespace twite::rl {

std::unique_ptr<Estimator> make_dqn(const Spaces& spaces, const Options& options);
// It keeps nothing of `model`, whose file may go.
std::unique_ptr<Estimator> make_dqn_on_model(const ModelSource& model, const Options& options);

std::unique_ptr<Estimator> saved_dqn(const safetensors::File& file, const Spaces& spaces,
                                     const Options& options);
std::unique_ptr<Estimator> saved_dqn_on_model(const safetensors::File& file,
                                              const Options& options);

}  // namespace twite::rl
