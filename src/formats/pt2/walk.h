// Lowers a program's steps, in order.
#pragma once

#include "formats/pt2/survey.h"

namespace twite::pt2 {

Graph lower_program(const Program& program, const Survey& survey, const ImportOptions& options);

}  // namespace twite::pt2
