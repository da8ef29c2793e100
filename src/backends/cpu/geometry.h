// A window's walk over a channels-last image, and the tables of pointers that kernels follow.
//
// A table holds, for each tap of the window and each output pixel, the address of the input pixel,
// or that of a row of padding. It is made for a block of pixels just before they are computed, so
// no image is ever unfolded, and no table outgrows the level 1 cache.
#pragma once

#include <array>

#include "backends/backend.h"

namespace twite::cpu {

struct Geometry {
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad = 0;  // Before the input. It may be negative.
    // Output o is stored at first + o * step of `extent`. Only a transposed convolution's phases
    // leave gaps.
    int64_t first = 0;
    int64_t step = 1;
    int64_t extent = 1;

    int64_t source(int64_t o, int64_t k) const { return o * stride - pad + k * dilation; }
    bool inside(int64_t i) const { return i >= 0 && i < input; }
  };

  int64_t batch = 1;
  std::array<Axis, 3> axes;  // Depth, height and width. A window with fewer has the last ones.
  int64_t channels = 0;      // Of the input.

  const Axis& width() const { return axes[2]; }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t rows() const { return batch * axes[0].output * axes[1].output; }
  int64_t pixels() const { return rows() * width().output; }
  bool has_gaps() const { return axes[0].step * axes[1].step * axes[2].step != 1; }

  // Where the output's pixel is stored, in pixels.
  int64_t place(int64_t pixel) const;
};

// For a convolution or a pooling from the first operand to the result, or to another `output`.
Geometry window_geometry(const Window& window, const BindContext& context);
Geometry window_geometry(const Window& window, const BindContext& context, const Dims& output);

// The rows of a matrix as an image of one row.
Geometry matrix_geometry(int64_t rows, int64_t columns);

// A pointwise convolution as a plain matrix, which needs no walk over rows. Any other stays as it
// is.
Geometry flattened(const Geometry& geometry);

// Room for a small table on the stack, which stays in its thread's cache from step to step. Scratch
// memory is part of the arena, and another core has often written it last.
class TableRoom {
 public:
  const float** or_else(int64_t entries, const float** scratch) {
    return entries <= std::ssize(entries_) ? entries_.data() : scratch;
  }

 private:
  std::array<const float*, 1024> entries_;
};

// Fills table[tap * count + i] for the `count` output pixels from `first` on. Taps outside the
// image get `padding`.
void fill_table(const Geometry& geometry, const float* image, const float* padding, int64_t first,
                int64_t count, const float** table);

// The same with one entry for each row of the window, whose pixels lie one after another when the
// width's dilation is 1. A row that the image's side cuts is put together in `pieces`, which has
// room for one row of the window for each entry. `zeros` is as long as such a row.
void fill_row_table(const Geometry& geometry, const float* image, const float* zeros, int64_t first,
                    int64_t count, const float** table, float* pieces);

}  // namespace twite::cpu
