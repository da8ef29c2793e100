#include "backends/cpu/strided_copy.h"

#include "backends/cpu/short_copy.h"
#include "backends/cpu/transpose.h"

namespace twite::cpu {
namespace {

// A block's two sides fit the level 1 cache together.
constexpr int64_t kBlockBytes = int64_t{16} * 1024;
constexpr int64_t kBlockSide = 64;

void copy_line(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
               int64_t count, int64_t bytes) {
  switch (bytes) {
    case 1:
      return copy_units<1>(from, from_stride, to, to_stride, count);
    case 2:
      return copy_units<2>(from, from_stride, to, to_stride, count);
    case 4:
      return copy_units<4>(from, from_stride, to, to_stride, count);
    case 8:
      return copy_units<8>(from, from_stride, to, to_stride, count);
    case 12:
      return copy_units<12>(from, from_stride, to, to_stride, count);
    case 16:
      return copy_units<16>(from, from_stride, to, to_stride, count);
    default:
      return copy_units<0>(from, from_stride, to, to_stride, count, to_size(bytes));
  }
}

}  // namespace

StridedCopy::StridedCopy(const Dims& shape, const Dims& source_strides, const Dims& target_strides,
                         size_t element_bytes, int threads)
    : unit_bytes_(static_cast<int64_t>(element_bytes)) {
  if (element_count(shape) == 0) return;
  for (int i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    const Axis axis{shape[i], source_strides[i] * unit_bytes_, target_strides[i] * unit_bytes_};
    Axis* last = outer_rank_ > 0 ? &outer_[outer_rank_ - 1] : nullptr;
    if (last && last->source == axis.source * axis.size &&
        last->target == axis.target * axis.size) {
      *last = {last->size * axis.size, axis.source, axis.target};
    } else {
      outer_[outer_rank_++] = axis;
    }
  }
  const auto take = [&](int index) {
    if (index < 0) return Axis{};
    std::rotate(outer_.begin() + index, outer_.begin() + index + 1, outer_.begin() + outer_rank_);
    return outer_[--outer_rank_];
  };

  columns_ = take(outer_rank_ - 1);
  const bool contiguous = columns_.source == unit_bytes_ && columns_.target == unit_bytes_;
  if (contiguous && columns_.size * unit_bytes_ <= kBlockBytes) {
    unit_bytes_ *= columns_.size;
    columns_ = take(outer_rank_ - 1);
  }
  // The columns run along the target. Where the source runs another way, that way is the rows.
  int across = outer_rank_ - 1;
  for (int i = 0; i < outer_rank_; ++i) {
    if (outer_[i].source == unit_bytes_) across = i;
  }
  rows_ = take(across);

  const int64_t units = std::max<int64_t>(kBlockBytes / unit_bytes_, 1);
  const int64_t least_rows = rows_.source == unit_bytes_ ? std::min(rows_.size, kBlockSide) : 1;
  block_columns_ = std::clamp<int64_t>(units / least_rows / 4 * 4, 4, INT32_MAX);
  block_columns_ = std::min(block_columns_, columns_.size);
  block_rows_ = std::min(std::max(least_rows, units / block_columns_ / 4 * 4), rows_.size);

  int64_t blocks = ceil_div(rows_.size, block_rows_) * ceil_div(columns_.size, block_columns_);
  for (int i = 0; i < outer_rank_; ++i) blocks *= outer_[i].size;
  split_ = split_work(blocks, ceil_div(block_rows_ * block_columns_ * unit_bytes_, 4), threads);
}

void StridedCopy::copy_block(const std::byte* source, std::byte* target, int64_t rows,
                             int64_t columns) const {
  if (unit_bytes_ == 4 && rows_.source == 4 && columns_.target == 4) {
    transpose_words(source, columns_.source / 4, target, rows_.target / 4, columns, rows);
  } else if (unit_bytes_ == 1 && rows_.source == 1 && columns_.target == 1) {
    transpose_bytes(source, columns_.source, target, rows_.target, columns, rows);
  } else if (columns_.source == unit_bytes_ && columns_.target == unit_bytes_) {
    copy_line(source, rows_.source, target, rows_.target, rows, columns * unit_bytes_);
  } else {
    for (int64_t r = 0; r < rows; ++r) {
      copy_line(source + r * rows_.source, columns_.source, target + r * rows_.target,
                columns_.target, columns, unit_bytes_);
    }
  }
}

void StridedCopy::run(const void* source, void* target, Team& team) const {
  const int64_t column_blocks = ceil_div(columns_.size, block_columns_);
  const int64_t row_blocks = ceil_div(rows_.size, block_rows_);
  split_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t column = block % column_blocks * block_columns_;
      const int64_t row = block / column_blocks % row_blocks * block_rows_;
      int64_t from = row * rows_.source + column * columns_.source;
      int64_t to = row * rows_.target + column * columns_.target;
      int64_t rest = block / column_blocks / row_blocks;
      for (int i = outer_rank_ - 1; i >= 0; --i) {
        from += rest % outer_[i].size * outer_[i].source;
        to += rest % outer_[i].size * outer_[i].target;
        rest /= outer_[i].size;
      }
      copy_block(static_cast<const std::byte*>(source) + from, static_cast<std::byte*>(target) + to,
                 std::min(block_rows_, rows_.size - row),
                 std::min(block_columns_, columns_.size - column));
    }
  });
}

}  // namespace twite::cpu
