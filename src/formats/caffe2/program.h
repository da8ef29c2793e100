// The two nets as one list of steps. Caffe2 overwrites blobs in place, and here each write makes a
// new one, so that a blob has one value.
#pragma once

#include <optional>

#include "formats/caffe2/net.h"
#include "formats/caffe2/operators.h"
#include "formats/model_file.h"

namespace twite::caffe2 {

inline constexpr size_t kNone = SIZE_MAX;

struct Blob {
  std::string_view name;
  size_t producer = kNone;  // A place among the steps. An input has none.
  bool needed = false;      // For an output.
  ConstantPtr constant;     // What a fill makes, if it is needed.
  std::string label;        // The name of that constant, if it is a weight.
  float scale = 0;          // Above 0 for a quantized blob.
  int32_t zero_point = 0;
};

struct Step {
  const OpDef* op;
  Form form;
  std::vector<size_t> inputs;  // Places among the blobs.
  std::vector<size_t> outputs;
  bool needed = false;
};

// Refers to the nets, which must outlive it.
struct Program {
  std::vector<Blob> blobs;
  std::vector<Step> steps;  // The init net's, and from `predict_start` on the predict net's.
  size_t predict_start = 0;
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<std::string_view> unused_inputs;
  std::string_view missing_weight;  // The first, if there is any.
  std::vector<std::string> obstacles;
};

// Whether it reads a blob that it has not made, as a predict net does and an init net does not.
bool takes_input(const Net& net);

// `init` is null for a predict net that came alone.
Program link(const Net* init, const Net& predict);

std::string describe(const OpDef& op);  // As for an Origin.

}  // namespace twite::caffe2
