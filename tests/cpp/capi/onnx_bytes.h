// Small ONNX files, written with just enough of protobuf. It includes none of the library's
// headers.
#pragma once

#include <string>

namespace onnx_bytes {

// y = op(a, b), all float32 [n, 3].
std::string binary(const std::string& op);

// y = x after `layers` of MatMul and Tanh, with seeded weights. Both are float32 [n, width].
std::string perceptron(int width, int layers);

// y = x, float32 [n, 3], after a loop of `trips` (int64 []) that does nothing.
std::string idle_loop();

}  // namespace onnx_bytes
