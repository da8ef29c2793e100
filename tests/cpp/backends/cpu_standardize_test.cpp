// Batch normalization in training, against its decomposition in float64.
#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"

namespace twite::test {
namespace {

Tensor converted(const Tensor& tensor, DType dtype) {
  return Tensor::from_floats(dtype, tensor.shape(), tensor.to_floats());
}

Tensor in_float64(const Op& op, const std::vector<Operand>& operands) {
  std::vector<Operand> wide;
  wide.reserve(operands.size());
  for (const Operand& operand : operands) wide.emplace_back(converted(operand.tensor, DType::kF64));
  return converted(run_op(op, wide), DType::kF32);
}

struct Judged {
  Op op;
  std::vector<Operand> operands;
  Tensor expected;
};

// The four operators of one layer, each of which gets the exact results of those before it.
std::vector<Judged> standardizing(Random& random, const op::Standardize& op, const Tensor& x,
                                  const Tensor& gradient) {
  std::vector<Judged> steps;
  std::vector<Operand> operands{x};
  const auto add = [&](const Op& step) {
    return steps.emplace_back(Judged{step, operands, in_float64(step, operands)}).expected;
  };
  operands.emplace_back(add(op::Moments{}));
  operands.emplace_back(random.floats({x.shape().back()}, -2, 2));
  operands.emplace_back(random.floats({x.shape().back()}));
  add(op);
  operands.emplace_back(gradient);
  operands.emplace_back(add(op::StandardizeSums{op}));
  add(op::StandardizeGradient{op});
  return steps;
}

}  // namespace

TEST_P(Cpu, StandardizeOfAnyChannels) {
  for (int i = 0; i < 24; ++i) {
    Dims shape = random_.shape(i % 3, 1, 3);
    shape.push_back(3 + awkward(40));
    shape.push_back(i < 8 ? i + 1 : awkward(140));
    const op::Standardize op{
        1e-3F,
        random_.pick<Unary>({{}, {UnaryFn::kClamp, 0, kInfinity}, {UnaryFn::kClamp, -0.5F, 1}})};
    for (const Judged& step :
         standardizing(random_, op, random_.floats(shape, -1, 3), random_.floats(shape))) {
      const Graph graph = one_node(step.op, step.operands).graph;
      EXPECT_TRUE(cpu_backend(GetParam()).takes_whole(graph, graph.nodes.at(0)));
      check(step.op, step.operands, within(2e-6), step.expected);
    }
  }
}

// Gradients of one sign, whose rounding errors would pile up in a plain sum.
TEST_P(Cpu, StandardizeOfManyRows) {
  for (const Dims& shape : {Dims{100003, 1}, Dims{530, 131}}) {
    for (const Judged& step : standardizing(random_, {1e-5F, {UnaryFn::kClamp, -1, 6}},
                                            random_.floats(shape), random_.floats(shape, 1, 2))) {
      check(step.op, step.operands, within(2e-6), step.expected);
    }
  }
}

TEST_P(Cpu, MomentsFarFromZero) {
  const auto check_moments = [&](const Tensor& x) {
    check(op::Moments{}, {x}, each_within(1e-5, 0), in_float64(op::Moments{}, {x}));
  };
  check_moments(random_.floats({30001, 3}, 9999, 10001));
  check_moments(random_.floats({7, 33}, -1e6, -1e6 + 8));
  // A first pixel that is no guide to the others.
  const Tensor x = random_.floats({5000, 17}, 100, 101);
  std::fill_n(x.as<float>(), 17, -3000.0F);
  check_moments(x);
  check_moments(random_.floats({1, 5}));
}

TEST_P(Cpu, MomentsKeepNanInItsChannel) {
  const Tensor x = random_.floats({50, 5});
  store_float(DType::kF32, x.data(), 41 * 5 + 2, kNan);
  check(op::Moments{}, {x}, within(2e-6));
}

TEST_P(Cpu, StandardizeOfNothing) {
  for (const Dims& shape : {Dims{0, 5}, Dims{4, 0}}) {
    for (const Judged& step :
         standardizing(random_, {1e-5F}, random_.floats(shape), random_.floats(shape))) {
      check(step.op, step.operands, identical, step.expected);
    }
  }
}

}  // namespace twite::test
