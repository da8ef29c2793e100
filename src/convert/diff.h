// Running two models on the same input, to find the first tensor where they part.
#pragma once

#include <array>

#include "bench/seeded.h"
#include "convert/distance.h"
#include "runtime/model.h"

namespace twite::conversion {

// c/diff.h explains the fields of these three.
struct DiffOptions {
  std::vector<bench::ChosenShape> shapes;
  uint64_t seed = 0;
  std::optional<double> tolerance;
  bool outputs_only = false;
  std::shared_ptr<const CancelToken> token;
};

struct ComparedTensor {
  std::string name;
  std::string second_name;
  std::string op;
  bool is_output = false;
  std::string first_type;
  std::string second_type;
  bool comparable = false;
  Distance distance;
  std::string worst_place;

  bool agrees() const { return comparable && distance.differing == 0; }
};

struct Diff {
  std::vector<ComparedTensor> tensors;
  std::vector<bench::InputNote> inputs;
  std::array<std::string, 2> backends;
  std::vector<std::string> notes;
};

Diff diff_models(const ModelSource& first, const ModelSource& second, const TensorList& given,
                 const DiffOptions& options);

}  // namespace twite::conversion
