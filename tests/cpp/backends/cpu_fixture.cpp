#include "backends/cpu_fixture.h"

#include "backends/cpu/cpu.h"
#include "base/text.h"
#include "support/on_device.h"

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

// Beyond what the vulkan backend holds of a 64-bit integer.
bool has_wide_integers(const Tensor& tensor) {
  const bool has_sign = tensor.dtype() == DType::kI64;
  if (!has_sign && tensor.dtype() != DType::kU64) return false;
  return std::ranges::any_of(tensor.to_ints(), [&](int64_t x) {
    return has_sign ? !std::in_range<int32_t>(x) : !std::in_range<uint32_t>(x);
  });
}

// All that the vulkan backend may refuse of the shared cases.
bool is_known_refusal(const std::string& reason) {
  return std::ranges::any_of(std::array{"float64", "integers"},
                             [&](const char* word) { return reason.find(word) != reason.npos; });
}

}  // namespace

void PrintTo(const Target& target, std::ostream* out) {
  *out << (target.tier ? isa_name(*target.tier) : "vulkan");
}

std::vector<Target> cpu_only(std::span<const Isa> tiers) { return {tiers.begin(), tiers.end()}; }

std::vector<Target> and_vulkan(std::span<const Isa> tiers) {
  std::vector<Target> targets = cpu_only(tiers);
  if (vulkan_stride() > 0) targets.emplace_back();
  return targets;
}

INSTANTIATE_TEST_SUITE_P(, Operators, testing::ValuesIn(and_vulkan(base_tiers())),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, IntegerOperators, testing::ValuesIn(and_vulkan(built_isas())),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Cpu, testing::ValuesIn(cpu_only(base_tiers())),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, CpuInteger, testing::ValuesIn(cpu_only(built_isas())),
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
  if (GetParam().tier && !isa_supported(GetParam())) {
    GTEST_SKIP() << "this processor cannot run the " << isa_name(GetParam()) << " tier";
  }
}

const Backend& Cpu::backend() { return GetParam().tier ? cpu_backend(GetParam()) : on_vulkan(); }

std::optional<Tensor> Cpu::run_on_device(const Program& program, const Tensor& expected) {
  std::optional<Tensor> result;
  try {
    result = interpret(program.graph, program.inputs, backend())[0];
  } catch (const DeviceFault& fault) {
    EXPECT_TRUE(has_wide_integers(expected) ||
                std::ranges::any_of(program.inputs, has_wide_integers))
        << fault.reason;
  }
  for (const std::string& reason : on_vulkan().take_refusals())
    EXPECT_PRED1(is_known_refusal, reason);
  return result;
}

bool Cpu::skips_next() { return !GetParam().tier && offered_++ % vulkan_stride() != 0; }

void Cpu::check(const Op& op, const std::vector<Operand>& operands, const Comparison& agrees) {
  if (skips_next()) return;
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
  const Backend& cpu = backend();
  const std::optional<Tensor> alone = GetParam().tier
                                          ? interpret(program.graph, program.inputs, cpu, 1)[0]
                                          : run_on_device(program, expected);
  if (!alone) return;
  const testing::AssertionResult agreement = agrees(*alone, expected);
  EXPECT_TRUE(agreement);
  if (!agreement) ++failures_;
  if (!GetParam().tier) return;
  for (const int threads : {2, 3, 5}) {
    const testing::AssertionResult same =
        identical(interpret(program.graph, program.inputs, cpu, threads)[0], *alone);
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
  const double most = GetParam().tier ? 1e15 : 2e9;
  return random_.tensor(dtype, shape, -most, most);
}

}  // namespace twite::test
