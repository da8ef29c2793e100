#include "backends/cpu/axis_fold.h"

namespace twite::cpu {
namespace {

constexpr int64_t kSegmentElements = int64_t{1} << 15;
constexpr int64_t kLeastSegmentRows = 64;

// Segments are of one length, and even in number, so that threads get equal parts.
int64_t rows_in_segment(int64_t rows, int64_t columns) {
  const int64_t most = std::max(kSegmentElements / columns, kLeastSegmentRows);
  return rows <= most ? rows : ceil_div(rows, round_up(ceil_div(rows, most), 2));
}

}  // namespace

AxisFold::AxisFold(const Kernels& kernels, int64_t outer, int64_t rows, int64_t columns,
                   int threads, ScratchLayout& scratch)
    : kernels_(&kernels),
      outer_(outer),
      rows_(rows),
      columns_(columns),
      segment_rows_(rows_in_segment(rows, columns)),
      segments_(ceil_div(rows, segment_rows_)),
      split_(split_work(outer * segments_, segment_rows_ * columns, threads)),
      partial_(scratch.add<float>(segments_ > 1 ? outer * segments_ * columns : 0)) {}

void AxisFold::run(Fold fold, const float* x, const float* center, float scale, float* y,
                   const Scratch& scratch, Team& team) const {
  const auto fold_one = [&](Fold how, const float* from, int64_t rows, const float* middle,
                            float factor, float* to) {
    if (columns_ == 1) {
      kernels_->fold_rows[how](from, 1, to_size(rows), middle, factor, to);
    } else {
      kernels_->fold_columns[how](from, to_size(rows), to_size(columns_), middle, factor, to);
    }
  };

  const bool segmented = segments_ > 1;
  float* partial = segmented ? partial_.in(scratch) : y;
  split_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
    if (columns_ == 1 && !segmented) {
      kernels_->fold_rows[fold](x + begin * rows_, to_size(end - begin), to_size(rows_),
                                center ? center + begin : nullptr, scale, y + begin);
      return;
    }
    // From the end, which the step before has left in cache.
    for (int64_t item = end - 1; item >= begin; --item) {
      const int64_t outer = item / segments_;
      const int64_t row = item % segments_ * segment_rows_;
      fold_one(fold, x + (outer * rows_ + row) * columns_, std::min(segment_rows_, rows_ - row),
               center ? center + outer * columns_ : nullptr, segmented ? 1 : scale,
               partial + item * columns_);
    }
  });
  for (int64_t outer = 0; segmented && outer < outer_; ++outer) {
    fold_one(fold == kFoldSquares ? kFoldSum : fold, partial + outer * segments_ * columns_,
             segments_, nullptr, scale, y + outer * columns_);
  }
}

}  // namespace twite::cpu
