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

// ---- The two halves of that, for a caller that changes the graph in between

Graph import_for_writing(const ModelFile& file, const ImportOptions& options);

struct GraphOptions {
  // Whether a product of floats by 8-bit weights rounds the floats to bytes in the run, and works
  // in integers. That holds for matmuls and plain convolutions, with no epilogue, whose weights
  // have one zero point, and a scale for each output channel.
  bool dynamic_products = false;
  Cancellation cancellation;
};

void write(const Graph& graph, const Description& description, const GraphOptions& options,
           Sink sink);

}  // namespace twite::onnx_writer
