#pragma once

#include "backends/accelerator.h"

namespace twite {

Driver nnapi_driver();

}  // namespace twite
