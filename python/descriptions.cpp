// Text and descriptions, as Python's own values.

#include <cstring>

#include "native.h"

namespace twite_python {
namespace {

nb::object checked(PyObject* object) {
  if (!object) throw nb::python_error();
  return nb::steal(object);
}

nb::object to_optional_text(const std::optional<std::string>& text) {
  return text ? to_text(*text) : nb::none();
}

nb::object describe_value(const twite::FixedValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return nb::cast(*flag);
  if (const auto* integer = std::get_if<int64_t>(&value)) return nb::cast(*integer);
  if (const auto* number = std::get_if<double>(&value)) return nb::cast(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return to_name(text->c_str());
  return nb::none();
}

template <typename Number>
nb::tuple describe_numbers(const std::vector<Number>& numbers) {
  return to_tuple(numbers, [](Number number) { return number; });
}

nb::object describe_quantization(const std::optional<twite::Quantization>& how) {
  if (!how) return nb::none();
  return nb::make_tuple(describe_numbers(how->scales), describe_numbers(how->zero_points),
                        how->axis);
}

nb::object describe_normalization(const std::optional<twite::Normalization>& how) {
  if (!how) return nb::none();
  return nb::make_tuple(describe_numbers(how->mean), describe_numbers(how->deviation));
}

nb::object describe_name(const std::string& name) {
  return name.empty() ? nb::none() : to_name(name.c_str());
}

nb::object describe_optional_device(const std::optional<twite::Device>& device) {
  return device ? nb::object(describe_device(*device)) : nb::none();
}

nb::tuple describe_check(const twite::BackendCheck& check) {
  return nb::make_tuple(check.name, twite::name_of(check.health), to_optional_text(check.reason),
                        to_optional_text(check.cure), describe_optional_device(check.device));
}

}  // namespace

nb::object to_name(const char* name) {
  const auto size = static_cast<Py_ssize_t>(std::strlen(name));
  return checked(PyUnicode_DecodeUTF8(name, size, "surrogateescape"));
}

std::string from_name(nb::handle name) {
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size)) {
    return {text, static_cast<size_t>(size)};
  }
  PyErr_Clear();
  const nb::object encoded =
      checked(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape"));
  const auto bytes = nb::borrow<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

nb::object to_text(const std::string& text) {
  const auto size = static_cast<Py_ssize_t>(text.size());
  return checked(PyUnicode_DecodeUTF8(text.data(), size, "backslashreplace"));
}

nb::tuple describe_spec(const twite::Spec& spec) {
  nb::list sizes;
  nb::dict ranges;
  for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
    if (spec.shape[axis] >= 0) {
      sizes.append(spec.shape[axis]);
      continue;
    }
    const nb::object name = to_text(spec.size_names[axis]);
    sizes.append(name);
    const int64_t least = spec.min_sizes[axis];
    const int64_t most = spec.max_sizes[axis];
    if (least == 0 && most == INT64_MAX) continue;
    ranges[name] = nb::make_tuple(least, most == INT64_MAX ? nb::none() : nb::cast(most));
  }
  nb::object shape = nb::none();
  if (spec.has_shape) shape = nb::tuple(sizes);
  return nb::make_tuple(
      to_name(spec.name.c_str()), twite::name_of(spec.dtype), shape, spec.optional, ranges,
      spec.fixed.has_value(), describe_value(spec.fixed.value_or(twite::FixedValue())),
      describe_name(spec.alias), spec.resizable, to_text(spec.description),
      to_tuple(spec.labels, to_text), spec.labels_name_values,
      describe_quantization(spec.quantization), describe_normalization(spec.normalization));
}

nb::tuple describe_model(const twite::ModelInfo& info) {
  const auto describe_operator = [](const twite::OperatorUse& use) {
    return nb::make_tuple(to_text(use.name), use.count, to_optional_text(use.unsupported));
  };
  nb::dict metadata;
  for (const auto& [key, value] : info.metadata) metadata[to_text(key)] = to_text(value);
  nb::dict files;
  for (const auto& [name, bytes] : info.attached_files) files[to_name(name.c_str())] = bytes;
  return nb::make_tuple(to_text(info.format), to_text(info.format_version), to_text(info.producer),
                        to_tuple(info.inputs, describe_spec), to_tuple(info.outputs, describe_spec),
                        to_tuple(info.operators, describe_operator), metadata, info.parameter_count,
                        info.parameter_bytes, to_tuple(info.signatures, describe_name),
                        describe_name(info.signature), files);
}

nb::tuple describe_device(const twite::Device& device) {
  return nb::make_tuple(device.backend, to_name(device.name.c_str()), twite::name_of(device.kind),
                        to_text(device.driver));
}

nb::tuple describe_report(const twite::Report& report) {
  const auto describe_step = [](const twite::Step& step) {
    return nb::make_tuple(to_text(step.name), step.op, step.backend, step.kernel, step.precision,
                          to_optional_text(step.fallback), to_text(step.output), step.seconds,
                          step.multiply_adds);
  };
  return nb::make_tuple(to_tuple(report.steps, describe_step),
                        describe_optional_device(report.device), report.weight_bytes,
                        report.arena_bytes, report.peak_live_bytes, to_text(report.table),
                        report.backend, to_optional_text(report.fallback),
                        to_optional_text(report.choice), report.dispatches, report.bytes_moved);
}

nb::dict describe_diagnosis(const twite::Diagnosis& diagnosis) {
  nb::dict left_out;
  for (const twite::LeftOutPart& part : diagnosis.left_out) {
    left_out[to_text(part.name)] = to_text(part.reason);
  }
  nb::dict fields;
  fields["ok"] = diagnosis.ok;
  fields["version"] = diagnosis.version;
  fields["platform"] = diagnosis.platform;
  fields["system"] = to_text(diagnosis.system);
  fields["page_bytes"] = diagnosis.page_bytes;
  fields["cpu_features"] = to_tuple(diagnosis.cpu_features, to_text);
  fields["isa"] = to_optional_text(diagnosis.isa);
  fields["isa_cap"] = to_optional_text(diagnosis.isa_cap);
  fields["big_cores"] = diagnosis.big_cores;
  fields["little_cores"] = diagnosis.little_cores;
  fields["left_out"] = left_out;
  fields["backends"] = to_tuple(diagnosis.backends, describe_check);
  fields["devices"] = to_tuple(diagnosis.devices, describe_check);
  fields["text"] = to_text(diagnosis.text);
  return fields;
}

}  // namespace twite_python
