// Turning a block's rows into columns, with the vectors that every tier has.
#pragma once

#include <cstddef>
#include <cstdint>

namespace twite::cpu {

// target[c * target_stride + r] = source[r * source_stride + c], for elements of 4 bytes.
void transpose_words(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                     int64_t rows, int64_t columns);

// The same for single bytes.
void transpose_bytes(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                     int64_t rows, int64_t columns);

}  // namespace twite::cpu
