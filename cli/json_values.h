// What the commands share in writing JSON.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "system.h"
#include "twite/twite.hpp"

namespace twite::cli {

using Json = nlohmann::ordered_json;

// As ASCII, so that no name can reach a terminal as a control character. Names need not be UTF-8.
// An `indent` of -1 gives one line.
inline std::string json_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

inline void print_json(const Json& json) { print(json_text(json)); }

// JSON has only finite numbers. Python and JavaScript both read these words.
inline Json number_to_json(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return number;
}

inline Json inputs_to_json(const std::vector<BenchmarkInput>& inputs) {
  Json list = Json::array();
  for (const BenchmarkInput& input : inputs) {
    list.push_back({{"name", input.name},
                    {"dtype", name_of(input.dtype)},
                    {"shape", input.shape},
                    {"values", input.values}});
  }
  return list;
}

}  // namespace twite::cli
