// The scales and zero points of a model's inputs and outputs, which ONNX gives only to its nodes.
#pragma once

#include "formats/model_file.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {

// Sets them for an input that is only ever dequantized, in one way, and for an output that has just
// been quantized, if those nodes' scales and zero points are constants.
void describe_quantized_ports(const GraphProto& graph, Description& description);

}  // namespace twite::onnx
