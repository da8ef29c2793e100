// This folder has what the importers' lowerings share. Nothing in it knows a file format.
#pragma once

#include "base/error.h"

namespace twite::lowering {

// Fails with kInvalidModel unless the node is as the specification demands.
template <class... Parts>
void expect(bool holds, const Parts&... message) {
  if (!holds) fail(Code::kInvalidModel, message...);
}

}  // namespace twite::lowering
