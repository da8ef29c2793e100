// What an optimizer does to long vectors of floats, on the tuned kernels.
#pragma once

#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "base/team.h"

namespace twite::cpu {

// None of its sweeps allocates or can be cancelled, and their results do not depend on the threads.
class Sweeps {
 public:
  Sweeps(const Kernels& kernels, size_t count, int threads);

  // It is finite if, and only if, every element is.
  double sum_of_squares(const float* x);

  void add_scaled(const float* x, float scale, float* sum) const;

  // SGD has no `second`, and without momentum no `first`.
  void update(const UpdateRule& rule, const float* gradient, float* weight, float* first,
              float* second) const;

 private:
  template <class Body>
  void for_blocks(const Body& body) const;

  const Kernels& kernels_;
  size_t count_;
  int threads_;
  std::vector<double> sums_;  // By block.
};

}  // namespace twite::cpu
