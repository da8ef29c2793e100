// The names of a graph's intermediate tensors, as a converted file and a comparison use them.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace twite {

// How the names begin that the ONNX writer makes up. They mean nothing outside their file.
inline constexpr std::string_view kMadeUpName = "twite_";

// For a format whose tensors have no names: the last result of each of the file's nodes gets that
// node's.
void name_results_after_nodes(Graph& graph);

// By value: what the file calls a node's result, or "". An output is left to its port. Where a file
// writes to one name again and again, the last keeps it, and the earlier ones end in "#1", "#2"...
std::vector<std::string> result_names(const Graph& graph);

}  // namespace twite
