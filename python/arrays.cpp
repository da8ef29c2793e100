// NumPy's arrays as the library's tensors, and back.

#include <nanobind/ndarray.h>

#include "native.h"

namespace twite_python {
namespace {

// bfloat16, which NumPy lacks, leaves as uint16.
nb::dlpack::dtype array_type(const twite::TensorView& tensor) {
  using Code = nb::dlpack::dtype_code;
  const auto of_kind = [&](Code code) {
    return nb::dlpack::dtype{static_cast<uint8_t>(code),
                             static_cast<uint8_t>(twite::bits_of(tensor.dtype())), 1};
  };
  switch (tensor.dtype()) {
    using enum twite::DType;
    case kFloat16:
    case kFloat32:
    case kFloat64:
      return of_kind(Code::Float);
    case kInt8:
    case kInt16:
    case kInt32:
    case kInt64:
      return of_kind(Code::Int);
    case kUint8:
    case kUint16:
    case kUint32:
    case kUint64:
    case kBfloat16:
      return of_kind(Code::UInt);
    case kBool:
      return of_kind(Code::Bool);
    default:
      throw twite::Error(twite::Status::kUnsupported,
                         std::string("output \"") + tensor.name() + "\" is " +
                             twite::name_of(tensor.dtype()) + ", for which NumPy has no type");
  }
}

}  // namespace

Inputs::Inputs(const nb::dict& arrays) {
  for (const auto [name, typed] : arrays) {
    if (!nb::isinstance<nb::tuple>(typed)) {
      add_value(from_name(name), typed);
      continue;
    }
    const auto dtype = static_cast<twite::DType>(nb::cast<twite_dtype>(typed[0]));
    const Py_buffer& view = buffers_.emplace_back(nb::object(typed[1])).view();
    const std::vector<int64_t> shape(view.shape, view.shape + view.ndim);
    const auto bytes = static_cast<size_t>(view.len);
    if (reinterpret_cast<uintptr_t>(view.buf) % static_cast<size_t>(view.itemsize) == 0) {
      tensors_.lend(from_name(name), dtype, shape, view.buf, bytes);
    } else {
      tensors_.set(from_name(name), dtype, shape, view.buf, bytes);
    }
  }
}

void Inputs::add_value(const std::string& name, nb::handle value) {
  if (value.is_none()) {
    tensors_.set_none(name);
  } else if (nb::isinstance<nb::bool_>(value)) {
    tensors_.set_bool(name, nb::cast<bool>(value));
  } else if (nb::isinstance<nb::int_>(value)) {
    tensors_.set_int(name, nb::cast<int64_t>(value));
  } else if (nb::isinstance<nb::float_>(value)) {
    tensors_.set_float(name, nb::cast<double>(value));
  } else {
    tensors_.set_string(name, from_name(value));
  }
}

nb::dict to_arrays(twite::Tensors tensors) {
  auto owned = std::make_unique<twite::Tensors>(std::move(tensors));
  const nb::capsule owner(owned.get(),
                          [](void* list) noexcept { delete static_cast<twite::Tensors*>(list); });
  const twite::Tensors& outputs = *owned.release();
  static int64_t nothing = 0;  // An empty tensor may have no address, and an array needs one.
  nb::dict arrays;
  for (const twite::TensorView tensor : outputs) {
    const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
    void* data = tensor.bytes() > 0 ? tensor.data() : &nothing;
    arrays[to_name(tensor.name())] =
        nb::cast(nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner, nullptr,
                                        array_type(tensor)),
                 nb::rv_policy::reference);
  }
  return arrays;
}

}  // namespace twite_python
