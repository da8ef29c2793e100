// What the shared operator suite cannot reach on one device: the tiles of other kinds of GPU, and
// products that pass a limit.
#include "backends/vulkan/recording.h"
#include "backends/windows.h"
#include "support/interpret.h"
#include "support/on_device.h"

namespace twite::test {
namespace {

class VulkanProducts : public testing::Test {
 protected:
  void SetUp() override {
    if (vulkan_stride() == 0) GTEST_SKIP() << "TWITE_VULKAN_CASES is not set";
  }

  // Runs it on the first device, as if that had `traits_`. Gives the number of dispatches.
  uint64_t check(const Op& op, const std::vector<Operand>& operands, double tolerance = 1e-5) {
    const Program program = one_node(op, operands);
    const Graph& graph = program.graph;
    SCOPED_TRACE(to_text(graph));
    const auto poll = [] {};
    const vulkan::Patience patience{300'000'000'000, poll};
    const auto tenancy = std::make_shared<vulkan::Tenancy>(
        vulkan::Device::of(vulkan::find_adapters(patience)[0], patience),
        DeviceOptions{.patience_ns = patience.nanoseconds});
    tenancy->traits = traits_;

    Part part{graph, graph.nodes, {}, {graph.outputs[0].value}};
    std::vector<const void*> inputs;
    for (const Port& port : graph.inputs) {
      part.inputs.push_back(port.value);
      inputs.push_back(program.inputs[inputs.size()].data());
    }
    const Tensor expected = interpret(graph, program.inputs)[0];
    const Tensor actual(expected.dtype(), expected.shape());
    void* const output = actual.data();
    const vulkan::LoweredPart lowered(tenancy, part, patience);
    const vulkan::Script script(lowered, {}, false);
    const vulkan::JobPtr<vulkan::Recording> recording(new vulkan::Recording(script));
    Team team(1);
    recording->run({inputs, {&output, 1}, {}, team});
    EXPECT_TRUE(near(actual, expected, tolerance));
    weight_bytes_ = 0;
    for (const auto& weight : lowered.weights) weight_bytes_ += weight->bytes;
    return recording->traffic.dispatches;
  }

  Operand stored(const Dims& shape) { return {random_.floats(shape), true}; }

  // Rows times 4-bit weights in blocks of 32.
  uint64_t check_narrow(int64_t rows, int64_t depth, int64_t columns) {
    const Dims entries{(depth + 31) / 32, columns};
    return check(op::Quantized{op::MatMul{}, {std::nullopt, op::Dequantize{0, 32}}},
                 {random_.floats({rows, depth}),
                  {random_.tensor(DType::kI4, {depth, columns}, -8, 7), true},
                  stored(entries),
                  {random_.tensor(DType::kI4, entries, -8, 7), true}});
  }

  vulkan::Traits traits_;  // The least that Vulkan allows.
  Random random_{7};
  int64_t weight_bytes_ = 0;
};

const Epilogue kWholeEpilogue{true, true, {UnaryFn::kClamp, -2, 3}};

TEST_F(VulkanProducts, EachVendorsTiles) {
  for (const auto vendor :
       {vulkan::Vendor::kArm, vulkan::Vendor::kQualcomm, vulkan::Vendor::kNvidia}) {
    traits_.vendor = vendor;
    // So many tiles that none shrinks.
    const int64_t rows = vendor == vulkan::Vendor::kNvidia ? 2035 : 131;
    check(op::MatMul{}, {random_.floats({rows, 2}), stored({2, 1030})});
  }
}

TEST_F(VulkanProducts, WindowsOnAGpu) {
  check(op::Conv{square(3, 2), 2, kWholeEpilogue},
        {random_.floats({2, 9, 11, 8}), stored({40, 4, 3, 3}), stored({40}),
         random_.floats({2, 5, 6, 40})});
  check(op::Conv{square(3, 1), 44}, {random_.floats({1, 5, 7, 44}), stored({44, 1, 3, 3})});
  check(op::ConvTranspose{square(3, 2)},
        {random_.floats({1, 4, 5, 6}), random_.floats({6, 7, 3, 3})});
  // Its one pixel shares out the depth.
  check(op::Conv{square(3, 1)}, {random_.floats({1, 1, 1, 70}), stored({33, 70, 3, 3})});
}

TEST_F(VulkanProducts, ALoneRowSharesOutItsDepth) {
  for (const int64_t columns : {3, 101}) {
    check(op::MatMul{.epilogue = kWholeEpilogue},
          {random_.floats({1, 777}), stored({777, columns}), stored({columns}),
           random_.floats({1, columns})});
  }
  check_narrow(1, 1000, 70);
}

TEST_F(VulkanProducts, QuantizedWeightsStayNarrow) {
  check_narrow(5, 256, 256);
  // Half a byte for a weight, five for a block, and four for a column's bias.
  EXPECT_EQ(weight_bytes_, 256 * (128 + 8 * 5 + 4));
}

TEST_F(VulkanProducts, EmbeddingsStayInBytes) {
  for (const int64_t width : {15, 16}) {
    for (const Tensor& table : {random_.tensor(DType::kI8, {256, width}, -128, 127),
                                random_.tensor(DType::kU8, {256, width}, 0, 255)}) {
      check(op::Gather{0}, {{table, true}, random_.tensor(DType::kI64, {9}, 0, 255)}, 0);
      EXPECT_EQ(weight_bytes_, 256 * width);
    }
  }
}

TEST_F(VulkanProducts, WeightsMayBeLongerThanABinding) {
  traits_.max_binding_bytes = 1 << 16;
  EXPECT_EQ(
      check(op::MatMul{.epilogue = kWholeEpilogue}, {random_.floats({3, 12}), stored({12, 2501}),
                                                     stored({2501}), random_.floats({3, 2501})}),
      3U);
  EXPECT_GT(check_narrow(2, 64, 2501), 1U);
}

TEST_F(VulkanProducts, BatchAxesBroadcastInTurn) {
  check(op::MatMul{}, {random_.floats({2, 1, 3, 1, 2, 3, 5}), stored({1, 2, 3, 2, 1, 5, 4})});
}

TEST_F(VulkanProducts, DispatchesAreLimited) {
  // Two batch axes share a dispatch, and each place along the third takes its own.
  EXPECT_THROW(
      check(op::MatMul{}, {random_.floats({(1 << 18) + 1, 1, 2, 1, 1}), stored({1, 2, 1, 1, 1})}),
      DeviceFault);
}

TEST_F(VulkanProducts, VastStridesAreRefused) {
  const Window window{{1, 1}, {1 << 24, 1 << 24}, {1, 1}, {0, 0}, {0, 0}};
  const Program program =
      one_node(op::ConvTranspose{window}, {floats({1, 1, 1, 1}, {2}), stored({1, 1, 1, 1})});
  interpret(program.graph, program.inputs, on_vulkan());
  EXPECT_EQ(on_vulkan().take_refusals(),
            std::vector<std::string>{"vulkan has no window with over a million taps or phases"});
}

TEST_F(VulkanProducts, AttentionTakesLongSequencesInPieces) {
  const Dims queries{1, 2, 1100, 1};
  const Dims keys{1, 1, 2001, 1};
  // Two to pack, and three for each piece.
  EXPECT_EQ(check(op::Attention{.scale = 4, .causal = Size(901)},
                  {random_.floats(queries), random_.floats(keys), random_.floats(keys, 0, 1),
                   random_.floats({1, 1, 1100, 2001})}),
            8U);
}

}  // namespace
}  // namespace twite::test
