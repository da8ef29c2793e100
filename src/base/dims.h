// A short list with one integer for each axis: sizes, strides, an index, a permutation.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace twite {

// Lowering can double a rank (Tile does), so this admits files of rank 6 whatever they do.
inline constexpr int kMaxRank = 12;

[[noreturn]] void fail_rank(size_t rank);

// Never allocates, so kernels can use it while they run.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> items) : Dims(std::span(items.begin(), items.size())) {}
  explicit Dims(std::span<const int64_t> items) {
    if (items.size() > kMaxRank) fail_rank(items.size());
    for (int64_t item : items) items_[size_++] = item;
  }
  static Dims filled(int rank, int64_t value) {
    Dims dims;
    for (int i = 0; i < rank; ++i) dims.push_back(value);
    return dims;
  }
  // 0, 1, ... rank - 1
  static Dims range(int rank) {
    Dims dims;
    for (int i = 0; i < rank; ++i) dims.push_back(i);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t i) { return items_[static_cast<size_t>(i)]; }
  const int64_t& operator[](int64_t i) const { return items_[static_cast<size_t>(i)]; }
  int64_t& back() { return (*this)[size_ - 1]; }
  const int64_t& back() const { return (*this)[size_ - 1]; }
  int64_t* begin() { return items_.data(); }
  int64_t* end() { return items_.data() + size_; }
  const int64_t* begin() const { return items_.data(); }
  const int64_t* end() const { return items_.data() + size_; }
  const int64_t* data() const { return items_.data(); }
  bool contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) fail_rank(kMaxRank + 1);
    items_[size_++] = value;
  }
  void pop_back() { --size_; }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<int64_t, kMaxRank> items_{};
  int size_ = 0;
};

// The product of all sizes, or of the axes from `first` up to but not including `last`. A negative
// size is an error, and so is an overflow of the nonzero sizes' product.
int64_t element_count(const Dims& shape);
int64_t element_count(const Dims& shape, int first, int last);

// The distance in elements between neighbours along each axis of a row-major array.
Dims dense_strides(const Dims& shape);

// Axis i of the result is axis order[i] of `dims`.
Dims permuted(const Dims& dims, const Dims& order);
Dims inverse_permutation(const Dims& order);

void append(std::string& out, const Dims& dims);  // "[1, 3, 224]"

}  // namespace twite
