// A constant matrix of quantized weights, packed as kernels.h describes.
#pragma once

#include <optional>

#include "backends/cpu/narrow_weights/kernels.h"
#include "backends/cpu/quantized.h"
#include "base/checked.h"

namespace twite::cpu {

struct NarrowMatrix {
  int bits = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t lanes = 0;
  int64_t width = 0;           // Of a panel.
  std::vector<size_t> starts;  // Of the segments, and then the depth.
  int64_t steps = 0;           // In each segment.
  std::optional<int> zero;     // If all weights have the same zero point.
  std::shared_ptr<const Buffer> packed;

  int64_t panels() const { return ceil_div(columns, width); }
  int64_t segment_count() const { return std::ssize(starts) - 1; }
  int64_t header_words() const { return width + (zero ? 0 : lanes); }
  int64_t step_words() const { return width * bits / 4; }
  int64_t segment_words() const { return header_words() + steps * step_words(); }
  // Where a segment of a panel lies, in words.
  int64_t offset(int64_t panel, int64_t segment) const {
    return (panel * segment_count() + segment) * segment_words();
  }
  NarrowSegments segments(int64_t first, int64_t end) const {
    return {starts.data() + first, static_cast<size_t>(end - first), static_cast<size_t>(steps),
            !zero, zero.value_or(0)};
  }
};

// Reads and packs `weights` piece by piece, or finds them packed already. They are [depth,
// columns], or the other way if `transposed`. Absent if the scale changes so often along the depth
// that floats would be no larger.
std::optional<NarrowMatrix> pack_narrow(const Coded& weights, bool transposed, int vectors,
                                        const Request& request);

// Null where pack_narrow gives nothing. The kernel takes the operands of the float operator.
KernelPtr compile_narrow_matmul(const op::MatMul& op, const Coded& weights, const Request& request);

}  // namespace twite::cpu
