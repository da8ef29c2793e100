// A graph that also gives its named tensors, and is otherwise compiled just as it always is.
#pragma once

#include <string>
#include <vector>

#include "formats/model_file.h"
#include "runtime/options.h"
#include "runtime/tensor_view.h"

namespace twite::conversion {

// How integers stand for real numbers, or how finely floats were rounded. A step of 0 is no grid.
struct Steps {
  double step = 0;
  double zero = 0;
};

struct Watched {
  std::string name;
  std::string alias;       // An output's.
  std::string op;          // The file's operator that computes it, if one does.
  int output = -1;         // Its place among the model's outputs.
  bool is_coarse = false;  // Whether 16-bit floats, or rounding to a grid, come before it.
  Steps steps;
  TensorView tensor;  // After a run.
};

// The outputs, and unless `outputs_only` the results that have names, in the order in which they
// are computed. `values` gets their places in the graph.
std::vector<Watched> list_watched(const Graph& graph, const Description& description,
                                  bool outputs_only, std::vector<ValueId>& values);

// Runs the passes that `options` ask for, and drops from `watched` what the result fuses away. The
// rest become further outputs, after the description's own.
Graph optimize_watching(Graph graph, const Description& description, const ModelOptions& options,
                        const ImportOptions& import, std::span<const ValueId> values,
                        std::vector<Watched>& watched);

}  // namespace twite::conversion
