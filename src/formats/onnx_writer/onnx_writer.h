// Writes a model of any format as ONNX.
#pragma once

#include "base/sink.h"
#include "formats/model_file.h"

namespace twite::onnx_writer {

// Inputs, outputs, free sizes and weights keep their names, and weights their layout. The file
// computes what a call without a state does. Fails with kUnsupported, before a byte is written,
// listing all that ONNX cannot say. `options.facts` are used only if the import lacks facts without
// them; the file then has those sizes.
void write(const ModelFile& file, const ImportOptions& options, Sink sink);

}  // namespace twite::onnx_writer
