// One tier's table of kernels. Its vector layer is included first.
#pragma once

#include "backends/cpu/int8_layers/look_up.h"
#include "backends/cpu/int8_layers/windows.h"

namespace twite::cpu::TWITE_INT8_TIER {

template <class Element, bool Each>
constexpr RunKernel quantizer() {
  return {quantize<Element, Each>,
          kBytes,
          {4, Each ? 4 : 0, Each ? sizeof(Element) : 0},
          sizeof(Element)};
}

template <class Element, bool Each>
constexpr RunKernel dequantizer() {
  return {dequantize<Element, Each>,
          kBytes,
          {sizeof(Element), Each ? 4 : 0, Each ? sizeof(Element) : 0},
          4};
}

constexpr Int8LayerKernels make_layer_table(const char* tier) {
  return {.tier = tier,
          .look_up = {look_up, kBytes, {1}, 1},
          .flip = {flip, kBytes, {1}, 1},
          .add = {pair<Pairing::kAdd>, kBytes, {1, 1}, 1},
          .multiply = {pair<Pairing::kMultiply>, kBytes, {1, 1}, 1},
          .prelu = {pair<Pairing::kPrelu>, kBytes, {1, 1}, 1},
          .blend = {blend, kBytes, {4, 4}, 1},
          .blend_pixels = blend_pixels,
          .look_up_rows = look_up_rows,
          .max_window = fold_windows<Largest>,
          .sum_window = sum_windows,
          .quantize = {{quantizer<uint8_t, false>(), quantizer<uint8_t, true>()},
                       {quantizer<uint16_t, false>(), quantizer<uint16_t, true>()}},
          .dequantize = {{dequantizer<uint8_t, false>(), dequantizer<uint8_t, true>()},
                         {dequantizer<uint16_t, false>(), dequantizer<uint16_t, true>()}}};
}

}  // namespace twite::cpu::TWITE_INT8_TIER
