// Whole graphs on vulkan, where the nodes share an arena and a command buffer.
#include "passes/pass_fixture.h"
#include "passes/random_graph.h"
#include "runtime/built_model.h"
#include "support/on_device.h"

namespace twite::test {
namespace {

// A "file" that holds a graph, whatever is known of the inputs.
class FinishedGraph final : public ModelFile {
 public:
  explicit FinishedGraph(const Graph& graph) : graph_(graph) {
    for (const Port& port : graph.inputs) {
      const Type& type = graph.type(port.value);
      std::vector<std::string> axes;
      for (const Size& size : type.shape) axes.push_back(str(size));
      description_.inputs.push_back(input_spec(port.name, type.dtype, axes));
    }
    for (const Port& port : graph.outputs) description_.outputs.push_back({port.name});
  }

  const Description& description() const override { return description_; }
  Graph import(const ImportOptions& /*options*/) const override { return graph_; }

 private:
  Graph graph_;
  Description description_;
};

TEST(VulkanOperators, RandomGraphsAgreeWithTheOriginalsOnReference) {
  if (vulkan_stride() == 0) GTEST_SKIP() << "TWITE_VULKAN_CASES is not set";
  constexpr double kTolerance = 2e-5;  // As on the CPU.
  const int count = std::max(150 / vulkan_stride(), 4);
  int whole = 0;
  for (int i = 0; i < count && !HasFailure(); ++i) {
    Random random(static_cast<uint64_t>(i));
    const bool symbolic = i % 2 == 1;
    const Graph graph = random_graph(random, 2 + (5 * i) % 11, symbolic);
    SCOPED_TRACE(str("seed ", i, ":\n", to_text(optimized(graph))));
    // The device must run all of a graph that has no float64.
    const bool strict = std::ranges::none_of(
        graph.values, [](const ValueInfo& value) { return value.type.dtype == DType::kF64; });
    whole += strict ? 1 : 0;
    const Model model({"the graph",
                       std::make_unique<FinishedGraph>(graph),
                       {.threads = 1, .backend = BackendKind::kVulkan, .strict = strict}});
    for (int run = 0; run < (symbolic ? 2 : 1); ++run) {
      const std::vector<Tensor> inputs = any_inputs(random, graph, random.shape(3, 1, 5));
      NamedTensors named;
      for (const Tensor& x : inputs) named.emplace_back(graph.inputs[named.size()].name, x);
      TensorList given;
      TensorList results;
      fill(given, named);
      model.run(given, results);
      const std::vector<Tensor> expected = interpret(graph, inputs);
      ASSERT_EQ(results.entries().size(), expected.size());
      for (size_t k = 0; k < expected.size(); ++k) {
        EXPECT_TRUE(
            near_each(copy_of(results.entries()[k].tensor), expected[k], kTolerance, kTolerance))
            << "output " << k;
      }
    }
  }
  EXPECT_GE(2 * whole, count);
}

}  // namespace
}  // namespace twite::test
