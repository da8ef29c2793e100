// Weights in the order in which the dot kernels read them.
//
// A panel is the weights of one register tile's columns: [tap][input channel][column]. The input
// channels are cut into chunks, so that a panel and the pixels that it meets stay in cache. The
// whole is [group][chunk][panel], which a product reads from start to end.
#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

struct Packing {
  int64_t groups = 1;
  int64_t outputs = 0;  // For each group, as are the inputs.
  int64_t inputs = 0;
  int64_t taps = 1;
  int64_t padded_outputs = 0;  // To whole vectors.
  int64_t panel = 0;           // Columns in each panel but the last.
  int64_t chunk = 0;           // Input channels in each chunk but the last.

  int64_t floats() const;
  int64_t panel_width(int64_t output) const { return std::min(panel, padded_outputs - output); }
  int64_t chunk_depth(int64_t input) const { return std::min(chunk, inputs - input); }
  // Where the panel that starts at this input and output lies.
  int64_t offset(int64_t group, int64_t input, int64_t output) const {
    return ((group * inputs + input) * padded_outputs + output * chunk_depth(input)) * taps;
  }
};

Packing choose_packing(const Kernels& kernels, int64_t groups, int64_t outputs, int64_t inputs,
                       int64_t taps);

// How the weights lie before packing: [groups * outputs][inputs][stored taps], or with `by_input`
// [groups * inputs][outputs][stored taps].
struct WeightOrder {
  bool by_input = false;
  int64_t stored_taps = 1;
  std::vector<int64_t> taps{0};  // For each packed tap, the stored one.
};

// For a convolution's weights as they are.
WeightOrder all_taps(int64_t taps);

// Packs weights that are in memory.
void pack(const Packing& packing, const WeightOrder& order, const float* weights, float* packed,
          Team& team);

// Reads and packs a constant piece by piece.
void pack(const Packing& packing, const WeightOrder& order, const Constant& weights, float* packed,
          Team& team);

// The same into a buffer of its own, unless that exists already.
std::shared_ptr<const Buffer> pack_constant(const Packing& packing, const WeightOrder& order,
                                            const Constant& weights, const CompileContext& context);

}  // namespace twite::cpu
