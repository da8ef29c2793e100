#include "passes/pass_fixture.h"

#include "graph/quantized.h"

namespace twite::test {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): a Quantized holds no other.
std::string word_for(const Node& node) {
  if (const auto* quantized = node.as<op::Quantized>()) {
    std::string word = word_for({float_op(*quantized)});
    word += quantized->activation.is_identity() ? "[" : "+clamp[";
    for (const auto& operand : quantized->operands) word += operand ? 'q' : 'f';
    return word + (quantized->result ? ">q]" : ">f]");
  }
  std::string word = op_name(node.op);
  if (const Epilogue* epilogue = epilogue_of(node.op)) {
    if (epilogue->bias) word += "+bias";
    if (epilogue->residual) word += "+residual";
    if (!epilogue->activation.is_identity()) word += str('+', row_of(epilogue->activation.fn).name);
  }
  if (const auto* chain = node.as<op::Chain>()) {
    std::vector<std::string> links;
    for (const op::Chain::Link& link : chain->links) {
      const auto* unary = std::get_if<Unary>(&link.fn);
      links.emplace_back(unary ? row_of(unary->fn).name : row_of(std::get<BinaryFn>(link.fn)).name);
    }
    word += str('(', join(links, " "), ')');
  }
  return word;
}

}  // namespace

Graph optimized(const Graph& graph, std::vector<std::string> disabled) {
  return optimize(graph, {.evaluator = evaluate_node, .disabled = std::move(disabled)});
}

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
std::string outline(const Graph& graph) {
  std::vector<std::string> words;
  for (const Node& node : graph.nodes) {
    words.push_back(word_for(node));
    Op op = node.op;
    for (const auto* region : regions_of(op)) words.back() += str('{', outline(**region), '}');
  }
  return join(words, " ");
}

Graph in_floats(const Graph& graph) {
  return decompose_composites(
      graph, [](const Graph&, const Node& node) { return node.as<op::Quantized>() == nullptr; });
}

std::vector<Tensor> any_inputs(Random& random, const Graph& graph, const Dims& symbols) {
  std::vector<Tensor> inputs;
  for (const Port& port : graph.inputs) {
    const Type& type = graph.type(port.value);
    inputs.push_back(random.tensor(type.dtype, evaluate(type.shape, symbols), -2, 2));
  }
  return inputs;
}

PassTest::PassTest(const std::vector<std::string>& passes) {
  if (!passes.empty()) disabled_ = optimization_names();
  for (const std::string& pass : passes) EXPECT_EQ(std::erase(disabled_, pass), 1U) << pass;
  begin();
}

void PassTest::begin() {
  builder_ = std::make_unique<Builder>(evaluate_node);
  n_ = builder_->add_symbol("n");
  h_ = builder_->add_symbol("h");
  w_ = builder_->add_symbol("w");
}

Value PassTest::input(Shape shape, DType dtype) {
  return builder_->add_input(str("x", builder_->graph().inputs.size()), {dtype, std::move(shape)});
}

Value PassTest::weights(const Dims& shape, double low, double high) {
  return make::constant(*builder_, random_.floats(shape, low, high));
}

Value PassTest::conv(Value x, int64_t outputs, const Window& window, int64_t groups) {
  Dims shape{outputs, x.size(-1).evaluate({}) / groups};
  for (const int64_t size : window.kernel) shape.push_back(size);
  return x.builder().add(op::Conv{window, groups}, {x, weights(shape, -0.4, 0.4)});
}

std::string PassTest::after_unchecked(const std::vector<Value>& outputs) {
  for (const Value output : outputs) builder_->add_output(str("y", output.id()), output);
  original_ = builder_->finish();
  begin();
  result_ = optimized(original_, disabled_);
  return outline(result_);
}

std::string PassTest::after(const std::vector<Value>& outputs, double tolerance) {
  std::string words = after_unchecked(outputs);
  const std::vector<Tensor> inputs = any_inputs(random_, original_, {2, 6, 8});
  const std::vector<Tensor> expected = interpret(original_, inputs);
  const std::vector<Tensor> actual = interpret(in_floats(result_), inputs);
  EXPECT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(near(actual.at(i), expected[i], tolerance)) << to_text(original_) << "became\n"
                                                            << to_text(result_);
  }
  return words;
}

}  // namespace twite::test
