// Writing the pictures that a model gives.
#pragma once

#include <string>

#include "twite/twite.hpp"

namespace twite::cli {

// Whether the model says that this input or output is uint8 [batch, height, width, 4] of BGRA.
inline bool is_bgra(const Spec& spec) {
  return spec.description == "BGRA pixels" && spec.dtype == DType::kUint8 &&
         spec.shape.size() == 4 && spec.shape[3] == 4;
}

// For such a tensor. The pictures of a batch go one below the other.
void write_png(const std::string& path, const TensorView& bgra);

}  // namespace twite::cli
