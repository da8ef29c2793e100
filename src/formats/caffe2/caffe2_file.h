// Caffe2 models: an init net, which fills the weights, and a predict net, which is the graph.
#pragma once

#include "formats/model_file.h"

namespace twite::caffe2 {

// One net. A predict net that needs weights can be described, and its import says what is missing.
std::unique_ptr<ModelFile> open(const SourcePtr& source, const Cancellation& cancellation);

// The two nets, in either order. A failure that concerns only one of them names it.
std::unique_ptr<ModelFile> open_pair(const SourcePtr& first, const SourcePtr& second,
                                     const Cancellation& cancellation);

}  // namespace twite::caffe2
