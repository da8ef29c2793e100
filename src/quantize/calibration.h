// Runs the float model on examples, and watches the tensors that are to be bytes.
#pragma once

#include <memory>

#include "quantize/activations.h"
#include "quantize/histogram.h"
#include "runtime/model.h"

namespace twite::quantize {

class Calibration {
 public:
  // `graph` is the prepared one of `source`, and must outlive this.
  Calibration(const ModelSource& source, const Graph& graph, const Layers& layers);

  const Activations& activations() const { return activations_; }

  // Makes one call. A failure changes nothing.
  void add(const TensorList& inputs, const CancelToken* token);

  // One for each of the activations' grids. Fails if they need examples, and there were none.
  std::vector<Grid> grids(RangeMethod method, const Cancellation& cancellation) const;

 private:
  const Graph& graph_;
  Activations activations_;
  Model watched_;  // Its outputs are the sites.
  TensorList outputs_;
  std::vector<Histogram> histograms_;
  bool has_examples_ = false;
};

}  // namespace twite::quantize
