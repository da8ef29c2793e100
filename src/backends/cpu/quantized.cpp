#include "backends/cpu/quantized.h"

namespace twite::cpu {

bool takes_quantized(const Graph& /*graph*/, const Node& /*node*/) { return false; }

KernelPtr compile(const op::Quantized& /*op*/, const Request& /*request*/) { return nullptr; }
KernelPtr compile(const op::Quantize& /*op*/, const Request& /*request*/) { return nullptr; }
KernelPtr compile(const op::Dequantize& /*op*/, const Request& /*request*/) { return nullptr; }

}  // namespace twite::cpu
