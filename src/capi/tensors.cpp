#include "capi/guard.h"
#include "capi/handles.h"
#include "runtime/real_values.h"

using namespace twite;
using namespace twite::capi;

namespace {

TensorView checked_tensor(twite_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                          size_t bytes) {
  if (dtype <= TWITE_DTYPE_UNKNOWN || dtype >= kDTypeCount) {
    fail(Code::kInvalidArgument, dtype, " is not an element type");
  }
  if (rank > kMaxRank) fail_rank(rank);
  if (rank != 0) need(shape, "shape");
  // Lending is the only way for the memory to be written, and that takes it as writable.
  const TensorView tensor{static_cast<DType>(dtype), Dims(std::span(shape, rank)),
                          const_cast<void*>(data), bytes};
  for (const int64_t size : tensor.shape) {
    if (size < 0) fail(Code::kInvalidArgument, "the shape ", tensor.shape, " has a negative size");
  }
  const size_t needed = byte_size(tensor.dtype, element_count(tensor.shape));
  if (bytes != needed) {
    fail(Code::kInvalidArgument, tensor.dtype, ' ', tensor.shape, " takes ", needed,
         " bytes, but got ", bytes);
  }
  if (bytes != 0) need(static_cast<const char*>(data), "data");
  return tensor;
}

QuantizationView checked_quantization(const twite_tensor& tensor) {
  const twite_quantization* how = tensor.quantization;
  if (how == nullptr || how->count == 0) return {};
  // Any axis that no tensor has is refused later, with the shape.
  return {{&need(how->scales, "quantization->scales"), how->count},
          {&need(how->zero_points, "quantization->zero_points"), how->count},
          static_cast<int>(std::min<size_t>(how->axis, kMaxRank))};
}

// Without its quantization.
twite_tensor plain_view_of(const TensorList::Entry& entry) {
  const TensorView& tensor = entry.tensor;
  return {entry.name.c_str(),
          static_cast<twite_dtype>(tensor.dtype),
          static_cast<size_t>(tensor.shape.size()),
          tensor.shape.data(),
          tensor.data,
          tensor.bytes,
          nullptr};
}

// Renews all the views only when the list moves, since a model may have thousands of inputs. If
// `add` fails it changes nothing.
void change_one(twite_tensors& tensors, const char* name, FunctionRef<void(TensorList&)> add) {
  TensorList& list = tensors.list;
  const size_t count = tensors.views.size();
  if (count == tensors.views.capacity()) return tensors.change(count + 1, [&] { add(list); });
  const TensorList::Entry* first = list.entries().data();
  const TensorList::Entry* old = list.find(name);
  const size_t place = old != nullptr ? static_cast<size_t>(old - first) : count;
  add(list);
  if (list.entries().data() != first) return tensors.change(0, [] {});
  tensors.views.resize(list.entries().size());
  tensors.views[place] = plain_view_of(list.entries()[place]);
}

twite_status add_tensor(twite_tensors* tensors, const char* name,
                        FunctionRef<void(TensorList&)> add) {
  return guard([&] {
    need(tensors, "tensors");
    need(name, "name");
    in_context([&] { return str("tensor ", quote(name)); },
               [&] { change_one(*tensors, name, add); });
  });
}

}  // namespace

void twite_tensors::change(size_t most, FunctionRef<void()> body) {
  const auto refresh = [&] {
    views.clear();
    quantizations.clear();
    for (const TensorList::Entry& entry : list.entries()) {
      views.push_back(plain_view_of(entry));
      if (!entry.spec || !entry.spec->quantization) continue;
      views.back().quantization = &quantizations.emplace_back(to_c(*entry.spec->quantization));
    }
  };
  try {
    if (most > views.capacity()) views.reserve(2 * most);
    if (most > quantizations.capacity()) quantizations.reserve(2 * most);
    body();
  } catch (...) {
    refresh();
    throw;
  }
  refresh();
}

twite_status twite_tensor_to_floats(const twite_tensor* tensor, float* values, size_t count) {
  return guard([&] {
    need(tensor, "tensor");
    const auto read = [&] {
      const TensorView view =
          checked_tensor(tensor->dtype, tensor->shape, tensor->rank, tensor->data, tensor->bytes);
      if (std::cmp_not_equal(element_count(view.shape), count)) {
        fail(Code::kInvalidArgument, "it has ", element_count(view.shape),
             " elements, but there is room for ", count);
      }
      if (count == 0) return;
      read_real_values(view, checked_quantization(*tensor), &need(values, "values"));
    };
    in_context([&] { return tensor->name != nullptr ? str("tensor ", quote(tensor->name)) : ""; },
               read);
  });
}

twite_status twite_tensors_create(twite_tensors** tensors) { return create(tensors, "tensors"); }

void twite_tensors_destroy(twite_tensors* tensors) { delete tensors; }

twite_status twite_tensors_clear(twite_tensors* tensors) {
  return guard([&] { need(tensors, "tensors").change(0, [&] { tensors->list.clear(); }); });
}

twite_status twite_tensors_set(twite_tensors* tensors, const char* name, twite_dtype dtype,
                               const int64_t* shape, size_t rank, const void* data, size_t bytes) {
  return add_tensor(tensors, name, [&](TensorList& list) {
    list.set(name, checked_tensor(dtype, shape, rank, data, bytes));
  });
}

twite_status twite_tensors_lend(twite_tensors* tensors, const char* name, twite_dtype dtype,
                                const int64_t* shape, size_t rank, void* data, size_t bytes) {
  return add_tensor(tensors, name, [&](TensorList& list) {
    TensorView tensor = checked_tensor(dtype, shape, rank, data, bytes);
    // An empty tensor may come with any pointer, and kernels get none that is null or misaligned.
    static int64_t nothing = 0;
    if (bytes == 0) tensor.data = &nothing;
    const size_t alignment = std::min(byte_size(tensor.dtype, 1), alignof(int64_t));
    if (reinterpret_cast<uintptr_t>(tensor.data) % alignment != 0) {
      fail(Code::kInvalidArgument, "lent ", tensor.dtype, " data must be aligned to ", alignment,
           " bytes; pass a copy instead");
    }
    list.lend(name, tensor);
  });
}

twite_status twite_tensors_set_none(twite_tensors* tensors, const char* name) {
  return add_tensor(tensors, name, [&](TensorList& list) { list.set_value(name, {}); });
}

twite_status twite_tensors_set_bool(twite_tensors* tensors, const char* name, int32_t value) {
  return add_tensor(tensors, name, [&](TensorList& list) { list.set_value(name, value != 0); });
}

twite_status twite_tensors_set_int(twite_tensors* tensors, const char* name, int64_t value) {
  return add_tensor(tensors, name, [&](TensorList& list) { list.set_value(name, value); });
}

twite_status twite_tensors_set_float(twite_tensors* tensors, const char* name, double value) {
  return add_tensor(tensors, name, [&](TensorList& list) { list.set_value(name, value); });
}

twite_status twite_tensors_set_string(twite_tensors* tensors, const char* name, const char* value) {
  return add_tensor(tensors, name, [&](TensorList& list) {
    list.set_value(name, std::string(need_text(value, "value")));
  });
}

twite_status twite_tensors_count(const twite_tensors* tensors, size_t* count) {
  return guard([&] {
    result(count, "count");
    *count = need(tensors, "tensors").views.size();
  });
}

twite_status twite_tensors_at(const twite_tensors* tensors, size_t index,
                              const twite_tensor** tensor) {
  return guard([&] {
    result(tensor, "tensor");
    const size_t count = need(tensors, "tensors").views.size();
    if (index >= count) {
      fail(Code::kInvalidArgument, "there is no tensor at index ", index, "; the list has ", count);
    }
    *tensor = &tensors->views[index];
  });
}

twite_status twite_tensors_find(const twite_tensors* tensors, const char* name,
                                const twite_tensor** tensor) {
  return guard([&] {
    result(tensor, "tensor");
    const TensorList& list = need(tensors, "tensors").list;
    const TensorList::Entry* entry = list.find(need_text(name, "name"));
    if (entry == nullptr) {
      std::vector<std::string> names;
      for (const TensorList::Entry& each : list.entries()) names.push_back(quote(each.name));
      fail(Code::kInvalidArgument, "there is no tensor named ", quote(name), "; the list has ",
           names.empty() ? "none" : join(names, ", "));
    }
    *tensor = &tensors->views[static_cast<size_t>(entry - list.entries().data())];
  });
}
