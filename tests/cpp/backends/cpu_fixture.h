// The cpu backend against the reference backend. Each test runs for every tier in the build that
// has kernels of its own for it, and is skipped, with the tier's name, where the processor lacks
// it. The suites `Operators` and `IntegerOperators` hold the vulkan backend to the same cases,
// where vulkan_stride() asks for that.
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

// A tier of the cpu backend, or with none the vulkan backend.
struct Target {
  Target() = default;
  Target(Isa isa) : tier(isa) {}
  operator Isa() const { return tier.value(); }

  std::optional<Isa> tier;
};
void PrintTo(const Target& target, std::ostream* out);

std::vector<Target> cpu_only(std::span<const Isa> tiers);
std::vector<Target> and_vulkan(std::span<const Isa> tiers);

// A backend that compiles with some optimizations off, or at another precision.
class Adjusted final : public Backend {
 public:
  Adjusted(const Backend& inner, std::vector<std::string> disabled,
           Precision precision = Precision::kF32)
      : inner_(inner), disabled_(std::move(disabled)), precision_(precision) {}

  const char* name() const override { return inner_.name(); }
  bool takes_whole(const Graph& graph, const Node& node) const override {
    return inner_.takes_whole(graph, node);
  }
  std::unique_ptr<Kernel> compile(const Graph& graph, const Node& node,
                                  const CompileContext& context) const override {
    return inner_.compile(graph, node, {context.weights, context.team, disabled_, precision_});
  }

 private:
  const Backend& inner_;
  std::vector<std::string> disabled_;
  Precision precision_;
};

class Cpu : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;

  static const Backend& backend();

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
  // Any bits that the backend holds, of elements of 1, 2, 4 or 8 bytes.
  Tensor any_elements(const Dims& shape);

  Random random_{20};

 private:
  // Absent if the device rightly leaves the case to the CPU.
  static std::optional<Tensor> run_on_device(const Program& program, const Tensor& expected);
  bool skips_next();

  int offered_ = 0;
  int cases_ = 0;
  int failures_ = 0;
};

// For the quantized kernels, which have more tiers.
class CpuInteger : public Cpu {};

class Operators : public Cpu {};
class IntegerOperators : public Cpu {};

// Its result's shape.
Dims shape_of(const Op& op, const std::vector<Operand>& operands);

}  // namespace test
}  // namespace twite
