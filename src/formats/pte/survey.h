// What can be told about a method without importing it.
#pragma once

#include "formats/pte/method.h"

namespace twite::pte {

struct Survey {
  Description description;
  std::string refusal;         // Everything unsupported and the way out, or nothing.
  std::vector<Place> outputs;  // Those of the description.
  bool random = false;
};

// Each axis of an input that is not fixed is taken to change, and on its own: see free_axes.h.
Survey survey(Method& method);

// What a method that only returns numbers and texts returns, or else nothing.
std::optional<std::string> constant_text(const Method& method);

}  // namespace twite::pte
