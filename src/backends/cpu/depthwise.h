// Convolution with one input and one output channel in each group, and its gradients.
#pragma once

#include "backends/cpu/geometry.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"

namespace twite::cpu {

// Each is null unless the node, which is on float32, is of that kind.
KernelPtr compile_depthwise(const op::Conv& op, const Request& request);
KernelPtr compile_depthwise(const op::ConvTranspose& op, const Request& request);
KernelPtr compile_depthwise(const op::ConvWeightGradient& op, const Request& request);

// The kernel that slides along the rows of a window, and the tables that it follows. Its work comes
// in pieces, each a part of one row of outputs.
class DepthwiseWalk {
 public:
  struct Piece {
    int64_t first = 0;  // Among the geometry's output pixels.
    int64_t pixels = 0;
    size_t table_stride = 0;
  };

  // The geometry has outputs.
  DepthwiseWalk(const Kernels& kernels, const Geometry& geometry);

  const DepthwiseKernel& kernel() const { return *kernel_; }
  int64_t pieces() const { return walk_.rows() * of_row_.tasks; }
  int64_t longest_piece() const { return of_row_.end(0); }
  size_t table_rows() const { return to_size(walk_.taps()); }
  int64_t table_entries() const { return checked_mul(walk_.taps(), entries(longest_piece())); }

  // Fills the table for one piece. `zeros` is a pixel of padding.
  Piece prepare(int64_t piece, const float* image, const float* zeros, const float** table) const;

 private:
  // The length of one row of the table.
  int64_t entries(int64_t pixels) const { return (pixels - 1) * kernel_->step + kernel_->width; }

  const DepthwiseKernel* kernel_;
  Geometry walk_;  // What the table is filled from.
  Split of_row_;
};

// Says what to fetch during each turn of a walk. It takes the walk to move evenly through its input
// and its output, which is near enough.
class DepthwiseLookahead {
 public:
  DepthwiseLookahead() = default;
  DepthwiseLookahead(const Geometry& geometry, int64_t pieces, int64_t turns_each = 1);

  Stretch of_input(const float* x, int64_t turn) const { return input_.at(x, turn); }
  Stretch of_output(const float* y, int64_t turn) const { return output_.at(y, turn); }

 private:
  struct Pace {
    int64_t floats = 0;
    int64_t lead = 0;
    double each = 0;

    Stretch at(const float* tensor, int64_t turn) const;
  };

  Pace input_;
  Pace output_;
};

}  // namespace twite::cpu
