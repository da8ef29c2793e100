#include "backends/cpu_fixture.h"

#include "backends/cpu/cpu.h"
#include "base/text.h"

namespace twite::test {
namespace {

// One fault fails many cases, and the first few say enough.
constexpr int kMostFailuresShown = 3;

std::vector<Isa> base_tiers() {
  std::vector<Isa> tiers;
  for (const Isa isa : built_isas()) {
    if (base_tier(isa) == isa) tiers.push_back(isa);
  }
  return tiers;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(, Cpu, testing::ValuesIn(base_tiers()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, CpuInteger, testing::ValuesIn(built_isas().begin(), built_isas().end()),
                         testing::PrintToStringParamName());

Comparison within(double tolerance) {
  return [=](const Tensor& a, const Tensor& e) { return near(a, e, tolerance); };
}

Comparison each_within(double relative, double absolute) {
  return [=](const Tensor& a, const Tensor& e) { return near_each(a, e, relative, absolute); };
}

Dims shape_of(const Op& op, const std::vector<Operand>& operands) {
  const Graph graph = one_node(op, operands).graph;
  return evaluate(graph.type(graph.outputs[0].value).shape, {});
}

void Cpu::SetUp() {
  if (!isa_supported(GetParam())) {
    GTEST_SKIP() << "this processor cannot run the " << isa_name(GetParam()) << " tier";
  }
}

void Cpu::check(const Op& op, const std::vector<Operand>& operands, const Comparison& agrees) {
  const Graph graph = one_node(op, operands).graph;
  if (graph.nodes.empty()) return;  // It does nothing, so no backend sees it.
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) tensors.push_back(operand.tensor);
  check(op, operands, agrees, evaluate_node(graph, graph.nodes[0], tensors)[0]);
}

void Cpu::check(const Op& op, const std::vector<Operand>& operands, const Comparison& agrees,
                const Tensor& expected) {
  if (failures_ >= kMostFailuresShown) return;
  const Program program = one_node(op, operands);
  SCOPED_TRACE(str("case ", cases_++, ":\n", to_text(program.graph)));
  const Backend& cpu = cpu_backend(GetParam());
  const Tensor alone = interpret(program.graph, program.inputs, cpu, 1)[0];
  const testing::AssertionResult agreement = agrees(alone, expected);
  EXPECT_TRUE(agreement);
  if (!agreement) ++failures_;
  for (const int threads : {2, 3, 5}) {
    const testing::AssertionResult same =
        identical(interpret(program.graph, program.inputs, cpu, threads)[0], alone);
    EXPECT_TRUE(same) << threads << " threads do not give what one does";
    if (!same) ++failures_;
  }
}

int64_t Cpu::awkward(int64_t most) {
  const int64_t edge = random_.pick<int64_t>({2, 4, 6, 8, 12, 14, 16, 24, 32, 48, 64, 96, 128});
  const int64_t length = edge + random_.integer(-1, 1);
  return length <= most && random_.chance(0.7) ? length : random_.integer(1, most);
}

Dims Cpu::awkward_shape(int rank, int64_t most) {
  Dims shape = random_.shape(rank, 1, 4);
  if (rank == 0) return shape;
  shape[random_.chance(0.5) ? rank - 1 : random_.integer(0, rank - 1)] = awkward(most);
  if (random_.chance(0.03)) shape[random_.integer(0, rank - 1)] = 0;
  return shape;
}

Tensor Cpu::any_elements(const Dims& shape) {
  const DType dtype = random_.pick({DType::kU8, DType::kI16, DType::kF32, DType::kI64});
  return random_.tensor(dtype, shape, -1e15, 1e15);
}

}  // namespace twite::test
