// A tensor whose value is known at load, and whose elements are read only when they are needed.
//
// Most are weights that still lie in the file. A cast, a reshape or a scaling of one is again a
// Constant that computes as it is read, so a backend packs a folded weight piece by piece, and the
// weights are held once.
#pragma once

#include <memory>
#include <vector>

#include "base/source.h"
#include "base/tensor.h"

namespace twite {

class Constant {
 public:
  Constant(DType dtype, const Dims& shape, uint64_t fingerprint);
  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;
  virtual ~Constant() = default;

  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  int64_t count() const { return count_; }

  // Equal for constants made the same way from the same bytes, in any import of one open file.
  uint64_t fingerprint() const { return fingerprint_; }

  // Writes `count` elements from the `first` on, in row-major order. Safe from many threads. For a
  // 4-bit type `first` is even.
  virtual void read(int64_t first, int64_t count, void* target) const = 0;

  // All of it. The result may be shared, and must not be changed.
  virtual Tensor load() const;

  // How many views a read passes through.
  virtual int view_depth() const { return 0; }

  // Whether it is no tensor, but an importer's own stand-in for something else, such as a list.
  virtual bool is_placeholder() const { return false; }

 private:
  DType dtype_;
  Dims shape_;
  int64_t count_;
  uint64_t fingerprint_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

ConstantPtr constant_from(Tensor tensor);

// Little-endian elements at `offset`, at any alignment. Fails if they pass the source's end.
ConstantPtr stored_constant(SourcePtr source, uint64_t offset, DType dtype, const Dims& shape);

// Views. None reads anything until it is read. A long chain of them is loaded instead.
ConstantPtr reshaped_constant(ConstantPtr base, const Dims& shape);
ConstantPtr cast_constant(ConstantPtr base, DType dtype);
// Axis i of the result is axis order[i] of the base. Null where it could not be read piece by
// piece: if the first axis moves, its slices are huge, or the elements are narrower than a byte.
ConstantPtr transposed_constant(const ConstantPtr& base, const Dims& order);
// In float32, as op::Dequantize gives it. For a backend that packs such weights as floats.
ConstantPtr dequantized_constant(const ConstantPtr& base, const Tensor& scale,
                                 const Tensor& zero_point, int axis, int64_t block);
// For float32: each element is multiplied by the factor of its index along `axis`.
ConstantPtr scaled_constant(const ConstantPtr& base, int axis, std::vector<float> factors);

}  // namespace twite
