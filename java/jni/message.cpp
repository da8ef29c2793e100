#include "message.h"

#include <cstring>
#include <span>

namespace twite::jni {

Message& Message::add(const char* text) {
  if (text == nullptr) return add(-1);
  add(std::strlen(text));
  bytes_ += text;
  return *this;
}

Message& Message::add(const char* const* texts, size_t count) {
  add(count);
  for (const char* text : std::span(texts, count)) add(text);
  return *this;
}

Message& Message::add(const twite_device* device) {
  add(device != nullptr);
  if (device == nullptr) return *this;
  twite_backend backend = TWITE_BACKEND_CPU;
  check(twite_backend_from_name(device->backend, &backend));
  return add(backend).add(device->name).add(device->kind).add(device->driver);
}

Message& Message::add(const twite_spec* const* specs, size_t count) {
  add(count);
  for (const twite_spec* spec : std::span(specs, count)) {
    add(spec->name).add(spec->dtype).add(spec->optional).add(spec->has_shape).add(spec->rank);
    for (size_t axis = 0; axis < spec->rank; ++axis) {
      add(spec->shape[axis]).add(spec->size_names[axis]);
      add(spec->min_sizes[axis]).add(spec->max_sizes[axis]);
    }
    const twite_value* fixed = spec->fixed;
    add(fixed != nullptr);
    if (fixed != nullptr)
      add(fixed->kind).add(fixed->integer).add(fixed->number).add(fixed->string);
    add(spec->alias).add(spec->resizable).add(spec->description);
    add(spec->labels, spec->label_count).add(spec->labels_name_values);
    add(spec->quantization != nullptr);
    if (const twite_quantization* how = spec->quantization) {
      add(how->axis).add(how->count);
      for (size_t i = 0; i < how->count; ++i) add(double{how->scales[i]}).add(how->zero_points[i]);
    }
    add(spec->normalization != nullptr);
    if (const twite_normalization* how = spec->normalization) {
      add(how->count);
      for (size_t i = 0; i < how->count; ++i)
        add(double{how->mean[i]}).add(double{how->deviation[i]});
    }
  }
  return *this;
}

Message& Message::add(const twite_benchmark_input* const* inputs, size_t count) {
  add(count);
  for (const twite_benchmark_input* input : std::span(inputs, count)) {
    add(input->name).add(twite_dtype_name(input->dtype)).add(input->rank);
    for (const int64_t size : std::span(input->shape, input->rank)) add(size);
    add(input->values);
  }
  return *this;
}

}  // namespace twite::jni
