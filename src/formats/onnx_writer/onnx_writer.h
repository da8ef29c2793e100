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

// `pinned` has a fact for each input of the graph, or none at all, and the file gets them in any
// case. An input with a value is then no input of the result.
Graph import_for_writing(const ModelFile& file, const ImportOptions& options,
                         const std::vector<InputFacts>& pinned = {});

struct GraphOptions {
  // Whether a product of floats by 8-bit weights rounds the floats to bytes in the run, and works
  // in integers. That holds for matmuls and plain convolutions, with no epilogue, whose weights
  // have one zero point, and a scale for each output channel.
  bool dynamic_products = false;
  Cancellation cancellation;
  // Whether each buffer that the model changes is an input, which may be left out, and an output.
  bool keeps_state = false;
  bool external_data = false;  // Even for a model that would fit one file.
};

// Replaces the file at `path`. Past the 2 GB that one file holds, the weights go to a second, whose
// name is the first's and ".data". Gives whether they did.
bool save(const Graph& graph, const Description& description, const GraphOptions& options,
          const std::string& path);

}  // namespace twite::onnx_writer
