// What can be told about a program without importing it.
#pragma once

#include "formats/pt2/program.h"

namespace twite::pt2 {

struct Survey {
  Description description;
  std::vector<std::string> obstacles;  // Everything unsupported, a line each.
  std::vector<int> uses;               // By value: how many operands it is.
  std::vector<size_t> changing;        // The weights that are states, which come first among those.
  std::vector<size_t> originals;       // By weight: itself, or the one that it is tied to.
  bool random = false;
};

Survey survey(const Program& program);

}  // namespace twite::pt2
