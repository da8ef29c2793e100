// Blocks of memory that are laid out as a subject's slots: weights, gradients and moments.
#pragma once

#include <span>

#include "formats/safetensors/safetensors.h"
#include "train/subject.h"

namespace twite::train {

// The first that holds an infinity or a NaN, or null. A model's own buffers may. `block` is where
// offset `from` lies.
const Slot* first_not_finite(std::span<const Slot> slots, const std::byte* block, size_t from = 0);

// Fails with kNotFinite for a step, in which `what` is not.
[[noreturn]] void fail_not_finite(const std::string& what);

// Each slot is a tensor, whose name is `prefix` and its own.
void save_slots(std::span<const Slot> slots, const char* prefix, const std::byte* block,
                safetensors::Contents& contents);
void read_slots(std::span<const Slot> slots, const char* prefix, const safetensors::File& file,
                std::byte* block);

}  // namespace twite::train
