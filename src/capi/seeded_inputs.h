// The shapes that a caller chooses for inputs, and what it is told of seeded ones.
#pragma once

#include "bench/seeded.h"
#include "capi/guard.h"

namespace twite::capi {

inline bench::ChosenShape chosen_shape(const char* name, const int64_t* shape, size_t rank) {
  if (rank != 0) need(shape, "shape");
  const Dims sizes(std::span(shape, rank));
  for (const int64_t size : sizes) {
    if (size < 0) fail(Code::kInvalidArgument, "the shape ", sizes, " has a negative size");
  }
  return {std::string(need_text(name, "name")), sizes};
}

// It points into `note`.
inline twite_benchmark_input input_to_c(const bench::InputNote& note) {
  return {note.name.c_str(), static_cast<twite_dtype>(note.dtype),
          static_cast<size_t>(note.shape.size()), note.shape.data(), note.values.c_str()};
}

}  // namespace twite::capi
