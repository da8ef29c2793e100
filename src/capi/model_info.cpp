#include "capi/model_info.h"

namespace twite::capi {
namespace {

static_assert(
    std::is_same_v<std::variant_alternative_t<TWITE_VALUE_STRING, FixedValue>, std::string>);

twite_value to_c(const FixedValue& fixed) {
  twite_value value = {.kind = static_cast<twite_value_kind>(fixed.index()), .string = ""};
  if (const auto* flag = std::get_if<bool>(&fixed)) value.integer = *flag ? 1 : 0;
  if (const auto* integer = std::get_if<int64_t>(&fixed)) value.integer = *integer;
  if (const auto* number = std::get_if<double>(&fixed)) value.number = *number;
  if (const auto* text = std::get_if<std::string>(&fixed)) value.string = text->c_str();
  return value;
}

}  // namespace

ModelInfo::ModelInfo(const Description& description) {
  for (const Spec& spec : description.inputs) inputs_.add(spec);
  for (const Spec& spec : description.outputs) outputs_.add(spec);
  for (const OperatorUse& use : description.operators) {
    operators_.add(
        {use.name.c_str(), use.count, use.unsupported.empty() ? nullptr : use.unsupported.c_str()});
  }
  for (const auto& [key, value] : description.metadata) metadata_.add({key.c_str(), value.c_str()});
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
           .parameter_bytes = description.parameter_bytes};
}

void SpecTable::add(const Spec& spec) {
  Axes& axes = axes_.emplace_back();
  if (spec.shape) {
    for (const Spec::Axis& axis : *spec.shape) {
      axes.sizes.push_back(axis.size);
      axes.names.push_back(axis.size < 0 ? axis.name.c_str() : nullptr);
      const int64_t most = axis.range.high >= kMaxSymbolValue ? INT64_MAX : axis.range.high;
      axes.least.push_back(axis.size < 0 ? axis.range.low : axis.size);
      axes.most.push_back(axis.size < 0 ? most : axis.size);
    }
  }
  specs_.add({.name = spec.name.c_str(),
              .dtype = static_cast<twite_dtype>(spec.dtype),
              .has_shape = spec.shape ? 1 : 0,
              .rank = axes.sizes.size(),
              .shape = axes.sizes.data(),
              .size_names = axes.names.data(),
              .optional = spec.optional ? 1 : 0,
              .min_sizes = axes.least.data(),
              .max_sizes = axes.most.data(),
              .fixed = spec.fixed ? &values_.emplace_back(to_c(*spec.fixed)) : nullptr});
}

}  // namespace twite::capi
