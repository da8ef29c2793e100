// NumPy's arrays as the library's tensors, and back.

#include <nanobind/ndarray.h>

#include <array>
#include <cstring>
#include <string_view>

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

// Not a subclass, which may mean something else by its memory.
bool is_plain_array(nb::handle object) {
  // Not a guarded static, whose lock an import could hold while it gives up the GIL.
  static PyObject* array_class = nullptr;
  if (!array_class)
    array_class = nb::object(nb::module_::import_("numpy").attr("ndarray")).release().ptr();
  return object.type().ptr() == array_class;
}

// An array with memory of its own. That takes NumPy a third of the time of one over another's.
nb::object copy_to_array(const twite::TensorView& tensor) {
  // Not guarded statics, as above.
  static PyObject* empty = nullptr;
  static std::array<PyObject*, 32> dtypes{};
  PyObject*& dtype = dtypes.at(static_cast<size_t>(tensor.dtype()));
  if (!dtype) {
    array_type(tensor);  // Refuses what NumPy lacks.
    const bool as_bits = tensor.dtype() == twite::DType::kBfloat16;
    const nb::module_ numpy = nb::module_::import_("numpy");
    if (!empty) empty = nb::object(numpy.attr("empty")).release().ptr();
    dtype =
        numpy.attr("dtype")(as_bits ? "uint16" : twite::name_of(tensor.dtype())).release().ptr();
  }
  const auto sizes = tensor.shape();
  const auto shape = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(sizes.size())));
  if (!shape.is_valid()) throw nb::python_error();
  Py_ssize_t axis = 0;
  for (const int64_t size : sizes)
    PyTuple_SetItem(shape.ptr(), axis++, nb::int_(size).release().ptr());
  nb::object array = nb::handle(empty)(shape, nb::handle(dtype));
  if (tensor.bytes() > 0) {
    std::memcpy(Buffer(array, PyBUF_WRITABLE).view().buf, tensor.data(), tensor.bytes());
  }
  return array;
}

// NumPy's format is one letter for aligned numbers in the machine's byte order.
twite::DType dtype_in(const Py_buffer& view) {
  using enum twite::DType;
  const std::string_view format = view.format;
  const auto by_size = [&](twite::DType one, twite::DType two, twite::DType four,
                           twite::DType eight) {
    if (view.itemsize <= 2) return view.itemsize == 1 ? one : two;
    return view.itemsize == 4 ? four : eight;
  };
  if (format.size() != 1) return kUnknown;
  if (format.find_first_of("efd") == 0) return by_size(kUnknown, kFloat16, kFloat32, kFloat64);
  if (format.find_first_of("bhilq") == 0) return by_size(kInt8, kInt16, kInt32, kInt64);
  if (format.find_first_of("BHILQ") == 0) return by_size(kUint8, kUint16, kUint32, kUint64);
  return format == "?" ? kBool : kUnknown;
}

}  // namespace

Inputs::Inputs(nb::handle given, nb::handle bind) {
  if (given.is_none() || add_all_if_ready(given)) return;
  tensors_.clear();
  buffers_.clear();
  add_bound(nb::cast<nb::dict>(bind(given)));
}

bool Inputs::add_all_if_ready(nb::handle given) {
  if (!PyDict_CheckExact(given.ptr())) return add_if_ready("", given);
  bool ready = true;
  for (const auto [name, array] : nb::borrow<nb::dict>(given)) {
    ready = ready && PyUnicode_CheckExact(name.ptr()) && add_if_ready(from_name(name), array);
  }
  return ready;
}

bool Inputs::add_if_ready(const std::string& name, nb::handle array) {
  if (!is_plain_array(array)) return false;
  try {
    buffers_.emplace_back(array, PyBUF_STRIDES | PyBUF_FORMAT);
  } catch (const nb::python_error&) {
    return false;  // Its type has no format, as bfloat16 has none.
  }
  const Py_buffer& view = buffers_.back().view();
  const twite::DType dtype = dtype_in(view);
  if (dtype == twite::DType::kUnknown || PyBuffer_IsContiguous(&view, 'C') == 0) return false;
  add_array(name, dtype, view);
  return true;
}

void Inputs::add_bound(const nb::dict& arrays) {
  for (const auto [name, typed] : arrays) {
    if (nb::isinstance<nb::tuple>(typed)) {
      const auto dtype = static_cast<twite::DType>(nb::cast<twite_dtype>(typed[0]));
      add_array(from_name(name), dtype, buffers_.emplace_back(nb::object(typed[1])).view());
    } else {
      add_value(from_name(name), typed);
    }
  }
}

void Inputs::add_array(const std::string& name, twite::DType dtype, const Py_buffer& view) {
  const std::vector<int64_t> shape(view.shape, view.shape + view.ndim);
  const auto bytes = static_cast<size_t>(view.len);
  if (reinterpret_cast<uintptr_t>(view.buf) % static_cast<size_t>(view.itemsize) == 0) {
    tensors_.lend(name, dtype, shape, view.buf, bytes);
  } else {
    tensors_.set(name, dtype, shape, view.buf, bytes);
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

nb::dict to_arrays(twite::Tensors tensors, std::optional<twite::Tensors>* spare) {
  constexpr size_t kMostCopiedBytes = 8192;
  size_t bytes = 0;
  for (const twite::TensorView tensor : tensors) bytes += tensor.bytes();
  nb::dict arrays;
  if (bytes <= kMostCopiedBytes) {
    for (const twite::TensorView tensor : tensors) {
      arrays[to_name(tensor.name())] = copy_to_array(tensor);
    }
    if (spare != nullptr) *spare = std::move(tensors);
    return arrays;
  }

  auto owned = std::make_unique<twite::Tensors>(std::move(tensors));
  const nb::capsule owner(owned.get(),
                          [](void* list) noexcept { delete static_cast<twite::Tensors*>(list); });
  const twite::Tensors& outputs = *owned.release();
  static int64_t nothing = 0;  // An empty tensor may have no address, and an array needs one.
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
