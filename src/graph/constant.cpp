#include "graph/constant.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "base/hash.h"

namespace twite {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read as they are stored");

// A read passes through every view below it, so the chain's length bounds the recursion.
constexpr int kMaxViewDepth = 8;

enum Recipe : uint8_t {
  kInMemory = 1,
  kStored,
  kReshaped,
  kCast,
  kScaled,
  kTransposed,
  kDequantized
};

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

uint64_t hash_of(uint64_t seed, const Tensor& tensor) {
  return fingerprint_of(kInMemory, hash_bytes(seed, tensor.data(), tensor.bytes()), tensor.dtype(),
                        tensor.shape());
}

// The first axis stays first, so a read needs only the slices of it that it touches.
class TransposedView final : public View {
 public:
  TransposedView(const ConstantPtr& base, const Dims& order, const Dims& shape)
      : View(kTransposed, fingerprint_of(kTransposed, 0, DType::kUnknown, order), base,
             base->dtype(), shape) {
    const int rank = order.size();
    const int64_t slice = element_count(shape, 1, rank);
    places_.reserve(checked_cast<size_t>(slice));
    places_.push_back(0);
    for (int axis = rank - 1; axis > 0; --axis) {
      const int64_t stride = element_count(base->shape(), static_cast<int>(order[axis]) + 1, rank);
      const size_t inner = places_.size();
      for (int64_t i = 1; i < shape[axis]; ++i) {
        for (size_t j = 0; j < inner; ++j) {
          places_.push_back(places_[j] + static_cast<int32_t>(i * stride));
        }
      }
    }
  }

  void read(int64_t first, int64_t count, void* target) const override {
    if (count == 0) return;
    const int64_t slice = std::ssize(places_);
    const int64_t begin = first - first % slice;
    const int64_t length = round_up(first + count, slice) - begin;
    const Buffer stored(byte_size(dtype(), length));
    base().read(begin, length, stored.data());
    const auto gather = [&]<size_t Bytes>() {
      const std::byte* from = stored.data();
      auto place = static_cast<size_t>(first - begin);
      auto* to = static_cast<std::byte*>(target);
      for (int64_t i = 0; i < count; ++i, to += Bytes) {
        std::memcpy(to, from + static_cast<size_t>(places_[place]) * Bytes, Bytes);
        if (++place < places_.size()) continue;
        place = 0;
        from += places_.size() * Bytes;
      }
    };
    switch (dtype_bits(dtype())) {
      case 8:
        return gather.template operator()<1>();
      case 16:
        return gather.template operator()<2>();
      case 32:
        return gather.template operator()<4>();
      default:
        return gather.template operator()<8>();
    }
  }

 private:
  std::vector<int32_t> places_;  // For each element of a slice, where the base has it.
};

Tensor as_float32(const Tensor& tensor) {
  if (tensor.dtype() == DType::kF32) return tensor;
  Tensor floats(DType::kF32, tensor.shape());
  convert(tensor.dtype(), tensor.data(), DType::kF32, floats.data(), tensor.count());
  return floats;
}

class DequantizedView final : public View {
 public:
  DequantizedView(const ConstantPtr& base, const Tensor& scale, const Tensor& zero_point, int axis,
                  int64_t block)
      : View(
            kDequantized,
            hash_of(hash_of(hash_combine(static_cast<uint64_t>(axis), static_cast<uint64_t>(block)),
                            scale),
                    zero_point),
            cast_constant(base, DType::kF32), DType::kF32, base->shape()),
        scale_(as_float32(scale)),
        zero_(as_float32(zero_point)),
        axis_(axis),
        block_(block) {}

  void read(int64_t first, int64_t count, void* target) const override {
    base().read(first, count, target);
    const auto* scales = static_cast<const float*>(static_cast<const void*>(scale_.data()));
    const auto* zeros = static_cast<const float*>(static_cast<const void*>(zero_.data()));
    auto* next = static_cast<float*>(target);
    if (block_ == 1 && scale_.shape() == shape()) {
      for (int64_t i = 0; i < count; ++i)
        next[i] = (next[i] - zeros[first + i]) * scales[first + i];
      return;
    }
    // The axes from `last` on share an entry.
    int last = shape().size();
    while (last > 0 && scale_.shape()[last - 1] == 1) --last;
    const int64_t run = element_count(shape(), last, shape().size());
    for (const int64_t end = first + count; first < end;) {
      int64_t entry = 0;
      int64_t stride = 1;
      int64_t rest = first / run;
      for (int axis = last - 1; axis >= 0; rest /= shape()[axis--]) {
        if (scale_.shape()[axis] == 1) continue;
        entry += rest % shape()[axis] / (axis == axis_ ? block_ : 1) * stride;
        stride *= scale_.shape()[axis];
      }
      const int64_t length = std::min(run - first % run, end - first);
      for (int64_t i = 0; i < length; ++i) next[i] = (next[i] - zeros[entry]) * scales[entry];
      next += length;
      first += length;
    }
  }

 private:
  Tensor scale_;
  Tensor zero_;
  int axis_;
  int64_t block_;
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

ConstantPtr transposed_constant(const ConstantPtr& base, const Dims& order) {
  constexpr int64_t kLargestSlice = int64_t{1} << 18;
  if (order == Dims::range(order.size())) return base;
  Dims shape;
  for (const int64_t axis : order) shape.push_back(base->shape()[static_cast<int>(axis)]);
  if (order[0] != 0 || dtype_bits(base->dtype()) < 8 || base->count() == 0 ||
      base->count() / shape[0] > kLargestSlice) {
    return nullptr;
  }
  return std::make_shared<TransposedView>(base, order, shape);
}

ConstantPtr dequantized_constant(const ConstantPtr& base, const Tensor& scale,
                                 const Tensor& zero_point, int axis, int64_t block) {
  return std::make_shared<DequantizedView>(base, scale, zero_point, axis, block);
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
