// The field numbers are those of onnx.proto.

#include "capi/onnx_bytes.h"

#include <cmath>
#include <cstring>
#include <vector>

namespace onnx_bytes {

std::string varint(uint64_t value) {
  std::string out;
  for (; value >= 128; value >>= 7) out += static_cast<char>(value | 128);
  return out + static_cast<char>(value);
}
std::string number(size_t field, uint64_t value) { return varint(field << 3) + varint(value); }
std::string bytes(size_t field, const std::string& body) {
  return varint(field << 3 | 2) + varint(body.size()) + body;
}

namespace {

std::string typed(const std::string& name, int type, int width) {
  const std::string shape = width == 0 ? "" : bytes(1, bytes(2, "n")) + bytes(1, number(1, width));
  return bytes(1, name) + bytes(2, bytes(1, number(1, type) + bytes(2, shape)));
}

std::string square_weight(const std::string& name, int width, int seed) {
  std::string raw(sizeof(float) * width * width, '\0');
  for (size_t i = 0; i < raw.size(); i += sizeof(float)) {
    const auto value = static_cast<float>(std::sin(static_cast<double>(i * i) + seed) / 2);
    std::memcpy(&raw[i], &value, sizeof(float));
  }
  return bytes(
      5, number(1, width) + number(1, width) + number(2, kFloat) + bytes(8, name) + bytes(9, raw));
}

}  // namespace

std::string input(const std::string& name, int type, int width) {
  return bytes(11, typed(name, type, width));
}
std::string output(const std::string& name, int type, int width) {
  return bytes(12, typed(name, type, width));
}

std::string node(const std::string& op, const std::vector<std::string>& operands,
                 const std::string& result, const std::string& attributes) {
  std::string body;
  for (const std::string& operand : operands) body += bytes(1, operand);
  return bytes(1, body + bytes(2, result) + bytes(4, op) + attributes);
}

std::string model(const std::string& graph, int opset) {
  return number(1, 8) + bytes(2, "test") + bytes(7, graph) + bytes(8, number(2, opset));
}

std::string binary(const std::string& op) {
  return model(node(op, {"a", "b"}, "y") + input("a", kFloat, 3) + input("b", kFloat, 3) +
               output("y", kFloat, 3));
}

std::string perceptron(int width, int layers) {
  std::string graph;
  std::string last = "x";
  for (int layer = 0; layer < layers; ++layer) {
    const std::string id = std::to_string(layer);
    graph += square_weight("w" + id, width, layer) + node("MatMul", {last, "w" + id}, "p" + id);
    last = layer + 1 == layers ? "y" : "h" + id;
    graph += node("Tanh", {"p" + id}, last);
  }
  return model(graph + input("x", kFloat, width) + output("y", kFloat, width));
}

std::string idle_loop() {
  const std::string body = node("Identity", {"go"}, "go_on") + node("Identity", {"v"}, "next") +
                           input("trip", kInt64) + input("go", kBool) + input("v", kFloat, 3) +
                           output("go_on", kBool) + output("next", kFloat, 3);
  constexpr int kGraphAttribute = 5;
  const std::string attribute =
      bytes(5, bytes(1, "body") + bytes(6, body) + number(20, kGraphAttribute));
  return model(node("Loop", {"trips", "", "x"}, "y", attribute) + input("x", kFloat, 3) +
               input("trips", kInt64) + output("y", kFloat, 3));
}

}  // namespace onnx_bytes
