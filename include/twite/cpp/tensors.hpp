// Element types and lists of tensors. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_TENSORS_HPP
#define TWITE_CPP_TENSORS_HPP

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core.hpp"

namespace twite {
inline namespace v1 {

enum class DType : twite_dtype {
  kUnknown = TWITE_DTYPE_UNKNOWN,
  kFloat32 = TWITE_DTYPE_FLOAT32,
  kFloat16 = TWITE_DTYPE_FLOAT16,
  kBfloat16 = TWITE_DTYPE_BFLOAT16,
  kFloat64 = TWITE_DTYPE_FLOAT64,
  kInt8 = TWITE_DTYPE_INT8,
  kUint8 = TWITE_DTYPE_UINT8,
  kInt16 = TWITE_DTYPE_INT16,
  kUint16 = TWITE_DTYPE_UINT16,
  kInt32 = TWITE_DTYPE_INT32,
  kUint32 = TWITE_DTYPE_UINT32,
  kInt64 = TWITE_DTYPE_INT64,
  kUint64 = TWITE_DTYPE_UINT64,
  kBool = TWITE_DTYPE_BOOL,
  kInt4 = TWITE_DTYPE_INT4,
  kUint4 = TWITE_DTYPE_UINT4,
};

// NumPy's name for the type, such as "float32".
inline const char* name_of(DType dtype) {
  return twite_dtype_name(static_cast<twite_dtype>(dtype));
}
inline size_t bits_of(DType dtype) { return twite_dtype_bits(static_cast<twite_dtype>(dtype)); }

// The element type that a C++ type stands for.
template <typename T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  static_assert(std::is_arithmetic_v<U> && !std::is_same_v<U, long double> && sizeof(U) <= 8 &&
                    !std::is_same_v<U, char>,  // Its sign differs between x86 and Arm.
                "not an element type: use the overload that takes a DType");
  constexpr bool kSigned = std::is_signed_v<U>;
  if (std::is_same_v<U, bool>) return DType::kBool;
  if (std::is_floating_point_v<U>) {
    return sizeof(U) == 2 ? DType::kFloat16 : sizeof(U) == 4 ? DType::kFloat32 : DType::kFloat64;
  }
  if (sizeof(U) == 1) return kSigned ? DType::kInt8 : DType::kUint8;
  if (sizeof(U) == 2) return kSigned ? DType::kInt16 : DType::kUint16;
  if (sizeof(U) == 4) return kSigned ? DType::kInt32 : DType::kUint32;
  return kSigned ? DType::kInt64 : DType::kUint64;
}

// A view of someone else's array. In C++20 it converts to std::span.
template <typename T>
class Span {
 public:
  Span() = default;
  Span(T* data, size_t size) : data_(data), size_(size) {}

  T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }
  std::vector<std::remove_cv_t<T>> to_vector() const { return {begin(), end()}; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

// A shape as an argument: `{1, 3, 224, 224}`, a vector, or another tensor's. Never keep one.
class ShapeRef : public Span<const int64_t> {
 public:
  ShapeRef(std::initializer_list<int64_t> sizes) : Span(sizes.begin(), sizes.size()) {}
  ShapeRef(const std::vector<int64_t>& sizes) : Span(sizes.data(), sizes.size()) {}
  ShapeRef(Span<const int64_t> sizes) : Span(sizes) {}
};

// How integers stand for real numbers: real = (integer - zero point) * scale.
struct Quantization {
  std::vector<float> scales;  // One, or one for each index along `axis`.
  std::vector<int32_t> zero_points;
  size_t axis = 0;
};

namespace detail {

inline std::optional<Quantization> copy_quantization(const twite_quantization* how) {
  if (!how) return std::nullopt;
  return Quantization{Span(how->scales, how->count).to_vector(),
                      Span(how->zero_points, how->count).to_vector(), how->axis};
}

}  // namespace detail

// A view of one tensor in a list, valid until that list is next changed.
class TensorView {
 public:
  explicit TensorView(const twite_tensor* tensor) : tensor_(tensor) {}

  const char* name() const { return tensor_->name; }
  DType dtype() const { return static_cast<DType>(tensor_->dtype); }
  Span<const int64_t> shape() const { return {tensor_->shape, tensor_->rank}; }
  void* data() const { return tensor_->data; }
  size_t bytes() const { return tensor_->bytes; }

  // That of a model's quantized output.
  std::optional<Quantization> quantization() const {
    return detail::copy_quantization(tensor_->quantization);
  }

  // The elements of any type as floats. Those of a quantized output become real numbers.
  std::vector<float> to_floats() const {
    size_t count = 1;
    for (const int64_t size : shape()) count *= static_cast<size_t>(size);
    std::vector<float> floats(count);
    to_floats(floats.data(), count);
    return floats;
  }
  void to_floats(float* floats, size_t count) const {
    detail::check(twite_tensor_to_floats(tensor_, floats, count));
  }

  // The elements, in row-major order. Throws unless they are of type T.
  template <typename T>
  Span<T> values() const {
    if (dtype() != dtype_of<T>()) {
      throw Error(Status::kInvalidArgument, std::string("tensor \"") + name() + "\" holds " +
                                                name_of(dtype()) + ", not " +
                                                name_of(dtype_of<T>()));
    }
    return {static_cast<T*>(data()), bytes() / sizeof(T)};
  }

 private:
  const twite_tensor* tensor_;
};

// Named tensors in the order of their arrival: the inputs or the outputs of a call. The name ""
// stands for the input of a model that has only one.
class Tensors {
 public:
  class Iterator {
   public:
    Iterator(const Tensors* list, size_t index) : list_(list), index_(index) {}
    TensorView operator*() const { return (*list_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    bool operator!=(const Iterator& other) const { return index_ != other.index_; }

   private:
    const Tensors* list_;
    size_t index_;
  };

  // Adds a copy of `values`, which is any contiguous container, or replaces the tensor of that
  // name.
  template <typename Container>
  Tensors& set(const std::string& name, const Container& values, ShapeRef shape) {
    using T = std::remove_pointer_t<decltype(values.data())>;
    return set(name, dtype_of<T>(), shape, values.data(), values.size() * sizeof(T));
  }
  Tensors& set(const std::string& name, DType dtype, ShapeRef shape, const void* data,
               size_t bytes) {
    detail::check(twite_tensors_set(handle(), detail::c_string(name),
                                    static_cast<twite_dtype>(dtype), shape.data(), shape.size(),
                                    data, bytes));
    return *this;
  }

  // The same without the copy: the memory must outlive its place in the list. A run reads a lent
  // input, and writes a lent output in place.
  template <typename Container>
  Tensors& lend(const std::string& name, Container& values, ShapeRef shape) {
    using T = std::remove_pointer_t<decltype(values.data())>;
    return lend(name, dtype_of<T>(), shape, values.data(), values.size() * sizeof(T));
  }
  Tensors& lend(const std::string& name, DType dtype, ShapeRef shape, void* data, size_t bytes) {
    detail::check(twite_tensors_lend(handle(), detail::c_string(name),
                                     static_cast<twite_dtype>(dtype), shape.data(), shape.size(),
                                     data, bytes));
    return *this;
  }

  // Plain values, for inputs that were fixed at export.
  Tensors& set_none(const std::string& name) { return put(twite_tensors_set_none, name); }
  Tensors& set_bool(const std::string& name, bool value) {
    return put(twite_tensors_set_bool, name, value ? 1 : 0);
  }
  Tensors& set_int(const std::string& name, int64_t value) {
    return put(twite_tensors_set_int, name, value);
  }
  Tensors& set_float(const std::string& name, double value) {
    return put(twite_tensors_set_float, name, value);
  }
  Tensors& set_string(const std::string& name, const std::string& value) {
    return put(twite_tensors_set_string, name, detail::c_string(value));
  }

  void clear() { detail::check(twite_tensors_clear(handle())); }

  size_t size() const {
    size_t count = 0;
    detail::check(twite_tensors_count(handle(), &count));
    return count;
  }
  TensorView operator[](size_t index) const& {
    const twite_tensor* tensor = nullptr;
    detail::check(twite_tensors_at(handle(), index, &tensor));
    return TensorView(tensor);
  }
  TensorView operator[](const std::string& name) const& {
    const twite_tensor* tensor = nullptr;
    detail::check(twite_tensors_find(handle(), detail::c_string(name), &tensor));
    return TensorView(tensor);
  }
  // `model.run(inputs)[0]` would outlive its list. Give the list a name first.
  template <typename Key>
  TensorView operator[](const Key&) const&& = delete;

  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  twite_tensors* handle() const { return handle_.get(); }

 private:
  template <typename Set, typename... Value>
  Tensors& put(Set set_value, const std::string& name, Value... value) {
    detail::check(set_value(handle(), detail::c_string(name), value...));
    return *this;
  }

  detail::Owned<twite_tensors> handle_ =
      detail::create(twite_tensors_create, twite_tensors_destroy);
};

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_TENSORS_HPP
