// Refusing a model, with all that stands in its way at once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace twite {
struct OperatorUse;
}

namespace twite::lowering {

// Counts a file's nodes by operator, and by each reason for which they are refused.
class OperatorTally {
 public:
  void count(const std::string& name, const std::set<std::string>& refusals);
  // Adds each operator, in the order of the names, and a line for each of its reasons.
  void list(std::vector<OperatorUse>& operators, std::vector<std::string>& obstacles) const;

 private:
  struct Use {
    size_t count = 0;
    std::map<std::string, size_t> refusals;
  };
  std::map<std::string, Use> uses_;
};

// Fails with kUnsupported, and these lines.
[[noreturn]] void fail_with_obstacles(const std::vector<std::string>& obstacles);

}  // namespace twite::lowering
