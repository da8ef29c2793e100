// What twite quantize says when it is done.
#pragma once

#include "quantize/comparison.h"

namespace twite::cli {

struct Summary {
  std::vector<QuantizerLayer> layers;
  uint64_t float_bytes = 0;
  uint64_t quantized_bytes = 0;
  size_t examples = 0;  // 0 where the inputs were made up.
  std::optional<Comparison> comparison;
  std::vector<std::string> notes;
};

void print_summary(const Summary& summary, const QuantizeArguments& arguments);

}  // namespace twite::cli
