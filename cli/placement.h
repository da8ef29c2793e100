// What ran where, as the subcommands tell it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "twite/twite.hpp"

namespace twite::cli {

nlohmann::ordered_json device_to_json(const std::optional<Device>& device);
nlohmann::ordered_json placement_to_json(const Report& placement);

// `auto` chooses only after a run, and some models compile only at one. This runs the model on
// zeros, with each free size at its least, and waits for the choice. Gives a line that says so, or
// why it could not.
std::string rehearse(const Model& model);

// A caller who asked for an accelerator should not take the CPU's answer for its own, nor float32's
// for that of a precision which the CPU lacks.
void warn_of_fallback(const Report& placement, const Options& options);

}  // namespace twite::cli
