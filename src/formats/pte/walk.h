// Lowers a method's instructions, in order. Its jumps become branches and loops again.
#pragma once

#include "formats/pte/survey.h"

namespace twite::pte {

// Adds the inputs, the nodes and the outputs that ModelFile::import describes.
void lower_method(const Method& method, const Survey& survey, const ImportOptions& options,
                  Builder& builder);

}  // namespace twite::pte
