// Tells from its content what a file is. People pass all kinds of files as models, and the error
// helps only if it says which kind this one is.
#pragma once

#include "base/cancel.h"
#include "base/source.h"

namespace twite {

enum class Format { kCaffe2, kOnnx, kPt2, kPte, kTflite };

// The format of a file that Twite opens, though it may be damaged. For any other, fails with what
// it is and the way out: kUnsupported for a model of another format, else kInvalidModel.
Format recognize(const SourcePtr& source, const Cancellation& cancellation);

}  // namespace twite
