// ONNX has no place for a second name, a normalization or labels, so an exported model keeps them
// among its metadata, under keys such as "twite.mean:input" and "twite.labels:scores".
#pragma once

#include "formats/model_file.h"

namespace twite {

// Before the name of a buffer's input. The entry holds that of its output.
inline constexpr std::string_view kStateNote = "twite.state:";

// The description's own entries, and those.
std::vector<std::pair<std::string, std::string>> metadata_with_notes(
    const Description& description);

// Moves them back from the metadata into the specs. Fails with kInvalidModel for a damaged one.
void take_notes(Description& description);

}  // namespace twite
