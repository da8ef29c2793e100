// Which functions activation.glsl has.
#pragma once

#include "graph/functions.h"

namespace twite::vulkan {

// A product whose epilogue holds another leaves it to a Map.
constexpr bool is_activation(UnaryFn fn) {
  using enum UnaryFn;
  return fn == kIdentity || fn == kTanh || fn == kErf || fn == kSigmoid ||
         (fn >= kClamp && fn <= kGeluTanh);
}

static_assert(static_cast<int>(UnaryFn::kTanh) == 21 && static_cast<int>(UnaryFn::kCount) == 40,
              "activation.glsl repeats the values of UnaryFn");

}  // namespace twite::vulkan
