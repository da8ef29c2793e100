// One spatial axis of a depthwise convolution, cut into tiles, and where each tile is staged.
#pragma once

#include <vector>

#include "backends/cpu/geometry.h"
#include "backends/cpu/int8_depthwise/kernels.h"
#include "backends/cpu/work.h"
#include "base/budget_vector.h"

namespace twite::cpu {

// The inputs that a tap reads are staged in a segment, which taps share where theirs would overlap.
// It holds every stride-th input, or all of them where the window reads them all.
class StagedAxis {
 public:
  // The part of a segment that one tile needs.
  struct Piece {
    StagedSpan span;
    size_t source;  // The input's index at the first place inside.
    size_t place;   // In staged elements.
  };

  StagedAxis() = default;
  // Staged places are `pitch` elements apart. Each segment is followed by `slack` elements. With
  // `adjacent`, neighbouring outputs must read neighbouring places.
  StagedAxis(const Geometry::Axis& axis, int64_t tile, int64_t pitch, int64_t slack, bool adjacent);

  int64_t tiles() const { return ceil_div(outputs_, tile_); }
  size_t first(int64_t tile) const { return to_size(tile * tile_); }
  size_t length(int64_t tile) const { return to_size(std::min(tile_, outputs_ - tile * tile_)); }
  std::span<const Piece> pieces(int64_t tile) const {
    return {pieces_.data() + to_size(tile) * segments_, segments_};
  }

  int64_t elements() const { return elements_; }
  size_t source_step() const { return to_size(source_step_); }  // Inputs, from place to place.
  size_t output_step() const { return output_step_; }           // Elements, from output to output.
  size_t place_of_tap(int64_t tap) const { return taps_[to_size(tap)]; }

 private:
  int64_t outputs_ = 0;
  int64_t tile_ = 1;
  int64_t elements_ = 0;
  int64_t source_step_ = 1;
  size_t output_step_ = 0;
  size_t segments_ = 0;
  std::vector<size_t> taps_;
  BudgetVector<Piece> pieces_;
};

}  // namespace twite::cpu
