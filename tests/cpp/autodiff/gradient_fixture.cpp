#include "autodiff/gradient_fixture.h"

#include <cmath>
#include <map>

#include "backends/reference/reference.h"

namespace twite::test {
namespace {

// A test double for an importer, which gives a finished graph.
class GraphFile final : public ModelFile {
 public:
  explicit GraphFile(Graph graph) : graph_(std::move(graph)) {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const Type& type = graph_.type(graph_.inputs[i].value);
      std::vector<std::string> axes;
      for (const Size& size : type.shape) axes.push_back(str(size));
      graph_.inputs[i].name = str('x', i);
      description_.inputs.push_back(input_spec(str('x', i), type.dtype, axes));
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      graph_.outputs[i].name = str('y', i);
      description_.outputs.push_back({str('y', i)});
    }
  }

  const Description& description() const override { return description_; }
  Graph import(const ImportOptions& /*options*/) const override { return graph_; }

 private:
  Graph graph_;
  Description description_;
};

class Runner {
 public:
  Runner(const Graph& graph, BackendKind backend)
      : model_(
            {"the graph", std::make_unique<GraphFile>(graph), {.threads = 1, .backend = backend}}) {
  }

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const {
    NamedTensors named;
    for (const Tensor& input : inputs) named.emplace_back(str('x', named.size()), input);
    TensorList given;
    TensorList results;
    fill(given, named);
    model_.run(given, results);
    std::vector<Tensor> outputs;
    for (const TensorList::Entry& entry : results.entries())
      outputs.push_back(copy_of(entry.tensor));
    return outputs;
  }

 private:
  Model model_;
};

double sum_of(const Tensor& tensor) {
  double sum = 0;
  for (const double element : tensor.to_floats()) sum += element;
  return sum;
}

Tensor central_differences(const Runner& run, std::vector<Tensor> inputs, size_t which) {
  constexpr double kStep = 1e-6;
  const Dims shape = inputs[which].shape();
  std::vector<double> elements = inputs[which].to_floats();
  std::vector<double> slopes;
  for (double& element : elements) {
    const double middle = element;
    const auto at = [&](double x) {
      element = x;
      inputs[which] = floats(shape, elements, DType::kF64);
      return sum_of(run(inputs)[0]);
    };
    slopes.push_back((at(middle + kStep) - at(middle - kStep)) / (2 * kStep));
    element = middle;
  }
  return floats(shape, slopes, DType::kF64);
}

// Each element gets a weight of its own.
Value unevenly_weighted(Value y) {
  const Value places = make::cast(make::iota(y.builder(), product(y.shape())), y.dtype());
  return y * make::reshape(make::map(places * 2.5 + 1, UnaryFn::kSin), y.shape());
}

Tensor narrowed(const Tensor& x) {
  return is_float(x.dtype()) ? floats(x.shape(), x.to_floats()) : x;
}

void compare_with_differences(const std::vector<Tensor>& inputs, const Function& function,
                              const Dims& symbolic) {
  const Graph graph = graph_of(inputs, function, symbolic);
  const Graph derived = with_gradients(graph);
  SCOPED_TRACE(to_text(derived));
  const Runner forwards(graph, BackendKind::kReference);
  const std::vector<Tensor> exact = run_graph(derived, inputs);
  EXPECT_TRUE(identical(exact[0], forwards(inputs)[0]));

  std::vector<Tensor> narrow;
  for (const Tensor& input : inputs) narrow.push_back(narrowed(input));
  const Graph prepared = optimize(graph_of(narrow, function, symbolic),
                                  {.evaluator = evaluate_node, .before_gradients = true});
  const std::vector<Tensor> fast = run_graph(with_gradients(prepared), narrow, BackendKind::kCpu);

  size_t output = 1;
  for (const size_t input : float_inputs(graph)) {
    const Tensor expected = central_differences(forwards, inputs, input);
    EXPECT_TRUE(near_each(exact[output], expected, 1e-6, 1e-7)) << "input " << input;
    EXPECT_TRUE(near_each(fast[output], narrowed(expected), 1e-4, 1e-5)) << "cpu, input " << input;
    ++output;
  }
}

}  // namespace

std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs,
                              BackendKind backend) {
  return Runner(graph, backend)(inputs);
}

std::vector<size_t> float_inputs(const Graph& graph) {
  std::vector<size_t> places;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (is_float(graph.type(graph.inputs[i].value).dtype)) places.push_back(i);
  }
  return places;
}

Graph with_gradients(const Graph& graph) {
  return autodiff::differentiate(graph, 0, float_inputs(graph), {.evaluator = evaluate_node});
}

Graph graph_of(const std::vector<Tensor>& inputs, const Function& function, const Dims& symbolic) {
  Builder builder(evaluate_node);
  std::map<int64_t, Size> symbols;
  for (const int64_t size : symbolic) symbols[size] = builder.add_symbol(str('n', size));
  Values values;
  for (const Tensor& input : inputs) {
    Shape shape;
    for (const int64_t size : input.shape()) {
      shape.push_back(symbols.contains(size) ? symbols[size] : size);
    }
    values.push_back(builder.add_input(str('x', values.size()), {input.dtype(), shape}));
  }
  builder.add_output("y", function(values));
  return builder.finish();
}

std::vector<Tensor> gradients_of(const std::vector<Tensor>& inputs, const Function& function) {
  const std::vector<Tensor> outputs = run_graph(with_gradients(graph_of(inputs, function)), inputs);
  return {outputs.begin() + 1, outputs.end()};
}

void GradientCheck::operator()(const std::vector<Tensor>& inputs, const Function& function,
                               const Dims& symbolic) {
  compare_with_differences(
      inputs, [&](const Values& x) { return unevenly_weighted(function(x)); }, symbolic);
  compare_with_differences(inputs, function, symbolic);
}

void GradientCheck::operator()(const Op& op, const std::vector<Tensor>& inputs,
                               const Dims& symbolic) {
  (*this)(inputs, [&](const Values& x) { return x[0].builder().add_many(op, x)[0]; }, symbolic);
}

}  // namespace twite::test
