#include "quantize/calibration.h"

#include <cmath>

#include "base/error.h"

namespace twite::quantize {
namespace {

// One graph serves for all sizes, since that is the graph which is written.
class WatchedFile final : public ModelFile {
 public:
  WatchedFile(Description description, Graph graph, const Activations& plan)
      : description_(std::move(description)), graph_(std::move(graph)) {
    std::vector<Port> outputs;
    const auto states = graph_.outputs.begin() + std::ssize(description_.outputs);
    description_.outputs.clear();
    const auto watch = [&](ValueId value) {
      outputs.push_back({str("watched ", outputs.size()), value});
      description_.outputs.push_back({.name = outputs.back().name, .dtype = DType::kF32});
    };
    for (const Site& site : plan.sites) watch(site.value);
    for (const ValueId factor : plan.factors) watch(factor);
    outputs.insert(outputs.end(), states, graph_.outputs.end());
    graph_.outputs = std::move(outputs);
    remove_dead_code(graph_);
    for (Spec& input : description_.inputs) input.resizable = false;
  }

  const Description& description() const override { return description_; }
  Graph import(const ImportOptions& /*options*/) const override { return graph_; }

 private:
  Description description_;
  Graph graph_;
};

ModelSource watching(const ModelSource& source, const Graph& graph, const Activations& plan) {
  ModelSource watched{source.name,
                      std::make_shared<WatchedFile>(source.file->description(), graph, plan),
                      source.options};
  watched.options.lazy = true;
  watched.options.precision = Precision::kF32;
  if (source.options.backend != BackendKind::kReference)
    watched.options.backend = BackendKind::kCpu;
  watched.options.signature.clear();
  return watched;
}

void refuse_nan(const TensorList& inputs) {
  for (const auto& entry : inputs.entries()) {
    const TensorView& tensor = entry.tensor;
    if (!is_float(tensor.dtype)) continue;
    for (int64_t i = 0, count = element_count(tensor.shape); i < count; ++i) {
      if (!std::isnan(load_float(tensor.dtype, tensor.data, i))) continue;
      fail(Code::kNotFinite, "the calibration data has a NaN, at element ", i, " of ",
           entry.name.empty() ? "the input" : str("input ", quote(entry.name)),
           "; mend it, or leave the example out");
    }
  }
}

std::span<const float> floats_in(const TensorList::Entry& entry) {
  return {static_cast<const float*>(entry.tensor.data), entry.tensor.bytes / sizeof(float)};
}

}  // namespace

Calibration::Calibration(const ModelSource& source, const Graph& graph, const Layers& layers)
    : graph_(graph),
      activations_(graph, layers),
      watched_(watching(source, graph, activations_)),
      histograms_(activations_.grids),
      sums_(activations_.factors.size()) {}

void Calibration::add(const TensorList& inputs, const CancelToken* token) {
  refuse_nan(inputs);  // An infinity may be part of a mask.
  watched_.run(inputs, outputs_, token);
  const std::vector<Site>& sites = activations_.sites;
  std::vector<Extent> extents;
  for (const Site& site : sites) {
    const auto extent = extent_of(floats_in(outputs_.entries()[extents.size()]), site.clamp);
    if (!extent) {
      const Node* node = graph_.producer(site.value);
      fail(Code::kNotFinite, "on this calibration data, ",
           node != nullptr ? str("the result of ", describe(node->origin)) : "an input",
           " is infinite or NaN, so it has no range; mend the data, or exclude the layers that ",
           "read it");
    }
    extents.push_back(*extent);
  }
  for (size_t i = 0; i < sites.size(); ++i) {
    const std::span<const float> values = floats_in(outputs_.entries()[i]);
    histograms_[sites[i].grid].add(values, extents[i]);
    has_examples_ |= !values.empty();
  }
  for (size_t i = 0; i < sums_.size(); ++i) {
    const TensorList::Entry& factor = outputs_.entries()[sites.size() + i];
    auto& [by_channel, count] = sums_[i];
    by_channel.resize(static_cast<size_t>(factor.tensor.shape.back()));
    for (auto rest = floats_in(factor); !rest.empty(); rest = rest.subspan(by_channel.size())) {
      for (size_t channel = 0; channel < by_channel.size(); ++channel) {
        by_channel[channel] += rest[channel];
      }
      ++count;
    }
  }
}

Statistics Calibration::statistics(RangeMethod method, const Cancellation& cancellation) const {
  if (!has_examples_ && !histograms_.empty()) {
    fail(Code::kInvalidArgument, "static quantization needs calibration data, and has had none; ",
         "pass examples of what the model will see, or choose the mode \"dynamic\"");
  }
  // The extremes of what leaves the model are its answers, however rare they are.
  std::vector<RangeMethod> methods(histograms_.size(), method);
  for (const Site& site : activations_.sites) {
    if (!site.is_read) methods[site.grid] = RangeMethod::kMinMax;
  }
  Statistics found;
  for (const Histogram& histogram : histograms_) {
    cancellation.poll();
    found.grids.push_back(histogram.grid(methods[found.grids.size()]));
  }
  for (const auto& [by_channel, count] : sums_) {
    for (double& mean : found.means.emplace_back(by_channel)) mean /= std::max(count, 1.0);
  }
  return found;
}

}  // namespace twite::quantize
