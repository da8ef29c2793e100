#include "backends/cpu/sweeps.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "backends/cpu/work.h"
#include "base/cpu.h"

namespace twite::cpu {
namespace {

// Short enough for a sum in float32 to stay accurate, and long enough to be a thread's task.
constexpr size_t kSweepBlock = size_t{1} << 14;

}  // namespace

Sweeps::Sweeps(const Kernels& kernels, size_t count, int threads)
    : kernels_(kernels),
      count_(count),
      threads_(threads),
      sums_((count + kSweepBlock - 1) / kSweepBlock) {}

// Calls body(first, count) for each block.
template <class Body>
void Sweeps::for_blocks(const Body& body) const {
  const FlushToZero flush;
  Team team(threads_);
  split_work(std::ssize(sums_), kSweepBlock, threads_)
      .run(team, [&](int64_t begin, int64_t end, int) {
        for (int64_t block = begin; block < end; ++block) {
          const size_t first = to_size(block) * kSweepBlock;
          body(first, std::min(kSweepBlock, count_ - first));
        }
      });
}

double Sweeps::sum_of_squares(const float* x) {
  for_blocks([&](size_t first, size_t count) {
    const float center = 0;
    float quick = 0;
    kernels_.fold_rows[kFoldSquares](x + first, 1, count, &center, 1, &quick);
    double& sum = sums_[first / kSweepBlock] = quick;
    if (std::isfinite(quick)) return;
    sum = 0;  // It may only have overflowed.
    for (size_t i = first; i < first + count; ++i) sum += double{x[i]} * x[i];
  });
  return std::accumulate(sums_.begin(), sums_.end(), 0.0);
}

void Sweeps::add_scaled(const float* x, float scale, float* sum) const {
  update({.scale = scale, .limit = std::numeric_limits<float>::infinity(), .rate = -1}, x, sum,
         nullptr, nullptr);
}

void Sweeps::update(const UpdateRule& rule, const float* gradient, float* weight, float* first,
                    float* second) const {
  const UpdateKernel kernel = second == nullptr ? kernels_.sgd : kernels_.adam;
  for_blocks([&](size_t at, size_t count) {
    kernel(rule, gradient + at, weight + at, first == nullptr ? nullptr : first + at,
           second == nullptr ? nullptr : second + at, count);
  });
}

}  // namespace twite::cpu
