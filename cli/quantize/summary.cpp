#include "quantize/summary.h"

#include <map>

#include "json_values.h"
#include "text.h"

namespace twite::cli {
namespace {

double share_of(size_t part, size_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

Json summary_to_json(const Summary& summary, const QuantizeArguments& arguments) {
  Json layers = Json::array();
  for (const QuantizerLayer& layer : summary.layers) {
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"method", layer.method},
                      {"weight_dtype", name_of(layer.weight_dtype)},
                      {"weight_count", layer.weight_count}});
  }
  Json json = {{"output", arguments.output},
               {"mode", arguments.mode},
               {"examples", summary.examples},
               {"bytes", {{"before", summary.float_bytes}, {"after", summary.quantized_bytes}}},
               {"seconds", nullptr},
               {"outputs", Json::array()},
               {"layers", layers},
               {"notes", summary.notes}};
  if (!summary.comparison) return json;
  json["seconds"] = {{"before", summary.comparison->float_seconds},
                     {"after", summary.comparison->quantized_seconds}};
  for (const OutputChange& change : summary.comparison->outputs) {
    json["outputs"].push_back(
        {{"name", change.name},
         {"relative_error", change.relative_error()},
         {"largest_error", change.largest_error},
         {"same_top", change.rows > 0 ? Json(share_of(change.same_rows, change.rows)) : Json()},
         {"other_shapes", change.other_shapes}});
  }
  return json;
}

std::string treatment_of(const QuantizerLayer& layer) {
  if (layer.method == "excluded") return "excluded";
  const std::string weights = format("%zu-bit weights", bits_of(layer.weight_dtype));
  return layer.method == "weights" ? weights : weights + ", " + layer.method + " activations";
}

Rows layer_rows(const Summary& summary, bool each) {
  Rows rows;
  std::map<std::pair<std::string, std::string>, size_t> counts;
  for (const QuantizerLayer& layer : summary.layers) {
    ++counts[{layer.op, treatment_of(layer)}];
    rows.push_back({layer.name, layer.op, std::to_string(layer.weight_count), treatment_of(layer)});
  }
  if (each) return rows;
  rows.clear();
  for (const auto& [kind, count] : counts) {
    rows.push_back({std::to_string(count), kind.first, kind.second});
  }
  return rows;
}

std::string gain(double before, double after, const char* less, const char* more) {
  return before >= after ? format("%.2f times %s", before / after, less)
                         : format("%.2f times %s", after / before, more);
}

Rows cost_rows(const Summary& summary) {
  const auto before = static_cast<double>(summary.float_bytes);
  const auto after = static_cast<double>(summary.quantized_bytes);
  Rows rows{{"", "before", "after", ""},
            {"size", describe_bytes(before), describe_bytes(after),
             gain(before, after, "smaller", "larger")}};
  if (const std::optional<Comparison>& times = summary.comparison) {
    rows.push_back({"time", format("%.3f ms", 1e3 * times->float_seconds),
                    format("%.3f ms", 1e3 * times->quantized_seconds),
                    gain(times->float_seconds, times->quantized_seconds, "faster", "slower")});
  }
  return rows;
}

Rows output_rows(const Comparison& comparison) {
  Rows rows{{"", "error", "largest", "same top", ""}};
  for (const OutputChange& change : comparison.outputs) {
    rows.push_back(
        {change.name, format("%.2f%%", 100 * change.relative_error()),
         format("%.3g", change.largest_error),
         change.rows > 0 ? format("%.1f%%", 100 * share_of(change.same_rows, change.rows)) : "",
         change.other_shapes > 0 ? "another shape in " + count_of(change.other_shapes, "call")
                                 : ""});
  }
  return rows;
}

}  // namespace

void print_summary(const Summary& summary, const QuantizeArguments& arguments) {
  if (arguments.json) {
    print_json(summary_to_json(summary, arguments));
    return;
  }
  print_line("wrote " + quote(arguments.output) + " in the mode " + arguments.mode);
  for (const std::string& note : summary.notes) print_line("  " + note);
  print_section("layers", layer_rows(summary, arguments.list_layers));
  print_section("cost", cost_rows(summary));
  if (!summary.comparison) return;
  print_section(summary.examples > 0
                    ? "outputs, on " + count_of(summary.examples, "example")
                    : "outputs, on made-up inputs: --data gives figures that mean more",
                output_rows(*summary.comparison));
}

}  // namespace twite::cli
