// twite inspect: what a model's file says, whether or not Twite can run it.

#include <algorithm>
#include <array>
#include <map>

#include "commands.h"
#include "json_values.h"
#include "placement.h"
#include "signature.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

Json value_to_json(const FixedValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* number = std::get_if<double>(&value)) return number_to_json(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return {};
}

Json ranges_to_json(const Spec& spec) {
  Json ranges = Json::object();
  for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
    const int64_t least = spec.min_sizes[axis];
    const int64_t most = spec.max_sizes[axis];
    if (spec.shape[axis] >= 0 || (least == 0 && most == INT64_MAX)) continue;
    ranges[spec.size_names[axis]] = Json::array({least, most == INT64_MAX ? Json() : Json(most)});
  }
  return ranges;
}

// Each is there only if the file has it.
void add_details(const Spec& spec, Json& json) {
  if (!spec.alias.empty()) json["alias"] = spec.alias;
  if (spec.resizable) json["resizable"] = true;
  if (!spec.description.empty()) json["description"] = spec.description;
  if (const auto& how = spec.quantization) {
    json["quantization"] = {
        {"scales", how->scales}, {"zero_points", how->zero_points}, {"axis", how->axis}};
  }
  if (const auto& how = spec.normalization) {
    json["normalization"] = {{"mean", how->mean}, {"std", how->deviation}};
  }
  if (spec.labels.empty()) return;
  json["labels_name_values"] = spec.labels_name_values;
  json["labels"] = spec.labels;
}

Json to_json(const std::vector<Spec>& specs) {
  Json list = Json::array();
  for (const Spec& spec : specs) {
    Json shape = spec.has_shape ? Json::array() : Json();
    for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
      shape.push_back(spec.shape[axis] < 0 ? Json(spec.size_names[axis]) : Json(spec.shape[axis]));
    }
    list.push_back({{"name", spec.name},
                    {"dtype", name_of(spec.dtype)},
                    {"shape", shape},
                    {"optional", spec.optional}});
    if (const Json ranges = ranges_to_json(spec); !ranges.empty()) list.back()["ranges"] = ranges;
    if (spec.fixed) list.back()["fixed"] = value_to_json(*spec.fixed);
    add_details(spec, list.back());
  }
  return list;
}

Json to_json(const ModelInfo& info) {
  Json operators = Json::object();
  Json unsupported = Json::object();
  for (const OperatorUse& use : info.operators) {
    operators[use.name] = use.count;
    if (use.unsupported) unsupported[use.name] = *use.unsupported;
  }
  Json metadata = Json::object();
  for (const auto& [key, value] : info.metadata) metadata[key] = value;
  Json files = Json::object();
  for (const auto& [name, bytes] : info.attached_files) files[name] = bytes;
  return {{"format", info.format},
          {"format_version", info.format_version},
          {"producer", info.producer},
          {"parameter_count", info.parameter_count},
          {"parameter_bytes", info.parameter_bytes},
          {"inputs", to_json(info.inputs)},
          {"outputs", to_json(info.outputs)},
          {"operators", operators},
          {"unsupported", unsupported},
          {"metadata", metadata},
          {"signatures", info.signatures},
          {"signature", info.signature.empty() ? Json() : Json(info.signature)},
          {"attached_files", files}};
}

// For each arithmetic, how many steps of each operator use it.
Rows arithmetic_rows(const Report& placement) {
  std::map<std::string, std::map<std::string, size_t>> counts;
  for (const Step& step : placement.steps) ++counts[step.precision][step.op];
  Rows rows;
  for (const auto& [precision, ops] : counts) {
    std::vector<std::string> parts;
    parts.reserve(ops.size());
    for (const auto& [op, count] : ops) parts.push_back(format("%zu ", count) + op);
    rows.push_back({precision, join(parts, ", ")});
  }
  return rows;
}

// Whether the file alone leaves open which arithmetic will run. A TFLite file's operators have the
// same names for every type.
bool may_be_quantized(const ModelInfo& info) {
  if (std::ranges::any_of(info.operators, [](auto& use) { return use.unsupported.has_value(); })) {
    return false;
  }
  return info.format == "tflite" || std::ranges::any_of(info.operators, [](const OperatorUse& use) {
           const std::string name = lower_case(use.name);
           return std::ranges::any_of(
               std::array{"quantize", "qlinear", "integer", "nbits"},
               [&](auto* word) { return name.find(word) != std::string::npos; });
         });
}

void print_info(const ModelInfo& info) {
  print_line(info.format + ", " + info.format_version +
             (info.producer.empty() ? "" : ", written by " + info.producer));
  print_line(std::to_string(info.parameter_count) + " parameters in " +
             describe_bytes(static_cast<double>(info.parameter_bytes)));

  Rows operators;
  Rows unsupported;
  for (const OperatorUse& use : info.operators) {
    operators.push_back({use.name, std::to_string(use.count)});
    if (use.unsupported) unsupported.push_back({use.name, *use.unsupported});
  }
  Rows metadata;
  for (const auto& [key, value] : info.metadata) metadata.push_back({key, shorten(value)});

  Rows signatures;
  for (const std::string& name : info.signatures) {
    signatures.push_back({name, name == info.signature ? "shown here" : ""});
  }
  Rows files;
  for (const auto& [name, size] : info.attached_files) {
    files.push_back({name, std::to_string(size) + " bytes"});
  }

  print_section("signatures", signatures);
  print_section("inputs", spec_tree(info.inputs));
  print_section("sizes", size_ranges(info.inputs));
  print_section("outputs", spec_tree(info.outputs));
  for (const Spec& spec : info.inputs) print_section("input " + spec.name, spec_details(spec));
  for (const Spec& spec : info.outputs) print_section("output " + spec.name, spec_details(spec));
  print_section("operators", operators);
  print_section("metadata", metadata);
  print_section("attached files", files);
  print_section("unsupported, so Twite cannot run this model", unsupported);
}

}  // namespace

void inspect_command(const InspectArguments& arguments) {
  Options options = arguments.options;
  options.lazy = !arguments.placement;
  Model model = arguments.model.load(options);
  const bool quantized = may_be_quantized(model.info());
  std::optional<std::string> failure;
  if (quantized && std::exchange(options.lazy, false)) {
    try {
      model = arguments.model.load(options);
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  std::optional<std::string> note;
  if (arguments.placement) {
    const Report first = model.placement();
    if (first.choice || (first.device && first.steps.empty())) note = rehearse(model);
  }
  if (!arguments.json) {
    print_info(model.info());
    if (failure) {
      print("\nTwite cannot run this model: " + printable_lines(*failure) + '\n');
    } else if (arguments.placement) {
      print_report(model.placement());
      if (note) print_line(*note);
    } else if (quantized) {
      print_section("arithmetic of the steps that run, which --placement lists",
                    arithmetic_rows(model.placement()));
    }
    return;
  }
  Json json = to_json(model.info());
  if (failure) {
    json["error"] = *failure;
  } else if (arguments.placement || quantized) {
    json["placement"] = placement_to_json(model.placement());
    if (note) json["placement"]["note"] = *note;
  }
  print_json(json);
}

}  // namespace twite::cli
