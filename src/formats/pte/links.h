// Recovers what the exporter dissolved into memory addresses and jumps: views, buffers and loops.
#pragma once

#include "formats/pte/method.h"

namespace twite::pte {

// Fills in the rest of each entry and instruction.
void link(Method& method, Allowance& allowance);

}  // namespace twite::pte
