// What can be told about a program without importing it.
#pragma once

#include "formats/pt2/program.h"

namespace twite::pt2 {

struct Survey {
  Description description;
  std::vector<std::string> obstacles;  // Everything unsupported, a line each.
  std::vector<int> uses;               // By value: how many operands it is.
  std::vector<size_t> changing;        // The weights that are states, which come first among those.
  bool random = false;
};

Survey survey(const Program& program);

}  // namespace twite::pt2
