// Prints a run's outputs for a person.
#pragma once

#include <optional>

#include "labels.h"
#include "twite/twite.hpp"

namespace twite::cli {

// The number of classes, if the tensor can be read as rows of scores: [classes] or
// [batch, classes], with any axes of size 1 besides.
std::optional<size_t> count_classes(const TensorView& tensor);

// A quantized tensor is shown as the real numbers that it stands for.

// The best `top` classes of each row. `labels` is empty, or has one name for each class.
void print_classes(const TensorView& scores, size_t classes, size_t top, const Labels& labels);

// The first values and, if those are not all, the least, the greatest and the mean.
void print_summary(const TensorView& tensor);

}  // namespace twite::cli
