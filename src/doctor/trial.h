// A small graph with known results, which goes the whole way of a model: passes, packing and a run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/options.h"

namespace twite::checkup {

// Fails if the backend is absent, and never falls back.
std::vector<double> run_trial(BackendKind backend);

// How the results differ from the known ones. Empty if they do not.
std::string compare_with_known(std::span<const double> results);

}  // namespace twite::checkup
