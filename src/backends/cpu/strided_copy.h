// Copying between two strided views of one shape: the one mechanism behind transpose, slice,
// broadcast and concat, for elements of any size.
#pragma once

#include "backends/cpu/work.h"
#include "base/dims.h"

namespace twite::cpu {

class StridedCopy {
 public:
  // Strides count elements. The source's may be 0 or negative.
  StridedCopy(const Dims& shape, const Dims& source_strides, const Dims& target_strides,
              size_t element_bytes, int threads);

  void run(const void* source, void* target, Team& team) const;

 private:
  struct Axis {
    int64_t size = 1;
    int64_t source = 0;  // In bytes.
    int64_t target = 0;
  };

  void copy_block(const std::byte* source, std::byte* target, int64_t rows, int64_t columns) const;

  // A block is a piece of the plane of `rows_` and `columns_`, and the other axes are outside it.
  std::array<Axis, kMaxRank> outer_;
  int outer_rank_ = 0;
  Axis rows_;
  Axis columns_;
  int64_t unit_bytes_ = 0;  // What is contiguous on both sides.
  int64_t block_rows_ = 1;
  int64_t block_columns_ = 1;
  Split split_;
};

}  // namespace twite::cpu
