#include "formats/lowering/obstacles.h"

#include <algorithm>

#include "base/error.h"

namespace twite::lowering {

void fail_with_obstacles(const std::vector<std::string>& obstacles) {
  constexpr size_t kMaxLines = 200;
  std::string lines;
  for (size_t i = 0; i < std::min(obstacles.size(), kMaxLines); ++i) lines += "\n  " + obstacles[i];
  if (obstacles.size() > kMaxLines) lines += str("\n  and ", obstacles.size() - kMaxLines, " more");
  fail(Code::kUnsupported, "the model uses what Twite does not support:", lines,
       "\nexport it without these; docs/operators.md lists what is supported");
}

}  // namespace twite::lowering
