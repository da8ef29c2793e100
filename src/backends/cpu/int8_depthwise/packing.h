// An integer depthwise convolution's weights, scales and bias, as the blocks that its strips read.
#pragma once

#include "backends/cpu/int8_depthwise/kernels.h"
#include "backends/cpu/quantized.h"

namespace twite::cpu {

struct PackedDepthwise {
  const DepthwiseForm* form = nullptr;
  int64_t channels = 0;  // Of the result.
  bool slides = false;
  // Whether strips run on from one pixel into the next. The blocks then repeat the channels until
  // they end with a strip.
  bool flat = false;
  std::vector<int64_t> taps;  // A group for each term, in the window's order. -1 is no tap.
  size_t block_bytes = 0;
  int64_t blocks = 0;
  ByteRange range;
  std::shared_ptr<const Buffer> buffer;
};

// Absent if a scale is so large that a result could overflow before it is clamped, or if the
// clamp leaves no integer.
std::optional<PackedDepthwise> pack_depthwise(const QuantizedNode& node, const Request& request);

}  // namespace twite::cpu
