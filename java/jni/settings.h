// The calls that a Java builder has recorded as dev.twite.Setting, and making them. A table gives
// the C function for each name, and that function's parameters say how to read the arguments.
#pragma once

#include <bit>
#include <utility>

#include "bridge.h"

namespace twite::jni {

struct Setting {
  std::string name;
  std::string text;
  std::vector<int64_t> numbers;  // A double is the integer that has its bits.
};

// From the array of Setting.flatten.
std::vector<Setting> read_settings(JNIEnv* env, jobjectArray flat);

template <class Target>
struct Setter {
  std::string_view name;
  twite_status (*call)(Target*, const Setting&);
};

template <class Argument>
Argument argument_of(const Setting& setting, size_t index) {
  if constexpr (std::is_same_v<Argument, const char*>) {
    return setting.text.c_str();
  } else if constexpr (std::is_same_v<Argument, double>) {
    return std::bit_cast<double>(setting.numbers.at(index));
  } else {
    return static_cast<Argument>(setting.numbers.at(index));
  }
}

template <class Target, class... Arguments>
twite_status call_with(twite_status (*function)(Target*, Arguments...), Target* target,
                       const Setting& setting) {
  return [&]<size_t... index>(std::index_sequence<index...>) {
    return function(target, argument_of<Arguments>(setting, index)...);
  }(std::index_sequence_for<Arguments...>());
}

template <class Target>
twite_status call_with(twite_status (*function)(Target*, const int64_t*, size_t), Target* target,
                       const Setting& setting) {
  return function(target, setting.numbers.data(), setting.numbers.size());
}

template <class Target>
twite_status call_with(twite_status (*function)(Target*, const char*, const int64_t*, size_t),
                       Target* target, const Setting& setting) {
  return function(target, setting.text.c_str(), setting.numbers.data(), setting.numbers.size());
}

// A row's second half: {"seed", calls<twite_agent_options_set_seed>}.
template <auto function, class Target>
twite_status calls(Target* target, const Setting& setting) {
  return call_with(function, target, setting);
}

template <class Target, size_t count>
void apply_settings(JNIEnv* env, jobjectArray flat, const Setter<Target> (&table)[count],
                    Target* target) {
  for (const Setting& setting : read_settings(env, flat)) {
    size_t row = 0;
    while (row < count && table[row].name != setting.name) ++row;
    if (row == count) fail(TWITE_ERROR_INTERNAL, "there is no setting " + setting.name);
    // The error comes out of build(), so its stack does not show which call was wrong.
    if (const twite_status status = table[row].call(target, setting); status != TWITE_OK) {
      const std::string problem = twite_last_error();
      const bool names_it = problem.find(setting.name) != std::string::npos;
      fail(status, names_it ? problem : setting.name + ": " + problem);
    }
  }
}

}  // namespace twite::jni
