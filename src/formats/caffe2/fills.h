// Operators that make a blob from their arguments, which is most of what an init net does.
#pragma once

#include "formats/caffe2/net.h"
#include "formats/caffe2/operators.h"

namespace twite::caffe2 {

// For a row with kFill, and an operator without inputs. A quantized blob gives its integers.
ConstantPtr fill_constant(const OpDef& op, const Form& form);

// Whether it is the stand-in that exporters write for an input, so that the blob exists.
bool is_stand_in(const OpDef& fill);

}  // namespace twite::caffe2
