// A transposed convolution with stride s is s plain ones along each axis. Each of these phases has
// every s-th output, and the taps that reach it, so nothing is multiplied by an inserted zero.
#pragma once

#include <vector>

#include "backends/cpu/geometry.h"

namespace twite::cpu {

struct WindowPhase {
  // The outputs o with (o + pad) % stride == remainder, and their taps, last first.
  struct Axis {
    int64_t remainder = 0;
    std::vector<int64_t> taps;
  };
  std::vector<Axis> axes;        // None in a plain convolution.
  std::vector<int64_t> taps{0};  // For each tap of the phase, its place in the whole window.

  // Turns the whole convolution's geometry into the phase's.
  Geometry geometry(Geometry whole) const;
};

// The only phase of a plain convolution.
WindowPhase whole_phase(const Window& window);

// None if there are so many that the scalar kernel had better do the work.
std::vector<WindowPhase> transposed_phases(const Window& window);

}  // namespace twite::cpu
