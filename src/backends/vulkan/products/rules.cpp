#include "backends/vulkan/lowering.h"

namespace twite::vulkan {

Rule product_rule(const Graph& /*graph*/, const Node& /*node*/, const Traits& /*traits*/) {
  return {};
}

}  // namespace twite::vulkan
