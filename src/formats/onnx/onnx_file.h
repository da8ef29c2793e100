// ONNX. A file is parsed once (proto.h) and surveyed (survey.h). Each import then walks its nodes
// (scope.h), and hands each one (call.h) to the lowering in its row of the table (operators.h).
#pragma once

#include "formats/data_files.h"
#include "formats/model_file.h"

namespace twite::onnx {

std::unique_ptr<ModelFile> open(const SourcePtr& source, const DataFiles& data_files,
                                const Cancellation& cancellation);

}  // namespace twite::onnx
