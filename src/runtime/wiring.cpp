#include "runtime/wiring.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"

namespace twite {
namespace {

constexpr std::string_view kCacheSwitch = "use_cache_branch";

// What is the same in the two names of a cache: "0.key." for "past_key_values.0.key", "past_0_key"
// and "present.0.key". Absent unless the name has one of the words in `markers`.
std::optional<std::string> cache_key(std::string_view name,
                                     std::initializer_list<std::string_view> markers) {
  std::vector<std::string_view> words;
  for (size_t begin = 0; begin < name.size();) {
    const size_t end = std::min(name.find_first_of("._/", begin), name.size());
    words.push_back(name.substr(begin, end - begin));
    begin = end + 1;
  }
  std::string key;
  bool marked = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (std::ranges::count(markers, word) != 0) {
      marked = true;
    } else if (word == "key" && i + 1 < words.size() && words[i + 1].starts_with("value")) {
      ++i;
    } else if (word != "in" && word != "out" && word != "new") {
      key += str(word, '.');
    }
  }
  return marked ? std::optional(key) : std::nullopt;
}

size_t place_named(const std::vector<Spec>& specs, const std::string& name, const char* kind) {
  if (const Spec* found = find_spec(specs, name)) return static_cast<size_t>(found - specs.data());
  std::vector<std::string> names;
  for (const Spec& spec : specs) names.push_back(printable(spec.name));
  fail(Code::kInvalidArgument, "the model has no ", kind, ' ', quote(name), "; its ", kind,
       "s are: ", join(names, ", "));
}

bool can_feed(const Spec& output, const Spec& input) {
  if (output.dtype != DType::kUnknown && output.dtype != input.dtype) return false;
  return !output.shape || !input.shape ||
         std::ranges::equal(*output.shape, *input.shape, [](const auto& a, const auto& b) {
           return a.size < 0 || b.size < 0 || a.size == b.size;
         });
}

// For each input, the output that the caller declared for it, or kNowhere.
std::vector<size_t> resolve(const Description& description, std::span<const StatePair> declared) {
  std::vector<size_t> feeders(description.inputs.size(), Wiring::kNowhere);
  for (const StatePair& pair : declared) {
    const size_t input = place_named(description.inputs, pair.input, "input");
    const size_t output = place_named(description.outputs, pair.output, "output");
    const auto demand = [&](bool holds, const std::string& otherwise) {
      if (holds) return;
      fail(Code::kInvalidArgument, "output ", quote(pair.output), " cannot be carried to input ",
           quote(pair.input), ": ", otherwise);
    };
    const Spec& taken = description.inputs[input];
    const Spec& given = description.outputs[output];
    demand(!taken.optional, "that input is unused, or was fixed at export");
    demand(feeders[input] == Wiring::kNowhere && std::ranges::count(feeders, output) == 0,
           "one of them is in another pair");
    demand(can_feed(given, taken), str(type_text(given), " does not fit ", type_text(taken)));
    feeders[input] = output;
  }
  return feeders;
}

// The last free axis whose name no other input has, or else the last free one.
int guess_growing_axis(const Spec& cache, std::span<const Spec> inputs) {
  const auto is_shared = [&](const std::string& name) {
    return std::ranges::any_of(inputs, [&](const Spec& input) {
      return input.shape && std::ranges::count(*input.shape, name, &Spec::Axis::name) != 0;
    });
  };
  int last_free = -1;
  int last_own = -1;
  for (int axis = 0; cache.shape && axis < std::ssize(*cache.shape); ++axis) {
    if ((*cache.shape)[axis].size >= 0) continue;
    last_free = axis;
    if (!is_shared((*cache.shape)[axis].name)) last_own = axis;
  }
  // A cache of fixed length may still have a free batch, which comes first.
  return last_own > 0 ? last_own : last_free > 0 ? last_free : last_own;
}

}  // namespace

std::vector<StateSlot> find_pairs(const Description& description,
                                  std::span<const StatePair> declared) {
  const std::vector<size_t> feeders = resolve(description, declared);
  const std::set<size_t> taken(feeders.begin(), feeders.end());
  std::map<std::string, size_t> presents;
  for (size_t i = 0; i < description.outputs.size(); ++i) {
    const auto key = cache_key(description.outputs[i].name, {"present", "past"});
    if (!key || taken.contains(i)) continue;
    // Of two outputs that could be meant, neither is taken.
    if (!presents.emplace(*key, i).second) presents[*key] = Wiring::kNowhere;
  }

  std::vector<StateSlot> pairs;
  size_t graph_input = 0;
  for (size_t i = 0; i < description.inputs.size(); ++i) {
    const Spec& spec = description.inputs[i];
    if (spec.optional) continue;
    const size_t input = graph_input++;
    const auto key = cache_key(spec.name, {"past"});
    const auto present = key ? presents.find(*key) : presents.end();
    if (feeders[i] != Wiring::kNowhere) {
      pairs.push_back({StateSlot::Kind::kDeclared, spec, {input, feeders[i]}});
    } else if (present != presents.end() && present->second != Wiring::kNowhere) {
      pairs.push_back({StateSlot::Kind::kCache, spec, {input, present->second}});
      presents.erase(present);
    }
  }
  return pairs;
}

Wiring::Wiring(const Description& description, std::vector<StateSlot> pairs)
    : routes(description.outputs.size()), slots(std::move(pairs)) {
  for (const StateSlot& slot : slots) {
    routes[slot.carry.output] = {true, carries.size()};
    carries.push_back(slot.carry);
  }
  for (size_t i = 0; i < routes.size(); ++i) {
    if (routes[i].to_state) continue;
    routes[i].index = outputs.size();
    outputs.push_back(std::make_shared<Spec>(description.outputs[i]));
  }

  const bool has_cache = std::ranges::count(slots, StateSlot::Kind::kCache, &StateSlot::kind) != 0;
  std::set<size_t> carried;
  for (const Carry& carry : carries) carried.insert(carry.input);
  for (const Spec& spec : description.inputs) {
    const size_t place = spec.optional ? kNowhere : graph_inputs++;
    if (carried.contains(place)) continue;
    if (has_cache && !spec.optional && spec.name == kCacheSwitch && spec.dtype == DType::kBool) {
      cache_switch = place;
      cache_switch_shape = Dims::filled(spec.shape ? static_cast<int>(spec.shape->size()) : 1, 1);
      continue;
    }
    inputs.push_back(spec);
    places.push_back(place);
  }
  signature.emplace(inputs);

  for (const OwnState& own : description.states) {
    const bool random = own.kind == OwnState::Kind::kRandom;
    std::vector<Spec::Axis> axes;
    for (const int64_t size : random ? Dims{2} : own.initial->shape()) axes.push_back({size});
    slots.push_back({random ? StateSlot::Kind::kRandom : StateSlot::Kind::kBuffer,
                     {own.name, random ? DType::kI64 : own.initial->dtype(), std::move(axes)},
                     {graph_inputs++, routes.size()},
                     own.initial});
    routes.push_back({true, slots.size() - 1});
  }
}

void Wiring::find_growing_axes(const std::optional<Graph>& graph) {
  for (StateSlot& slot : slots) {
    if (!slot.is_pair()) continue;
    if (graph) slot.growing_axis = appended_axis(*graph, slot.carry);
    if (slot.growing_axis < 0 && slot.kind == StateSlot::Kind::kCache) {
      slot.growing_axis = guess_growing_axis(slot.spec, inputs);
    }
  }
}

void Wiring::refuse_supplied(const TensorList& given) const {
  if (carries.empty()) return;
  for (const TensorList::Entry& entry : given.entries()) {
    const bool held = std::ranges::any_of(slots, [&](const StateSlot& slot) {
      return slot.is_pair() && find_spec({&slot.spec, 1}, entry.name) != nullptr;
    });
    if (held || (cache_switch != kNowhere && entry.name == kCacheSwitch)) {
      signature->fail_with(str("input ", quote(entry.name),
                               ": the state supplies it, so leave it out",
                               held ? ", or set it in the state" : ""));
    }
  }
}

std::string Wiring::blame(int graph_input) const {
  if (graph_input < 0) return {};
  const auto place = static_cast<size_t>(graph_input);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (places[i] == place) return str("input ", quote(inputs[i].name), ": ");
  }
  for (const StateSlot& slot : slots) {
    if (slot.carry.input == place) return str("state ", quote(slot.spec.name), ": ");
  }
  return {};
}

}  // namespace twite
