// Dropout and batch normalization, in training mode and frozen.
#pragma once

#include <map>
#include <set>
#include <string>

#include "passes/rewriter.h"
#include "train/subject.h"

namespace twite::train {

// Makes them all as they are for inference. A batch norm with no running statistics stays as it is.
void freeze_layers(Graph& graph);

// The names of the running statistics that a step changes. The subject's trained slots are set.
std::set<std::string> statistics_in_training(const Graph& graph, const Subject& subject);

// By name: the next value of each running statistic, which is absent if it does not change.
using Statistics = std::map<std::string, Value>;

// A rule that puts the layers in the subject's modes, and fills `statistics`. Dropout draws with
// keys that follow from input `key`. Fails with kUnsupported for a change of mode inside a region.
Rule set_layer_modes(const Subject& subject, size_t key, Statistics& statistics);

}  // namespace twite::train
