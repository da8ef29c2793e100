// Names a method's weights and buffers, and tells which of them a trainer may change.
#pragma once

#include "formats/pte/method.h"

namespace twite::pte {

// Only a weight in a data file has a name in the program. Any other is named for its first use, as
// in "convolution3.bias". Those that are no weights are left without one.
void list_weights(Method& method, Description& description);

}  // namespace twite::pte
