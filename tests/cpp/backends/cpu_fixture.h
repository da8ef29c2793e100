// The cpu backend against the reference backend. Each test runs for every tier in the build that
// has kernels of its own for it, and is skipped, with the tier's name, where the processor lacks
// it.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <limits>

#include "base/cpu.h"
#include "support/interpret.h"
#include "support/tensors.h"

namespace twite {

inline void PrintTo(Isa isa, std::ostream* out) { *out << isa_name(isa); }

namespace test {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Comparison = std::function<testing::AssertionResult(const Tensor&, const Tensor&)>;

// Relative to the largest value, and to each value.
Comparison within(double tolerance);
Comparison each_within(double relative, double absolute);

struct Case {
  Op op;
  std::vector<Operand> operands;
  Comparison agrees;
};

class Cpu : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override;

  // On 1, 2, 3 and 5 threads, `op` must give the same bits, and agree with the reference.
  void check(const Op& op, const std::vector<Operand>& operands, const Comparison& agrees);
  void check(const Case& each) { check(each.op, each.operands, each.agrees); }
  // The same, where the test has the first result already.
  void check(const Op& op, const std::vector<Operand>& operands, const Comparison& agrees,
             const Tensor& expected);

  // A length around the widths of the vectors and register tiles, and at most `most`.
  int64_t awkward(int64_t most);
  // A shape of short axes, of which one is awkward, and now and then one is empty.
  Dims awkward_shape(int rank, int64_t most = 70);
  // Any bits, of elements of 1, 2, 4 or 8 bytes.
  Tensor any_elements(const Dims& shape);

  Random random_{20};

 private:
  int cases_ = 0;
  int failures_ = 0;
};

// For the quantized kernels, which have more tiers.
class CpuInteger : public Cpu {};

// Its result's shape.
Dims shape_of(const Op& op, const std::vector<Operand>& operands);

}  // namespace test
}  // namespace twite
