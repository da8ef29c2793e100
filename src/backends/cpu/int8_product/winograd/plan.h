// How a convolution is cut into patches, its depth into chunks, and the work into tasks.
#pragma once

#include "backends/cpu/int8_product/winograd/winograd.h"
#include "backends/cpu/work.h"

namespace twite::cpu::int8_product {

struct PatchPlan {
  // An axis that the form leaves alone has one point, one tap and one result.
  struct Side {
    int64_t points = 1;
    int64_t taps = 1;
    int64_t results = 1;
    int64_t pieces = 1;   // Of the window.
    int64_t patches = 1;  // Of an image.
  };

  const PatchForm* form = nullptr;
  Side down;
  Side across;
  int64_t patches = 0;
  int64_t piece_chunks = 0;
  int64_t chunks = 0;
  int64_t span = 0;     // The chunks whose weights have their terms in the cache together.
  int64_t segment = 0;  // The chunks that one sum may take: all, or a multiple of the span.
  int64_t panel_slabs = 0;
  int64_t slabs = 0;
  double weight_vectors = 0;  // Of all terms of a slab.
  // A task is one block of patches, whose terms it makes, and one share of the slabs.
  Split blocks;
  Split shares;
  double cycles = 0;  // Of the slowest thread.

  int64_t block_patches() const { return ceil_div(patches, blocks.tasks); }
};

// Absent unless it clearly beats the direct product.
std::optional<PatchPlan> plan_patches(const PatchLayer& layer, const Geometry& geometry,
                                      int threads);

}  // namespace twite::cpu::int8_product
