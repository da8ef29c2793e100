// Runs the float model on examples, and watches the tensors that are to be bytes.
#pragma once

#include <memory>

#include "quantize/activations.h"
#include "quantize/histogram.h"
#include "runtime/model.h"

namespace twite::quantize {

struct Statistics {
  std::vector<Grid> grids;                 // These two are as in Activations.
  std::vector<std::vector<double>> means;  // Of each factor, by channel.
};

class Calibration {
 public:
  // `graph` is the prepared one of `source`, and must outlive this.
  Calibration(const ModelSource& source, const Graph& graph, const Layers& layers);

  const Activations& activations() const { return activations_; }

  // Makes one call. A failure changes nothing.
  void add(const TensorList& inputs, const CancelToken* token);

  // Fails if they need examples, and there were none.
  Statistics statistics(RangeMethod method, const Cancellation& cancellation) const;

 private:
  struct Sums {
    std::vector<double> by_channel;
    double count = 0;
  };

  const Graph& graph_;
  Activations activations_;
  Model watched_;  // Its outputs are the sites, and then the factors.
  TensorList outputs_;
  std::vector<Histogram> histograms_;
  std::vector<Sums> sums_;
  bool has_examples_ = false;
};

}  // namespace twite::quantize
