// Turns a network's layers into nodes.
#pragma once

#include "base/draws.h"
#include "base/function_ref.h"
#include "train/network/network.h"

namespace twite::train {

// Gives the weight of this name. `make` starts it, if it is new. Each call for one network asks for
// the same weights, whatever the input's sizes.
using WeightOf = FunctionRef<ConstantPtr(const std::string& name, NamedWeight::Role role,
                                         FunctionRef<ConstantPtr(Draws)> make)>;

// Gives the last layer's result. Fails with kInvalidModel, naming the layer and the shapes.
Value add_layers(std::span<const Layer> layers, Value input, WeightOf weight_of);

}  // namespace twite::train
