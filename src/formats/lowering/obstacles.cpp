#include "formats/lowering/obstacles.h"

#include <algorithm>

#include "base/error.h"
#include "formats/model_file.h"

namespace twite::lowering {

void OperatorTally::count(const std::string& name, const std::set<std::string>& refusals) {
  Use& use = uses_[name];
  ++use.count;
  for (const std::string& why : refusals) ++use.refusals[why];
}

void OperatorTally::list(std::vector<OperatorUse>& operators,
                         std::vector<std::string>& obstacles) const {
  for (const auto& [name, use] : uses_) {
    std::vector<std::string> reasons;
    for (const auto& [why, nodes] : use.refusals) {
      reasons.push_back(why);
      obstacles.push_back(
          str(printable(name), " (", nodes, nodes == 1 ? " node): " : " nodes): ", why));
    }
    operators.push_back({name, use.count, join(reasons, "; ")});
  }
}

void fail_with_obstacles(const std::vector<std::string>& obstacles) {
  constexpr size_t kMaxLines = 200;
  std::string lines;
  for (size_t i = 0; i < std::min(obstacles.size(), kMaxLines); ++i) lines += "\n  " + obstacles[i];
  if (obstacles.size() > kMaxLines) lines += str("\n  and ", obstacles.size() - kMaxLines, " more");
  fail(Code::kUnsupported, "the model uses what Twite does not support:", lines,
       "\nexport it without these; docs/operators.md lists what is supported");
}

}  // namespace twite::lowering
