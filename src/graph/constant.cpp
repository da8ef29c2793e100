#include "graph/constant.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/hash.h"

namespace twite {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read as they are stored");

// A read passes through every view below it, so the chain's length bounds the recursion.
constexpr int kMaxViewDepth = 8;

enum Recipe : uint8_t { kInMemory = 1, kStored, kReshaped, kCast, kScaled };

uint64_t fingerprint_of(Recipe recipe, uint64_t origin, DType dtype, const Dims& shape) {
  uint64_t hash = hash_combine(hash_combine(recipe, origin), static_cast<uint64_t>(dtype));
  for (int64_t size : shape) hash = hash_combine(hash, static_cast<uint64_t>(size));
  return hash;
}

uint64_t byte_offset(DType dtype, int64_t element) {
  const auto bits = static_cast<uint64_t>(dtype_bits(dtype));
  const auto index = static_cast<uint64_t>(element);
  return bits < 8 ? index / (8 / bits) : index * (bits / 8);
}

class MemoryConstant final : public Constant {
 public:
  explicit MemoryConstant(Tensor tensor)
      : Constant(tensor.dtype(), tensor.shape(),
                 fingerprint_of(kInMemory, hash_bytes(0, tensor.data(), tensor.bytes()),
                                tensor.dtype(), tensor.shape())),
        tensor_(std::move(tensor)) {}

  void read(int64_t first, int64_t count, void* target) const override {
    if (count == 0) return;
    std::memcpy(target, tensor_.data() + byte_offset(dtype(), first), byte_size(dtype(), count));
  }
  Tensor load() const override { return tensor_; }

 private:
  Tensor tensor_;
};

class StoredConstant final : public Constant {
 public:
  StoredConstant(SourcePtr source, uint64_t offset, DType dtype, const Dims& shape)
      : Constant(
            dtype, shape,
            fingerprint_of(kStored, hash_combine(std::bit_cast<uintptr_t>(source.get()), offset),
                           dtype, shape)),
        source_(std::move(source)),
        offset_(offset) {}

  void read(int64_t first, int64_t count, void* target) const override {
    if (count == 0) return;
    source_->read(offset_ + byte_offset(dtype(), first), target, byte_size(dtype(), count));
  }

 private:
  SourcePtr source_;
  uint64_t offset_;
};

class View : public Constant {
 public:
  View(Recipe recipe, uint64_t detail, const ConstantPtr& base, DType dtype, const Dims& shape)
      : Constant(dtype, shape,
                 fingerprint_of(recipe, hash_combine(base->fingerprint(), detail), dtype, shape)),
        base_(base->view_depth() < kMaxViewDepth ? base : constant_from(base->load())) {}

  int view_depth() const final { return base_->view_depth() + 1; }

 protected:
  const Constant& base() const { return *base_; }

 private:
  ConstantPtr base_;
};

class ReshapedView final : public View {
 public:
  ReshapedView(const ConstantPtr& base, const Dims& shape)
      : View(kReshaped, 0, base, base->dtype(), shape) {}

  void read(int64_t first, int64_t count, void* target) const override {
    base().read(first, count, target);
  }
};

class CastView final : public View {
 public:
  CastView(const ConstantPtr& base, DType dtype) : View(kCast, 0, base, dtype, base->shape()) {}

  void read(int64_t first, int64_t count, void* target) const override {
    constexpr int64_t kPiece = int64_t{1} << 14;
    const DType from = base().dtype();
    // A read of 4-bit elements starts on a byte.
    const int64_t skip = dtype_bits(from) < 8 ? first % 2 : 0;
    const Buffer piece(byte_size(from, std::min(count + skip, kPiece)));
    int64_t done = 0;
    if (skip != 0 && count > 0) {
      base().read(first - 1, 2, piece.data());
      store_int(dtype(), target, done++, load_int(from, piece.data(), 1));
    }
    for (; done < count; done += kPiece) {
      const int64_t length = std::min(kPiece, count - done);
      base().read(first + done, length, piece.data());
      convert(from, piece.data(), dtype(),
              static_cast<std::byte*>(target) + byte_offset(dtype(), done), length);
    }
  }
};

class ScaledView final : public View {
 public:
  ScaledView(const ConstantPtr& base, int axis, std::vector<float> factors)
      : View(
            kScaled,
            hash_bytes(static_cast<uint64_t>(axis), factors.data(), factors.size() * sizeof(float)),
            base, DType::kF32, base->shape()),
        run_(element_count(shape(), axis + 1, shape().size())),
        factors_(std::move(factors)) {}

  void read(int64_t first, int64_t count, void* target) const override {
    if (count == 0) return;
    base().read(first, count, target);
    auto* next = static_cast<float*>(target);
    auto index = static_cast<size_t>(first / run_) % factors_.size();
    for (int64_t length = run_ - first % run_; count > 0; length = run_) {
      length = std::min(length, count);
      scale(next, length, factors_[index]);
      next += length;
      count -= length;
      if (++index == factors_.size()) index = 0;
    }
  }

 private:
  // Fixed-length blocks, which compilers vectorize even at -O2.
  static void scale(float* values, int64_t count, float factor) {
    constexpr int kBlock = 8;
    int64_t i = 0;
    for (; i + kBlock <= count; i += kBlock) {
      for (int j = 0; j < kBlock; ++j) values[i + j] *= factor;
    }
    for (; i < count; ++i) values[i] *= factor;
  }

  int64_t run_;  // How many elements in a row share a factor.
  std::vector<float> factors_;
};

}  // namespace

Constant::Constant(DType dtype, const Dims& shape, uint64_t fingerprint)
    : dtype_(dtype), shape_(shape), count_(element_count(shape)), fingerprint_(fingerprint) {}

Tensor Constant::load() const {
  Tensor tensor(dtype_, shape_);
  read(0, count_, tensor.data());
  return tensor;
}

ConstantPtr constant_from(Tensor tensor) {
  return std::make_shared<MemoryConstant>(std::move(tensor));
}

ConstantPtr stored_constant(SourcePtr source, uint64_t offset, DType dtype, const Dims& shape) {
  const uint64_t bytes = byte_size(dtype, element_count(shape));
  if (offset > source->size() || bytes > source->size() - offset) {
    fail(Code::kInvalidModel, "a weight of ", bytes, " bytes at byte ", offset,
         " runs past the end of ", source->description(), ", which has ", source->size(),
         ". The file is truncated: copy or download it again");
  }
  return std::make_shared<StoredConstant>(std::move(source), offset, dtype, shape);
}

ConstantPtr reshaped_constant(ConstantPtr base, const Dims& shape) {
  if (element_count(shape) != base->count()) {
    fail(Code::kInvalidModel, "cannot reshape ", base->shape(), " to ", shape);
  }
  if (shape == base->shape()) return base;
  return std::make_shared<ReshapedView>(base, shape);
}

ConstantPtr cast_constant(ConstantPtr base, DType dtype) {
  if (dtype == base->dtype()) return base;
  return std::make_shared<CastView>(base, dtype);
}

ConstantPtr scaled_constant(const ConstantPtr& base, int axis, std::vector<float> factors) {
  if (base->dtype() != DType::kF32 || axis < 0 || axis >= base->shape().size() ||
      std::cmp_not_equal(factors.size(), base->shape()[axis])) {
    fail(Code::kInternal, "cannot scale ", base->dtype(), ' ', base->shape(), " along axis ", axis,
         " by ", factors.size(), " factors");
  }
  return std::make_shared<ScaledView>(base, axis, std::move(factors));
}

}  // namespace twite
