// Edits to an imported graph that change where its named weights come from, in its regions too.
#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

namespace twite::train {

// Adds an input of that name and type, which takes the place of the constant of that name, if there
// is one. Its uses get it cast to the constant's type.
void lift(Graph& graph, const std::string& name, const Type& type);

// Each constant that has one of these names becomes the new one, which has its type.
void replace_constants(Graph& graph, const std::map<std::string, ConstantPtr>& constants);

// Gives a graph's input another float type, and its uses a cast to the old one.
void retype_input(Graph& graph, size_t place, DType dtype);

// The name of a weight or an input, and otherwise "".
const std::string& name_of(const Graph& graph, ValueId id);

}  // namespace twite::train
