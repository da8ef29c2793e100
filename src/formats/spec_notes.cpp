#include "formats/spec_notes.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/numerals.h"

namespace twite {
namespace {

// A note is a list, with an item on each line.
constexpr const char* kMeanNote = "twite.mean:";
constexpr const char* kDeviationNote = "twite.std:";
constexpr const char* kLabelsNote = "twite.labels:";
constexpr const char* kValueLabelsNote = "twite.value_labels:";

// Empty if there is none.
std::vector<std::string> take_note(Description& description, const char* kind, const Spec& spec) {
  std::vector<std::string> lines;
  const std::string key = kind + spec.name;
  const auto note = std::ranges::find_if(description.metadata,
                                         [&](const auto& entry) { return entry.first == key; });
  if (note == description.metadata.end()) return lines;
  const std::string& text = note->second;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find('\n', begin), text.size());
    lines.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  description.metadata.erase(note);
  return lines;
}

std::vector<float> take_numbers(Description& description, const char* kind, const Spec& spec) {
  std::vector<float> numbers;
  for (const std::string& line : take_note(description, kind, spec)) {
    const std::optional<double> number = parse_real(line);
    if (!number || !(std::abs(*number) <= std::numeric_limits<float>::max())) {
      fail(Code::kInvalidModel, "the metadata ", quote(kind + spec.name), " holds ", quote(line),
           ", which is not a number");
    }
    numbers.push_back(static_cast<float>(*number));
  }
  return numbers;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> metadata_with_notes(
    const Description& description) {
  auto metadata = description.metadata;
  for (const Spec& input : description.inputs) {
    if (!input.normalization) continue;
    metadata.emplace_back(kMeanNote + input.name, join(input.normalization->mean, "\n"));
    metadata.emplace_back(kDeviationNote + input.name, join(input.normalization->std, "\n"));
  }
  for (const Spec& output : description.outputs) {
    if (output.labels.empty()) continue;
    metadata.emplace_back(
        (output.labels_name_values ? kValueLabelsNote : kLabelsNote) + output.name,
        join(output.labels, "\n"));
  }
  return metadata;
}

void take_notes(Description& description) {
  const auto is_note = [](const auto& entry) { return entry.first.starts_with("twite."); };
  if (std::ranges::none_of(description.metadata, is_note)) return;
  for (Spec& input : description.inputs) {
    Normalization how{take_numbers(description, kMeanNote, input),
                      take_numbers(description, kDeviationNote, input)};
    if (how.mean.size() != how.std.size() || std::ranges::count(how.std, 0.0F) != 0) {
      fail(Code::kInvalidModel, "the metadata ", quote(kDeviationNote + input.name),
           " needs a number that is not 0 for each mean");
    }
    if (!how.mean.empty()) input.normalization = std::move(how);
  }
  for (Spec& output : description.outputs) {
    output.labels = take_note(description, kValueLabelsNote, output);
    output.labels_name_values = !output.labels.empty();
    if (output.labels.empty()) output.labels = take_note(description, kLabelsNote, output);
  }
}

}  // namespace twite
