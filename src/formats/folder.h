// Opening a path, which for a Caffe2 model may be the folder of its two nets.
#pragma once

#include "base/cancel.h"
#include "base/source.h"

namespace twite {

struct ModelSources {
  SourcePtr first;
  SourcePtr second;  // Only for a pair of Caffe2 nets.
};

// In a folder, the nets are the .pb files that have that content. It fails unless they are one or
// two.
ModelSources open_file_or_folder(const std::string& path, const Cancellation& cancellation);

}  // namespace twite
