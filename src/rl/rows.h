// A table of plain values that grows by rows, within the process's memory budget.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "base/checked.h"
#include "base/memory.h"
#include "train/checkpoint.h"

namespace twite::rl {

template <class T, DType kDType>
class Rows {
 public:
  explicit Rows(int64_t width = 1) : width_(width) {}

  std::span<T> operator[](int64_t row) const {
    return {buffer_.as<T>() + row * width_, static_cast<size_t>(width_)};
  }
  T& at(int64_t row) const { return buffer_.as<T>()[row]; }  // For a width of 1.

  // Makes room for `rows`, and keeps the first `used`. A failure changes nothing.
  void reserve(int64_t rows, int64_t used) {
    const size_t bytes = byte_size(kDType, checked_mul(rows, width_));
    if (bytes <= buffer_.size()) return;
    Buffer larger(bytes);
    if (used > 0) std::memcpy(larger.data(), buffer_.data(), byte_size(kDType, used * width_));
    buffer_ = std::move(larger);
  }

  void save(safetensors::Contents& contents, std::string name, int64_t rows) const {
    contents.tensors.push_back({std::move(name), kDType, {rows, width_}, buffer_.data()});
  }
  void restore(const safetensors::File& file, const std::string& name, int64_t rows) {
    const Constant& saved = train::saved_tensor(file, name, kDType, {rows, width_});
    reserve(rows, 0);
    if (rows > 0) saved.read(0, saved.count(), buffer_.data());
  }

 private:
  int64_t width_;
  Buffer buffer_{0};
};

using FloatRows = Rows<float, DType::kF32>;
using ByteRows = Rows<uint8_t, DType::kU8>;
using IntRows = Rows<int32_t, DType::kI32>;

// How many rows to make room for, when `needed` do not fit. Doubling makes growth rare.
inline int64_t next_room(int64_t needed) {
  int64_t room = 64;
  while (room < needed) room *= 2;
  return room;
}

}  // namespace twite::rl
