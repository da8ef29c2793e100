// Seeded graphs in the manner of an import: channels-first layers in transposes, activations and
// normalizations in pieces, and results that several nodes read.
#pragma once

#include "graph/graph.h"
#include "support/tensors.h"

namespace twite::test {

// With `symbolic`, the image's batch, height and width are three symbols, and any values will do.
// Values stay near 1 and every step is continuous, so that rounding is not magnified much.
Graph random_graph(Random& random, int steps, bool symbolic);

}  // namespace twite::test
