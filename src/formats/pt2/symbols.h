// The sizes of a program's inputs: their names, their ranges, and the relations between them.
#pragma once

#include "formats/pt2/program.h"

namespace twite::pt2 {

// By the names of the file's symbols.
using Symbols = std::map<std::string, Size>;

std::optional<Size> size_of(const Extent& extent, const Symbols& symbols);

// The symbols of the inputs' sizes, with the ranges that Twite admits. Those that a guard makes
// equal are one.
Symbols declared_symbols(const Program& program);

std::vector<Spec::Axis> declared_shape(const Record& record, const Symbols& symbols);

// Adds the inputs that are not optional, and the checks on their sizes. The values are by the
// program's inputs, and `symbols` gets what the file's symbols are in this graph.
std::vector<Value> add_inputs(Builder& builder, const Program& program, std::span<const Spec> specs,
                              std::span<const InputFacts> facts, Symbols& symbols);

}  // namespace twite::pt2
