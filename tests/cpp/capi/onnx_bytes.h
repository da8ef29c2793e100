// Small ONNX files, written with just enough of protobuf. It includes none of the library's
// headers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnx_bytes {

// ---- Fields. A message is its fields, joined.

std::string number(size_t field, uint64_t value);
std::string bytes(size_t field, const std::string& body);
std::string varint(uint64_t value);

// ---- The fields of a graph

constexpr int kFloat = 1;
constexpr int kInt64 = 7;
constexpr int kBool = 9;

// Of shape [n, width], or a scalar for a width of 0.
std::string input(const std::string& name, int type, int width = 0);
std::string output(const std::string& name, int type, int width = 0);
std::string node(const std::string& op, const std::vector<std::string>& operands,
                 const std::string& result, const std::string& attributes = "");

// ---- Whole files

std::string model(const std::string& graph, int opset = 17);

// y = op(a, b), all float32 [n, 3].
std::string binary(const std::string& op);

// y = x after `layers` of MatMul and Tanh, with seeded weights. Both are float32 [n, width].
std::string perceptron(int width, int layers);

// y = x, float32 [n, 3], after a loop of `trips` (int64 []) that does nothing.
std::string idle_loop();

}  // namespace onnx_bytes
