#include "doctor/trial.h"

#include <array>
#include <cmath>

#include "graph/make.h"
#include "runtime/model.h"

namespace twite::checkup {
namespace {

// From ONNX Runtime. tests/python/test_doctor.py builds the same graph for it.
constexpr std::array kKnownResults = {0.2048995, 0.1716373, 0.2667294, 0.1939984, 0.1627353};
constexpr double kTolerance = 1e-5;

// More than one vector of the widest tier, with a remainder on each.
constexpr int64_t kChannels = 19;
constexpr int64_t kSide = 6;
constexpr int64_t kClasses = kKnownResults.size();

// Sixteenths from -11 to 11, in an order that `step` sets.
Tensor pattern(const Dims& shape, int64_t step) {
  std::vector<double> values;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    values.push_back(static_cast<double>(i * step % 23 - 11) / 16);
  }
  return Tensor::from_floats(DType::kF32, shape, values);
}

// A convolution, a depthwise one, a mean over the image, a dense layer and a softmax.
class TrialFile final : public ModelFile {
 public:
  TrialFile() {
    description_.inputs = {{"x", DType::kF32, {{{1}, {kSide}, {kSide}, {3}}}}};
    description_.outputs = {{"y"}};
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    Builder builder(options.evaluator);
    const auto weight = [&](const Dims& shape, int64_t step) {
      return make::constant(builder, pattern(shape, step));
    };
    const Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    Value x = builder.add_input("x", {DType::kF32, {1, kSide, kSide, 3}});
    x = builder.add(op::Conv{window}, {x, weight({kChannels, 3, 3, 3}, 5)});
    x = make::map(x + weight({kChannels}, 7), UnaryFn::kClamp, 0, 6);
    x = builder.add(op::Conv{window, kChannels}, {x, weight({kChannels, 1, 3, 3}, 9)});
    x = make::reduce(make::map(x, UnaryFn::kTanh), Reduction::kMean, {1, 2});
    x = make::matmul(make::reshape(x, {1, kChannels}), weight({kChannels, kClasses}, 13));
    builder.add_output("y", builder.add(op::Softmax{1}, {x}));
    return builder.finish();
  }

 private:
  Description description_;
};

}  // namespace

std::vector<double> run_trial(BackendKind backend) {
  const Model model(ModelSource{
      "the doctor's graph", std::make_shared<TrialFile>(), {.backend = backend, .strict = true}});
  const Tensor x = pattern({1, kSide, kSide, 3}, 3);
  TensorList inputs;
  TensorList outputs;
  inputs.lend("x", {x.dtype(), x.shape(), x.data(), x.bytes()});
  model.run(inputs, outputs);
  const TensorView& y = outputs.entries()[0].tensor;
  std::vector<double> results;
  for (int64_t i = 0; i < element_count(y.shape); ++i) {
    results.push_back(load_float(y.dtype, y.data, i));
  }
  return results;
}

std::string compare_with_known(std::span<const double> results) {
  if (results.size() != kKnownResults.size()) {
    return str("it gave ", results.size(), " values for ", kKnownResults.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (std::abs(results[i] - kKnownResults[i]) <= kTolerance) continue;
    return str("it gave ", results[i], " where ", kKnownResults[i], " is right");
  }
  return {};
}

}  // namespace twite::checkup
