// twite diff: two models in, and the first tensor where they part out.

#include <algorithm>

#include "convert/convert.h"
#include "failure.h"
#include "input_files.h"
#include "json_values.h"
#include "text.h"

namespace twite::cli {
namespace {

Json tensor_to_json(const DiffTensor& tensor) {
  Json json = {{"name", tensor.name},
               {"second_name", tensor.second_name},
               {"op", tensor.op},
               {"first_type", tensor.first_type},
               {"second_type", tensor.second_type},
               {"is_output", tensor.is_output},
               {"agrees", tensor.agrees},
               {"comparable", tensor.comparable}};
  if (!tensor.comparable) return json;
  json["transposed"] = tensor.transposed;
  json["element_count"] = tensor.element_count;
  json["differing_count"] = tensor.differing_count;
  json["worst_index"] = Json::parse(tensor.worst_index);
  const std::pair<const char*, double> numbers[] = {{"max_error", tensor.max_error},
                                                    {"rms_error", tensor.rms_error},
                                                    {"allowed_error", tensor.allowed_error},
                                                    {"magnitude", tensor.magnitude},
                                                    {"step", tensor.step},
                                                    {"first_value", tensor.first_value},
                                                    {"second_value", tensor.second_value}};
  for (const auto& [key, number] : numbers) json[key] = number_to_json(number);
  return json;
}

void print_diff_json(const Diff& found, const DiffArguments& arguments) {
  const DiffTensor* parting = found.first_difference();
  Json json = {
      {"first", {{"model", arguments.models[0].text()}, {"backend", found.first_backend}}},
      {"second", {{"model", arguments.models[1].text()}, {"backend", found.second_backend}}},
      {"agree", parting == nullptr},
      {"first_difference", parting ? tensor_to_json(*parting) : Json()},
      {"inputs", inputs_to_json(found.inputs)},
      {"notes", found.notes},
      {"tensors", Json::array()}};
  for (const DiffTensor& tensor : found.tensors) json["tensors"].push_back(tensor_to_json(tensor));
  print_json(json);
}

std::string title_of(const DiffTensor& tensor) {
  return quote(tensor.name) +
         (tensor.second_name == tensor.name ? "" : " and " + quote(tensor.second_name));
}

std::string types_of(const DiffTensor& tensor) {
  if (tensor.first_type == tensor.second_type && !tensor.transposed) return tensor.first_type;
  return tensor.first_type + " against " + tensor.second_type +
         (tensor.transposed ? ", transposed" : "");
}

// In steps for a quantized tensor, and else as a share of its largest value.
std::string in_proportion(double error, const DiffTensor& tensor) {
  if (tensor.step > 0) return format("%.3g steps", error / tensor.step);
  return tensor.magnitude > 0 ? format("%.2g of the largest", error / tensor.magnitude) : "";
}

void print_parting(const DiffTensor& tensor, const DiffTensor* before) {
  print_line("they part at " + title_of(tensor) +
             (tensor.op.empty() ? "" : ", the result of " + printable(tensor.op)) + ": " +
             types_of(tensor));
  Rows rows;
  if (tensor.comparable) {
    const auto add = [&](const char* what, double error) {
      rows.push_back({what, format("%.4g", error), in_proportion(error, tensor)});
    };
    add("largest error", tensor.max_error);
    add("rms error", tensor.rms_error);
    add("allowed", tensor.allowed_error);
    print_table(rows);
    print_line("  " + std::to_string(tensor.differing_count) + " of " +
               std::to_string(tensor.element_count) + " elements are beyond that; the worst, at " +
               tensor.worst_index +
               format(", is %.7g against %.7g", tensor.first_value, tensor.second_value));
  } else {
    print_line("  their shapes differ");
  }
  if (before != nullptr) print_line("  the one before, " + quote(before->name) + ", agrees");
}

void print_compared(const Diff& found, bool all) {
  Rows rows{{all ? "tensor" : "output", "type", "largest error", "", ""}};
  for (const DiffTensor& tensor : found.tensors) {
    if (!all && !tensor.is_output) continue;
    rows.push_back({title_of(tensor), types_of(tensor),
                    tensor.comparable ? format("%.3g", tensor.max_error) : "",
                    tensor.max_error > 0 ? in_proportion(tensor.max_error, tensor) : "",
                    tensor.agrees ? "agrees" : "differs"});
  }
  print_table(rows);
}

void print_diff(const Diff& found, const DiffArguments& arguments) {
  constexpr const char* kPrecisions[] = {"", ", f16", ", bf16"};
  for (const size_t side : {0, 1}) {
    print_line((side == 0 ? "first:  " : "second: ") + printable(arguments.models[side].text()) +
               " on " + (side == 0 ? found.first_backend : found.second_backend) +
               kPrecisions[static_cast<size_t>(arguments.options[side].precision)]);
  }
  for (const BenchmarkInput& input : found.inputs) {
    print_line("input " + quote(input.name) + ": " + describe(input.dtype, input.shape) + ", " +
               input.values);
  }
  for (const std::string& note : found.notes) print_line("note: " + note);
  print_line("");
  print_compared(found, arguments.all);
  print_line("");
  const auto count = [&](bool DiffTensor::* member) {
    return static_cast<size_t>(std::ranges::count(found.tensors, true, member));
  };
  const size_t all = found.tensors.size();
  const DiffTensor* parting = found.first_difference();
  if (parting == nullptr) {
    const bool inside = arguments.choices.outputs_only || count(&DiffTensor::is_output) < all;
    print_line("they agree, on " + count_of(all, "tensor") +
               (inside ? "" : "; they share no intermediate one"));
    return;
  }
  print_parting(*parting, parting == found.tensors.data() ? nullptr : parting - 1);
  print_line("they differ on " + std::to_string(all - count(&DiffTensor::agrees)) + " of " +
             count_of(all, "tensor"));
}

}  // namespace

void diff_command(const DiffArguments& arguments) {
  const auto open = [&](size_t side) {
    Options options = arguments.options[side];
    options.lazy = true;  // The comparison compiles its own plans.
    return arguments.models[side].load(options);
  };
  const Model first = open(0);
  const Model second = open(1);
  const Inputs inputs =
      read_inputs(arguments.inputs, arguments.photo, first.info(), first.inputs());
  Diff found;
  try {
    found = diff(first, second, inputs.tensors, arguments.choices);
  } catch (const Error& error) {
    if (error.code() != Status::kInvalidInput) throw;
    throw Failure(error.what() + std::string("\n  --shape NAME=1x3x224x224 sets the shape of one "
                                             "of the first model's inputs, and -i its values"));
  }
  if (arguments.json) {
    print_diff_json(found, arguments);
  } else {
    for (const std::string& note : inputs.notes) print_line(note);
    print_diff(found, arguments);
  }
  if (found.first_difference() != nullptr) throw Differ();
}

}  // namespace twite::cli
