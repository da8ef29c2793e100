#include "train/patterns.h"

#include <algorithm>

#include "base/error.h"
#include "base/wildcards.h"
#include "train/quantized_parts.h"

namespace twite::train {
namespace {

bool is_parameter(const NamedWeight& weight) {
  return weight.role == NamedWeight::Role::kParameter;
}

// Statistics, and what the model itself overwrites, follow the data and not a gradient.
std::vector<const NamedWeight*> candidates_in(const Description& description) {
  std::vector<const NamedWeight*> candidates;
  for (const NamedWeight& weight : description.weights) {
    const bool changes = std::ranges::count(description.states, weight.name, &OwnState::name) != 0;
    if (weight.role == NamedWeight::Role::kStatistic || changes) continue;
    if (weight.constant->count() > 0) candidates.push_back(&weight);
  }
  return candidates;
}

[[noreturn]] void fail_unmatched(const std::string& pattern,
                                 std::span<const NamedWeight* const> candidates) {
  std::vector<std::string> names;
  bool begins_one = false;
  for (const NamedWeight* weight : candidates) {
    if (!is_parameter(*weight)) continue;
    names.push_back(printable(weight->name));
    begins_one = begins_one || (!pattern.empty() && weight->name.starts_with(pattern));
  }
  // Those who fine-tune look for the last layers.
  constexpr size_t kShown = 12;
  if (names.size() > 2 * kShown) {
    names[kShown] = str("(", names.size() - 2 * kShown, " more)");
    names.erase(names.begin() + kShown + 1, names.end() - kShown);
  }
  fail(Code::kInvalidArgument, "the pattern ", quote(pattern), " matches no weight",
       begins_one ? str("; did you mean ", quote(pattern + '*'), '?') : "",
       "\n  the model's parameters are: ", names.empty() ? "none" : join(names, ", "));
}

// Whether the pattern matches any. Only the last pattern that matches a weight has a say on it.
bool check_quantized(std::span<const std::string> patterns, size_t place,
                     std::span<const std::string> quantized) {
  const auto picks = [](std::string_view pattern, const std::string& name) {
    if (pattern.starts_with('!')) pattern.remove_prefix(1);
    return name == pattern || matches_wildcards(pattern, name);
  };
  bool matched = false;
  for (const std::string& name : quantized) {
    if (!picks(patterns[place], name)) continue;
    matched = true;
    const bool overruled = std::ranges::any_of(
        patterns.subspan(place + 1), [&](const std::string& later) { return picks(later, name); });
    if (overruled || patterns[place].starts_with('!')) continue;
    fail_quantized(str("the pattern ", quote(patterns[place]), " takes in the weight ", quote(name),
                       ", which is quantized"));
  }
  return matched;
}

}  // namespace

std::vector<Choice> choose_weights(const Description& description,
                                   std::span<const std::string> patterns,
                                   std::span<const std::string> quantized) {
  const std::vector<const NamedWeight*> candidates = candidates_in(description);
  const bool from_all = patterns.empty() || patterns[0].starts_with('!');
  std::vector<Choice> choices;
  for (const NamedWeight* weight : candidates) {
    choices.push_back({from_all && is_parameter(*weight) ? weight : nullptr});
  }
  for (size_t place = 0; place < patterns.size(); ++place) {
    const bool takes_out = patterns[place].starts_with('!');
    const auto pattern = std::string_view(patterns[place]).substr(takes_out ? 1 : 0);
    bool matched = check_quantized(patterns, place, quantized);
    for (size_t i = 0; i < candidates.size(); ++i) {
      const NamedWeight& weight = *candidates[i];
      const bool picked = weight.name == pattern ||
                          (is_parameter(weight) && matches_wildcards(pattern, weight.name));
      if (picked) choices[i] = {takes_out ? nullptr : &weight, place};
      matched = matched || picked;
    }
    if (!matched) fail_unmatched(patterns[place], candidates);
  }
  std::erase_if(choices, [](const Choice& choice) { return choice.weight == nullptr; });
  if (choices.empty()) {
    if (patterns.empty() && !quantized.empty()) fail_quantized("the model's weights are quantized");
    fail(Code::kInvalidArgument, patterns.empty() ? "the model has no float parameters to train"
                                                  : "the patterns leave no weight to train");
  }
  return choices;
}

}  // namespace twite::train
