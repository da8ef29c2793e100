// The work of a product, for profiles.
#pragma once

#include "backends/backend.h"

namespace twite {

using CountMultiplyAdds = uint64_t (*)(const BindContext& shapes);

// Those of the direct algorithm, whatever the kernel does. Null for a node that is no product.
CountMultiplyAdds multiply_adds_of(const Node& node);

}  // namespace twite
