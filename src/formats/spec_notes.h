// ONNX has no place for an input's normalization or an output's labels, so an exported model keeps
// them among its metadata, under keys such as "twite.mean:input" and "twite.labels:scores".
#pragma once

#include "formats/model_file.h"

namespace twite {

// The description's own entries, and those.
std::vector<std::pair<std::string, std::string>> metadata_with_notes(
    const Description& description);

// Moves them back from the metadata into the specs. Fails with kInvalidModel for a damaged one.
void take_notes(Description& description);

}  // namespace twite
