// What can be said of a program without importing it.
#pragma once

#include "formats/caffe2/program.h"

namespace twite::caffe2 {

// Counts the operators, and adds what is unsupported to the program's obstacles.
void list_operators(Program& program, Description& description);

// Labels the constants that a trainer may change, and lists them.
void list_weights(Program& program, Description& description);

}  // namespace twite::caffe2
