// twite inspect: what a model's file says, whether or not Twite can run it.

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "signature.h"
#include "text.h"

namespace twite::cli {
namespace {

using Json = nlohmann::ordered_json;
using Rows = std::vector<std::vector<std::string>>;

Json to_json(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }

Json value_to_json(const FixedValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* number = std::get_if<double>(&value)) {
    // JSON has no such numbers, and null is None. Python and JavaScript both read these words.
    if (std::isnan(*number)) return "NaN";
    if (std::isinf(*number)) return *number > 0 ? "Infinity" : "-Infinity";
    return *number;
  }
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
  }
  return list;
}

Json to_json(const Report& placement) {
  Json steps = Json::array();
  for (const Step& step : placement.steps) {
    steps.push_back({{"name", step.name},
                     {"op", step.op},
                     {"backend", step.backend},
                     {"kernel", step.kernel},
                     {"precision", step.precision},
                     {"fallback", to_json(step.fallback)},
                     {"output", step.output}});
  }
  return {{"steps", steps}, {"weight_bytes", placement.weight_bytes}};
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
  return {{"format", info.format},
          {"format_version", info.format_version},
          {"producer", info.producer},
          {"parameter_count", info.parameter_count},
          {"parameter_bytes", info.parameter_bytes},
          {"inputs", to_json(info.inputs)},
          {"outputs", to_json(info.outputs)},
          {"operators", operators},
          {"unsupported", unsupported},
          {"metadata", metadata}};
}

void print_section(const char* title, const Rows& rows) {
  if (rows.empty()) return;
  std::printf("\n%s\n", title);
  print_table(rows);
}

void print_info(const ModelInfo& info) {
  print_line(info.format + ", " + info.format_version +
             (info.producer.empty() ? "" : ", written by " + info.producer));
  const auto bytes = static_cast<double>(info.parameter_bytes);
  print_line(std::to_string(info.parameter_count) + " parameters in " +
             (bytes < 1e6 ? format("%.1f kB", bytes / 1e3) : format("%.1f MB", bytes / 1e6)));

  Rows operators;
  Rows unsupported;
  for (const OperatorUse& use : info.operators) {
    operators.push_back({use.name, std::to_string(use.count)});
    if (use.unsupported) unsupported.push_back({use.name, *use.unsupported});
  }
  Rows metadata;
  for (const auto& [key, value] : info.metadata) metadata.push_back({key, shorten(value)});

  print_section("inputs", spec_tree(info.inputs));
  print_section("sizes", size_ranges(info.inputs));
  print_section("outputs", spec_tree(info.outputs));
  print_section("operators", operators);
  print_section("metadata", metadata);
  print_section("unsupported, so Twite cannot run this model", unsupported);
}

}  // namespace

void inspect_command(const InspectArguments& arguments) {
  Options options = arguments.options;
  options.lazy = !arguments.placement;
  const Model model = Model::load(arguments.model, options);
  if (!arguments.json) {
    print_info(model.info());
    if (arguments.placement) print_report(model.placement());
    return;
  }
  Json json = to_json(model.info());
  if (arguments.placement) json["placement"] = to_json(model.placement());
  // As ASCII, so that no name can reach a terminal as a control character.
  std::puts(json.dump(2, ' ', true, Json::error_handler_t::replace).c_str());
}

}  // namespace twite::cli
