// Operators that read or change a shape, and leave the elements in their order.
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

Results identity(const Call& call) { return {call.input(0)}; }

constexpr Operator kOperators[] = {
    {"Identity", identity, 1},
};

}  // namespace

std::span<const Operator> shape_operators() { return kOperators; }

}  // namespace twite::onnx
