// The functions that rules.cpp chooses from, by the file that has them.
#pragma once

#include "backends/vulkan/lowering.h"

namespace twite::vulkan {

// elementwise.cpp
void record_function(Recorder& recorder);  // Map, Binary and Chain.
void record_select(Recorder& recorder);
void record_cast(Recorder& recorder);
std::unique_ptr<Packed> pack_scales(Packer& packer);
void record_quantization(Recorder& recorder);  // Quantize and Dequantize.
void record_rotary(Recorder& recorder);

// movement.cpp
void record_sizes(Recorder& recorder);
void record_iota(Recorder& recorder);
void record_transpose(Recorder& recorder);
void record_broadcast(Recorder& recorder);
void record_slice(Recorder& recorder);
void record_pad(Recorder& recorder);
void record_concat(Recorder& recorder);
std::unique_ptr<Packed> pack_table(Packer& packer);
void record_gather(Recorder& recorder);
void record_scatter(Recorder& recorder);

// along_axes.cpp
void record_reduce(Recorder& recorder);
void record_arg_reduce(Recorder& recorder);
void record_cumulative(Recorder& recorder);
void record_softmax(Recorder& recorder);
void record_normalize(Recorder& recorder);  // Over neighbouring axes.

// images.cpp
void record_pool(Recorder& recorder);
void record_resize(Recorder& recorder);

// selection.cpp
void record_top_k(Recorder& recorder);
void record_non_zero(Recorder& recorder);
void record_suppression(Recorder& recorder);

}  // namespace twite::vulkan
