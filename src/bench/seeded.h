// Inputs and targets for a model of which nothing is known but what its file says.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/tensor_list.h"
#include "train/trainer.h"

namespace twite::bench {

struct ChosenShape {
  std::string name;  // Empty for the first input.
  Dims shape;
};

struct InputNote {
  std::string name;
  DType dtype = DType::kUnknown;
  Dims shape;
  std::string values;  // "given", or what was seeded.
};

struct Batch {
  TensorList inputs;  // The given ones are lent.
  TensorList targets;
  std::vector<InputNote> notes;
  bool has_indices = false;  // Whether another bound on ids would change any value.
};

struct Recipe {
  static constexpr int64_t kUsualBound = 100;

  const TensorList& given;
  std::span<const ChosenShape> shapes;
  uint64_t seed = 0;
  // A file does not say how many rows an id may pick from. This many are taken for granted.
  int64_t id_bound = kUsualBound;
};

// Whether the model is a decoder, and the recipe has neither values nor a shape for any cache.
bool leaves_caches_to_a_state(const Description& model, const Recipe& recipe);

// The given tensors, and seeded ones for the other inputs. Fails with kInvalidInput for a shape
// that is no input's, or for an input whose rank is unknown.
Batch make_inputs(std::span<const Spec> inputs, const Recipe& recipe);

// Adds `given`, or if that is empty, what the trainer's loss takes for the batch's inputs.
void add_targets(Batch& batch, const train::Trainer& trainer, const TensorList& given,
                 uint64_t seed, const CancelToken* token);

}  // namespace twite::bench
