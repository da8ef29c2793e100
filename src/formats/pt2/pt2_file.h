// What torch.export.save writes.
#pragma once

#include "formats/model_file.h"

namespace twite::pt2 {

std::unique_ptr<ModelFile> open(const SourcePtr& source, const Cancellation& cancellation);

}  // namespace twite::pt2
