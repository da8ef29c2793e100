// ONNX has no state. A converted model has an input for each buffer, with its first value as the
// default, and an output for its next value. The metadata pairs the two.
#pragma once

#include "formats/model_file.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {

// Makes those pairs the graph's last inputs and outputs, in the order of the result. One whose
// input or output is gone, as after a tool has pruned the graph, is no state.
std::vector<OwnState> lift_states(ModelProto& model);

}  // namespace twite::onnx
