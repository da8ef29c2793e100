// Plain values that describe a model, and outlive it. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_DESCRIPTIONS_HPP
#define TWITE_CPP_DESCRIPTIONS_HPP

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "../c/model.h"
#include "devices.hpp"
#include "tensors.hpp"

namespace twite {
inline namespace v1 {

// An argument that was a constant at export. The first kind is Python's None.
using FixedValue = std::variant<std::monostate, bool, int64_t, double, std::string>;

// What an input expects of raw values, such as pixels from 0 to 255: (raw - mean) / deviation.
struct Normalization {
  std::vector<float> mean, deviation;  // One of each, or one for each channel.
};

// What a model takes or gives. See twite_spec.
struct Spec {
  std::string name;
  DType dtype = DType::kUnknown;
  bool has_shape = false;               // False when not even the rank is known before a run.
  std::vector<int64_t> shape;           // -1 for a size that may change from call to call.
  std::vector<std::string> size_names;  // A name or a formula where `shape` has -1, else "".
  bool optional = false;
  std::vector<int64_t> min_sizes;   // What each axis admits, both ends included.
  std::vector<int64_t> max_sizes;   // INT64_MAX where there is no limit.
  std::optional<FixedValue> fixed;  // With it, there is no type or shape.
  std::string alias;                // A second name that finds it, or "".
  bool resizable = false;
  std::optional<Quantization> quantization;
  std::string description;
  std::optional<Normalization> normalization;
  std::vector<std::string> labels;
  bool labels_name_values = false;  // As a detector's classes. Otherwise they name the last axis.
};

struct AttachedFile {
  std::string name;
  uint64_t bytes = 0;
};

struct OperatorUse {
  std::string name;
  size_t count = 0;
  std::optional<std::string> unsupported;  // Why Twite cannot run it.
};

struct ModelInfo {
  std::string format, format_version, producer;
  std::vector<Spec> inputs, outputs;
  std::vector<OperatorUse> operators;
  std::vector<std::pair<std::string, std::string>> metadata;
  uint64_t parameter_count = 0;
  uint64_t parameter_bytes = 0;
  std::vector<std::string> signatures;
  std::string signature;  // The one that was loaded, or "" if the file names none.
  std::vector<AttachedFile> attached_files;
};

// As twite_step.
struct Step {
  std::string name, op, backend, kernel, precision;
  std::optional<std::string> fallback;
  std::string output;
  double seconds = 0;
  uint64_t multiply_adds = 0;
};

// As twite_report_info.
struct Report {
  std::vector<Step> steps;
  uint64_t weight_bytes = 0;
  uint64_t arena_bytes = 0;
  uint64_t peak_live_bytes = 0;
  std::string table;
  std::string backend;
  std::optional<Device> device;
  std::optional<std::string> fallback, choice;
  uint64_t dispatches = 0;
  uint64_t bytes_moved = 0;
};

namespace detail {

inline std::optional<std::string> optional_text(const char* text) {
  return text ? std::optional<std::string>(text) : std::nullopt;
}

inline FixedValue copy_value(const twite_value& value) {
  if (value.kind == TWITE_VALUE_BOOL) return value.integer != 0;
  if (value.kind == TWITE_VALUE_INT) return value.integer;
  if (value.kind == TWITE_VALUE_FLOAT) return value.number;
  if (value.kind == TWITE_VALUE_STRING) return std::string(value.string);
  return {};
}

inline std::vector<Spec> copy_specs(const twite_spec* const* specs, size_t count) {
  std::vector<Spec> copies;
  for (const twite_spec* spec : Span(specs, count)) {
    Spec& copy = copies.emplace_back();
    copy.name = spec->name;
    copy.dtype = static_cast<DType>(spec->dtype);
    copy.has_shape = spec->has_shape != 0;
    copy.optional = spec->optional != 0;
    copy.min_sizes.assign(spec->min_sizes, spec->min_sizes + spec->rank);
    copy.max_sizes.assign(spec->max_sizes, spec->max_sizes + spec->rank);
    if (spec->fixed) copy.fixed = copy_value(*spec->fixed);
    copy.alias = spec->alias;
    copy.resizable = spec->resizable != 0;
    copy.quantization = copy_quantization(spec->quantization);
    copy.description = spec->description;
    if (const twite_normalization* how = spec->normalization) {
      copy.normalization = Normalization{Span(how->mean, how->count).to_vector(),
                                         Span(how->deviation, how->count).to_vector()};
    }
    copy.labels.assign(spec->labels, spec->labels + spec->label_count);
    copy.labels_name_values = spec->labels_name_values != 0;
    for (size_t axis = 0; axis < spec->rank; ++axis) {
      copy.shape.push_back(spec->shape[axis]);
      copy.size_names.push_back(optional_text(spec->size_names[axis]).value_or(""));
    }
  }
  return copies;
}

inline ModelInfo copy_info(const twite_model* model) {
  const twite_model_info* info = nullptr;
  check(twite_model_get_info(model, &info));
  ModelInfo copy;
  copy.format = info->format;
  copy.format_version = info->format_version;
  copy.producer = info->producer;
  copy.inputs = copy_specs(info->inputs, info->input_count);
  copy.outputs = copy_specs(info->outputs, info->output_count);
  for (const twite_operator_use* use : Span(info->operators, info->operator_count)) {
    copy.operators.push_back({use->name, use->count, optional_text(use->unsupported)});
  }
  for (const twite_metadata_entry* entry : Span(info->metadata, info->metadata_count)) {
    copy.metadata.emplace_back(entry->key, entry->value);
  }
  copy.parameter_count = info->parameter_count;
  copy.parameter_bytes = info->parameter_bytes;
  copy.signatures.assign(info->signatures, info->signatures + info->signature_count);
  copy.signature = info->signature;
  for (const twite_attached_file* file : Span(info->attached_files, info->attached_file_count)) {
    copy.attached_files.push_back({file->name, file->bytes});
  }
  return copy;
}

inline Report copy_report(const twite_report* report) {
  const twite_report_info* info = nullptr;
  check(twite_report_get_info(report, &info));
  Report copy{{},
              info->weight_bytes,
              info->arena_bytes,
              info->peak_live_bytes,
              info->table,
              info->backend,
              optional_device(info->device),
              optional_text(info->fallback),
              optional_text(info->choice),
              info->dispatches,
              info->bytes_moved};
  for (const twite_step* step : Span(info->steps, info->step_count)) {
    copy.steps.push_back({step->name, step->op, step->backend, step->kernel, step->precision,
                          optional_text(step->fallback), step->output, step->seconds,
                          step->multiply_adds});
  }
  return copy;
}

}  // namespace detail

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_DESCRIPTIONS_HPP
