// Where the rows or the columns of a matrix lie, when each of them stands for several axes.
#pragma once

#include <array>
#include <initializer_list>

#include "backends/cpu/work.h"

namespace twite::cpu {

// Maps an index, counted row-major over up to four axes, to an offset.
class Walk {
 public:
  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;
  };

  // From the outermost axis in. Those that continue each other become one.
  Walk(std::initializer_list<Axis> axes) {
    for (const Axis& axis : axes) {
      size_ = checked_mul(size_, axis.size);
      if (axis.size <= 1) continue;
      if (rank_ > 0 && axes_[rank_ - 1].stride == axis.size * axis.stride) {
        axes_[rank_ - 1] = {axes_[rank_ - 1].size * axis.size, axis.stride};
      } else {
        axes_[rank_++] = axis;
      }
    }
    if (rank_ == 0) axes_[rank_++] = {1, 1};
  }

  int64_t size() const { return size_; }
  bool is_even() const { return rank_ == 1; }
  bool is_dense() const { return is_even() && stride() == 1; }
  int64_t stride() const { return axes_[rank_ - 1].stride; }  // Of the innermost axis.

  int64_t offset(int64_t index) const {
    int64_t sum = 0;
    for (int i = rank_ - 1; i > 0; --i) {
      sum += index % axes_[i].size * axes_[i].stride;
      index /= axes_[i].size;
    }
    return sum + index * axes_[0].stride;
  }

  // to[i] = base + the offset of index first + i, for i below `count`.
  template <class Place>
  void fill(Place base, int64_t first, int64_t count, Place* to) const {
    const int inner = rank_ - 1;
    std::array<int64_t, kMostAxes> at{};
    for (int i = inner; i > 0; --i) {
      at[i] = first % axes_[i].size;
      first /= axes_[i].size;
    }
    at[0] = first;
    const size_t step = to_size(stride());
    while (count > 0) {
      size_t offset = 0;
      for (int i = 0; i <= inner; ++i) offset += to_size(at[i] * axes_[i].stride);
      const int64_t length = std::min(count, axes_[inner].size - at[inner]);
      for (int64_t i = 0; i < length; ++i, offset += step) *to++ = base + offset;
      count -= length;
      at[inner] = 0;
      for (int i = inner - 1; i >= 0 && ++at[i] == axes_[i].size; --i) at[i] = 0;
    }
  }

 private:
  static constexpr int kMostAxes = 4;

  std::array<Axis, kMostAxes> axes_;
  int rank_ = 0;
  int64_t size_ = 1;
};

}  // namespace twite::cpu
