#include "doctor/trial.h"

#include <array>
#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/reference/reference.h"
#include "graph/make.h"
#include "runtime/model.h"
#include "runtime/sample.h"

namespace twite::checkup {
namespace {

// From ONNX Runtime. tests/python/test_doctor.py builds the same graph for it.
constexpr std::array kKnownResults = {0.2048995, 0.1716373, 0.2667294, 0.1939984, 0.1627353};
constexpr double kTolerance = 1e-5;

// More than one vector of the widest tier, with a remainder on each.
constexpr int64_t kChannels = 19;
constexpr int64_t kSide = 6;
constexpr int64_t kClasses = kKnownResults.size();

constexpr double kZeroPoint = 128;

// Sixteenths from -11 to 11, in an order that `step` sets, or the bytes that stand for them.
Tensor pattern(const Dims& shape, int64_t step, bool bytes = false) {
  std::vector<double> values;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    const auto sixteenths = static_cast<double>(i * step % 23 - 11);
    values.push_back(bytes ? sixteenths + kZeroPoint : sixteenths / 16);
  }
  return Tensor::from_floats(bytes ? DType::kU8 : DType::kF32, shape, values);
}

enum class Extent : uint8_t { kWhole, kFirstLayer, kFirstLayerInBytes };

// A convolution, a depthwise one, a mean over the image, a dense layer and a softmax.
class TrialFile final : public ModelFile {
 public:
  explicit TrialFile(Extent extent = Extent::kWhole) : extent_(extent) {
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
    const bool bytes = extent_ == Extent::kFirstLayerInBytes;
    Value x = builder.add_input("x", {bytes ? DType::kU8 : DType::kF32, {1, kSide, kSide, 3}});
    if (bytes) {
      const auto number = [&](DType dtype, double value) {
        return make::constant(builder,
                              Tensor::from_floats(dtype, {1, 1, 1, 1}, std::vector{value}));
      };
      const Value step = number(DType::kF32, 1.0 / 16);
      const Value zero = number(DType::kU8, kZeroPoint);
      const Value taps = make::constant(builder, pattern({kChannels, 3, 3, 3}, 5, true));
      x = builder.add(op::Conv{window}, {builder.add(op::Dequantize{}, {x, step, zero}),
                                         builder.add(op::Dequantize{}, {taps, step, zero})});
      x = builder.add(op::Quantize{}, {x, step, zero});
    } else {
      x = builder.add(op::Conv{window}, {x, weight({kChannels, 3, 3, 3}, 5)});
    }
    if (extent_ != Extent::kWhole) {
      builder.add_output("y", x);
      return builder.finish();
    }
    x = make::map(x + weight({kChannels}, 7), UnaryFn::kClamp, 0, 6);
    x = builder.add(op::Conv{window, kChannels}, {x, weight({kChannels, 1, 3, 3}, 9)});
    x = make::reduce(make::map(x, UnaryFn::kTanh), Reduction::kMean, {1, 2});
    x = make::matmul(make::reshape(x, {1, kChannels}), weight({kChannels, kClasses}, 13));
    builder.add_output("y", builder.add(op::Softmax{1}, {x}));
    return builder.finish();
  }

 private:
  Extent extent_;
  Description description_;
};

}  // namespace

std::vector<double> run_trial(BackendKind backend) {
  const Model model(ModelSource{
      "the doctor's graph", std::make_shared<TrialFile>(), {.backend = backend, .strict = true}});
  const Tensor x = pattern({1, kSide, kSide, 3}, 3);
  TensorList inputs;
  TensorList outputs;
  inputs.lend("x", view_of(x));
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

std::optional<std::string> compare_with_reference(const Offload& offload) {
  std::optional<std::string> outcome;
  for (const Extent extent : {Extent::kWhole, Extent::kFirstLayer, Extent::kFirstLayerInBytes}) {
    const TrialFile file(extent);
    const ModelOptions options;
    WeightCache weights;
    const Recipe recipe{file, options, weights};
    const Tensor x = pattern({1, kSide, kSide, 3}, 3, extent == Extent::kFirstLayerInBytes);
    const TensorView input = view_of(x);
    const Sample sample({&input, 1}, Known::kNoShapes);
    const auto compile = [&](BackendChoice choice) {
      Variants variants(recipe, std::move(choice));
      variants.prepare(1, {});
      return variants.find(sample.inputs, sample.known, 1, {});
    };
    VariantPtr offloaded;
    try {
      // No kernel of this backend runs, but it says which composites stay whole.
      offloaded = compile({&cpu_backend(built_isas().front()), true, offload});
    } catch (const Failure& failure) {
      if (failure.code() != Code::kUnsupported) throw;
      continue;
    }
    Rehearsal actual(sample, {}, offloaded);
    Rehearsal expected(sample, {}, compile({&reference_backend(), false}));
    actual.run(1, {});
    expected.run(1, {});
    outcome = actual.difference_from(expected, Precision::kF32).value_or("");
    if (!outcome->empty()) break;
  }
  return outcome;
}

}  // namespace twite::checkup
