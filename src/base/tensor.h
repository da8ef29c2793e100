// A dense, row-major array that owns its elements. Copies share them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/dims.h"
#include "base/dtype.h"
#include "base/memory.h"

namespace twite {

class Tensor {
 public:
  Tensor() = default;
  Tensor(DType dtype, const Dims& shape);  // Uninitialized.

  // Converts each value to `dtype`, as store_float and store_int do.
  static Tensor from_floats(DType dtype, const Dims& shape, std::span<const double> values);
  static Tensor from_ints(DType dtype, const Dims& shape, std::span<const int64_t> values);

  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  int64_t count() const { return element_count(shape_); }
  size_t bytes() const { return buffer_ ? buffer_->size() : 0; }
  std::byte* data() const { return buffer_ ? buffer_->data() : nullptr; }
  template <class T>
  T* as() const {
    return static_cast<T*>(static_cast<void*>(data()));
  }

  std::vector<double> to_floats() const;
  std::vector<int64_t> to_ints() const;

 private:
  DType dtype_ = DType::kUnknown;
  Dims shape_;
  std::shared_ptr<Buffer> buffer_;
};

// One element of any type, for code that need not be fast. None of these has undefined behaviour:
// a float becomes an integer by truncation, saturating at int64's (or uint64's) range, with NaN as
// 0; an integer that is too wide wraps; anything but 0 is true. uint64 travels as int64's bits.
double load_float(DType dtype, const void* data, int64_t index);
int64_t load_int(DType dtype, const void* data, int64_t index);
void store_float(DType dtype, void* data, int64_t index, double value);
void store_int(DType dtype, void* data, int64_t index, int64_t value);

// Casts `count` elements by the same rules. Fast from the 16-bit floats to float32.
void convert(DType from, const void* source, DType to, void* target, int64_t count);

}  // namespace twite
