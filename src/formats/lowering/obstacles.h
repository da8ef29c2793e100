// Refusing a model, with all that stands in its way at once.
#pragma once

#include <string>
#include <vector>

namespace twite::lowering {

// Fails with kUnsupported, and these lines.
[[noreturn]] void fail_with_obstacles(const std::vector<std::string>& obstacles);

}  // namespace twite::lowering
