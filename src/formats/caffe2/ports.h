// What a model takes and gives. The files declare no types, so they are read off the operators.
#pragma once

#include "formats/caffe2/program.h"

namespace twite::caffe2 {

// An input's shape is the likeliest one, and a call may give any other. Returns whether only these
// shapes' ranks and fixed sizes can work, so that a fault with them is the files' own.
bool describe_ports(const Program& program, Description& description);

}  // namespace twite::caffe2
