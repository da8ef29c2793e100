#include "formats/spec_notes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/error.h"
#include "formats/numerals.h"

namespace twite {
namespace {

// A note is a list, with an item on each line.
constexpr const char* kMeanNote = "twite.mean:";
constexpr const char* kDeviationNote = "twite.std:";
constexpr const char* kLabelsNote = "twite.labels:";
constexpr const char* kValueLabelsNote = "twite.value_labels:";
constexpr const char* kGridNote = "twite.quantization:";  // The scale, and the zero point.
constexpr const char* kAliasNote = "twite.alias:";
constexpr const char* kDescriptionNote = "twite.description:";

// The metadata, with the places of the entries that have not been taken, by key.
struct Notes {
  const std::vector<std::pair<std::string, std::string>>& entries;
  std::multimap<std::string_view, size_t> places;
};

// Empty if there is none.
std::vector<std::string> take_note(Notes& notes, const char* kind, const Spec& spec) {
  std::vector<std::string> lines;
  const std::string key = kind + spec.name;
  const auto note = notes.places.lower_bound(key);
  if (note == notes.places.end() || note->first != key) return lines;
  const std::string& text = notes.entries[note->second].second;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find('\n', begin), text.size());
    lines.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  notes.places.erase(note);
  return lines;
}

std::vector<float> take_numbers(Notes& notes, const char* kind, const Spec& spec) {
  std::vector<float> numbers;
  for (const std::string& line : take_note(notes, kind, spec)) {
    const std::optional<double> number = parse_real(line);
    if (!number || !(std::abs(*number) <= std::numeric_limits<float>::max())) {
      fail(Code::kInvalidModel, "the metadata ", quote(kind + spec.name), " holds ", quote(line),
           ", which is not a number");
    }
    numbers.push_back(static_cast<float>(*number));
  }
  return numbers;
}

// With the nine digits that give the same float32 back.
std::string exact_text(double positive) {
  const int exponent = static_cast<int>(std::floor(std::log10(positive))) - 8;
  return str(std::llround(positive / std::pow(10.0, exponent)), 'e', exponent);
}

// The graph does not always show it: an integer LSTM computes in steps, and scales later.
void take_grid(Notes& notes, Spec& spec) {
  const std::vector<float> grid = take_numbers(notes, kGridNote, spec);
  if (grid.empty()) return;
  if (grid.size() != 2 || grid[0] <= 0 || std::abs(grid[1]) > UINT16_MAX ||
      !is_integer(spec.dtype)) {
    fail(Code::kInvalidModel, "the metadata ", quote(kGridNote + spec.name),
         " needs a scale above 0 and a zero point, for a tensor of integers");
  }
  spec.quantization = Quantization{{grid[0]}, {static_cast<int32_t>(grid[1])}};
}

}  // namespace

std::vector<std::pair<std::string, std::string>> metadata_with_notes(
    const Description& description) {
  auto metadata = description.metadata;
  for (const auto* specs : {&description.inputs, &description.outputs}) {
    for (const Spec& spec : *specs) {
      if (!spec.alias.empty()) metadata.emplace_back(kAliasNote + spec.name, spec.alias);
      if (const auto& how = spec.quantization;
          how && how->scales.size() == 1 && std::abs(how->zero_points[0]) <= UINT16_MAX) {
        metadata.emplace_back(kGridNote + spec.name,
                              str(exact_text(how->scales[0]), '\n', how->zero_points[0]));
      }
      if (spec.description.empty()) continue;
      metadata.emplace_back(kDescriptionNote + spec.name, spec.description);
    }
  }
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
  Notes notes{description.metadata};
  for (const auto& entry : notes.entries) notes.places.emplace(entry.first, notes.places.size());
  for (auto* specs : {&description.inputs, &description.outputs}) {
    for (Spec& spec : *specs) {
      take_grid(notes, spec);
      spec.alias = join(take_note(notes, kAliasNote, spec), "\n");
      spec.description = join(take_note(notes, kDescriptionNote, spec), "\n");
    }
  }
  for (Spec& input : description.inputs) {
    Normalization how{take_numbers(notes, kMeanNote, input),
                      take_numbers(notes, kDeviationNote, input)};
    if (how.mean.size() != how.std.size() || std::ranges::count(how.std, 0.0F) != 0) {
      fail(Code::kInvalidModel, "the metadata ", quote(kDeviationNote + input.name),
           " needs a number that is not 0 for each mean");
    }
    if (!how.mean.empty()) input.normalization = std::move(how);
  }
  for (Spec& output : description.outputs) {
    output.labels = take_note(notes, kValueLabelsNote, output);
    output.labels_name_values = !output.labels.empty();
    if (output.labels.empty()) output.labels = take_note(notes, kLabelsNote, output);
  }

  std::vector<bool> stays(notes.entries.size());
  for (const auto& [key, place] : notes.places) stays[place] = true;
  std::vector<std::pair<std::string, std::string>> others;
  for (size_t i = 0; i < stays.size(); ++i) {
    if (stays[i]) others.push_back(std::move(description.metadata[i]));
  }
  description.metadata = std::move(others);
}

}  // namespace twite
