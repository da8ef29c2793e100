// The float graph that quantization starts from.
#pragma once

#include "formats/model_file.h"
#include "passes/passes.h"

namespace twite::quantize {

// It computes in float32, with constants and batch normalization folded. A product has no epilogue
// but a constant bias, and its first operand is not transposed. All else stays as the file has it,
// so that runtimes still find their patterns in what is written.
Graph prepare(const ModelFile& file, const PassOptions& options);

}  // namespace twite::quantize
