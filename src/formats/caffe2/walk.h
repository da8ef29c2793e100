// Lowers a program's steps in order.
#pragma once

#include "formats/caffe2/program.h"

namespace twite::caffe2 {

// From a value for each of the program's inputs to one for each of its outputs.
std::vector<Value> lower_program(const Program& program, Builder& builder,
                                 std::span<const Value> inputs, const Cancellation& cancellation);

}  // namespace twite::caffe2
