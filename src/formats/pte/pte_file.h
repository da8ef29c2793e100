// ExecuTorch's .pte files. Each method of the program is a signature.
#pragma once

#include "formats/data_files.h"
#include "formats/model_file.h"

namespace twite::pte {

std::unique_ptr<ModelFile> open(const SourcePtr& source, const DataFiles& data_files,
                                const Cancellation& cancellation);

}  // namespace twite::pte
