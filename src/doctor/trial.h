// A small graph with known results, which goes the whole way of a model: passes, packing and a run.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/backend_choice.h"

namespace twite::checkup {

// On `cpu` or `reference`.
std::vector<double> run_trial(BackendKind backend);

// How the results differ from the known ones. Empty if they do not.
std::string compare_with_known(std::span<const double> results);

// The same for a device, against `reference`. A device that refuses the graph may still take its
// first layer, in floats or in bytes. Gives nothing if it takes none of those. The offload must be
// strict. Throws DeviceFault.
std::optional<std::string> compare_with_reference(const Offload& offload);

}  // namespace twite::checkup
