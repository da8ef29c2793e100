#include "capi/model_info.h"

namespace twite::capi {
namespace {

static_assert(
    std::is_same_v<std::variant_alternative_t<TWITE_VALUE_STRING, FixedValue>, std::string>);

twite_value value_to_c(const FixedValue& fixed) {
  twite_value value = {.kind = static_cast<twite_value_kind>(fixed.index()), .string = ""};
  if (const auto* flag = std::get_if<bool>(&fixed)) value.integer = *flag ? 1 : 0;
  if (const auto* integer = std::get_if<int64_t>(&fixed)) value.integer = *integer;
  if (const auto* number = std::get_if<double>(&fixed)) value.number = *number;
  if (const auto* text = std::get_if<std::string>(&fixed)) value.string = text->c_str();
  return value;
}

}  // namespace

twite_quantization to_c(const Quantization& quantization) {
  return {quantization.scales.size(), quantization.scales.data(), quantization.zero_points.data(),
          static_cast<size_t>(quantization.axis)};
}

ModelInfo::ModelInfo(const Description& description) {
  for (const Spec& spec : description.inputs) inputs_.add(spec);
  for (const Spec& spec : description.outputs) outputs_.add(spec);
  for (const OperatorUse& use : description.operators) {
    operators_.add(
        {use.name.c_str(), use.count, use.unsupported.empty() ? nullptr : use.unsupported.c_str()});
  }
  for (const auto& [key, value] : description.metadata) metadata_.add({key.c_str(), value.c_str()});
  for (const std::string& name : description.signatures) signatures_.push_back(name.c_str());
  for (const AttachedFile& file : description.files) files_.add({file.name.c_str(), file.size});
  info_ = {.format = description.format.c_str(),
           .format_version = description.format_version.c_str(),
           .producer = description.producer.c_str(),
           .input_count = inputs_.size(),
           .inputs = inputs_.data(),
           .output_count = outputs_.size(),
           .outputs = outputs_.data(),
           .operator_count = operators_.pointers.size(),
           .operators = operators_.pointers.data(),
           .metadata_count = metadata_.pointers.size(),
           .metadata = metadata_.pointers.data(),
           .parameter_count = description.parameter_count,
           .parameter_bytes = description.parameter_bytes,
           .signature_count = signatures_.size(),
           .signatures = signatures_.data(),
           .signature = description.signature.c_str(),
           .attached_file_count = files_.pointers.size(),
           .attached_files = files_.pointers.data()};
}

void SpecTable::add(const Spec& spec) {
  Parts& parts = parts_.emplace_back();
  if (spec.shape) {
    for (const Spec::Axis& axis : *spec.shape) {
      parts.sizes.push_back(axis.size);
      parts.names.push_back(axis.size < 0 ? axis.name.c_str() : nullptr);
      const int64_t most = axis.range.high >= kMaxSymbolValue ? INT64_MAX : axis.range.high;
      parts.least.push_back(axis.size < 0 ? axis.range.low : axis.size);
      parts.most.push_back(axis.size < 0 ? most : axis.size);
    }
  }
  for (const std::string& label : spec.labels) parts.labels.push_back(label.c_str());
  if (spec.fixed) parts.fixed = value_to_c(*spec.fixed);
  if (spec.quantization) parts.quantization = to_c(*spec.quantization);
  if (const auto& how = spec.normalization) {
    parts.normalization = {how->mean.size(), how->mean.data(), how->std.data()};
  }
  specs_.add({.name = spec.name.c_str(),
              .dtype = static_cast<twite_dtype>(spec.dtype),
              .has_shape = spec.shape ? 1 : 0,
              .rank = parts.sizes.size(),
              .shape = parts.sizes.data(),
              .size_names = parts.names.data(),
              .optional = spec.optional ? 1 : 0,
              .min_sizes = parts.least.data(),
              .max_sizes = parts.most.data(),
              .fixed = spec.fixed ? &parts.fixed : nullptr,
              .alias = spec.alias.c_str(),
              .resizable = spec.resizable ? 1 : 0,
              .quantization = spec.quantization ? &parts.quantization : nullptr,
              .description = spec.description.c_str(),
              .normalization = spec.normalization ? &parts.normalization : nullptr,
              .label_count = parts.labels.size(),
              .labels = parts.labels.data(),
              .labels_name_values = spec.labels_name_values ? 1 : 0});
}

}  // namespace twite::capi
