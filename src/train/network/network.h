// Models that are made in code: a network from a list of layers, and a new head on any model.
// twite/c/network.h says what each layer and setting means.
#pragma once

#include <string>
#include <vector>

#include "runtime/model.h"

namespace twite::train {

struct Layer {
  enum class Kind : uint8_t {
    kDense,
    kConvolution,
    kMaxPool,
    kMeanPool,
    kGlobalMaxPool,
    kGlobalMeanPool,
    kBatchNorm,
    kLayerNorm,
    kEmbedding,
    kDropout,
    kFlatten,
    kActivation,
    kBeginResidual,
    kEndResidual,
  };
  Kind kind = Kind::kDense;
  int64_t outputs = 0;  // Features or channels.
  std::string activation;
  std::string name;  // If empty, its kind and a number. A block's is on its beginning.
  bool bias = true;
  // One size for all axes, or one for each. The last two may be empty, for their defaults.
  std::vector<int64_t> kernel;
  std::vector<int64_t> stride;
  std::vector<int64_t> padding;
  bool same_padding = false;
  int64_t groups = 1;
  int64_t ids = 0;   // How many an embedding has.
  double share = 0;  // Of dropout.
};

const char* kind_name(Layer::Kind kind);  // "max pool"

struct Network {
  std::vector<int64_t> input;  // One example's shape, with -1 for a free size.
  std::vector<Layer> layers;
  uint64_t seed = 0;
};

// Fails with kInvalidArgument, naming the layer and the shapes.
ModelSource build_network(const Network& network, const ModelOptions& options);

// Fails with kInvalidArgument, listing the names that there are.
void check_activation(std::string_view name);

struct HeadOptions {
  std::string output;  // If empty, the first.
  bool on_top = false;
  uint64_t seed = 0;
};

// Fails with kUnsupported if there is no layer to replace.
ModelSource with_head(const ModelSource& model, int64_t classes, const HeadOptions& options);

}  // namespace twite::train
