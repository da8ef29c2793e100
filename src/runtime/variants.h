// The programs that one model file has been compiled to.
//
// Most models need one, the general program, which holds for all sizes. Where the import asks for
// facts about the inputs, or a call's sizes break what the general program assumed, a variant is
// compiled for just that call's facts. All of them share their weights.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "formats/model_file.h"
#include "runtime/options.h"
#include "runtime/program.h"
#include "runtime/tensor_view.h"

namespace twite {

struct Variant {
  std::vector<InputFacts> facts;  // None for the general program.
  bool sized = false;             // Whether they hold the shapes of all inputs.
  Program program;
};
using VariantPtr = std::shared_ptr<const Variant>;

// Safe to use from many threads.
class Variants {
 public:
  // Enough for a decoder's first and later steps, or a camera's few resolutions.
  static constexpr size_t kMostCached = 16;

  // `file` must outlive it.
  Variants(const ModelFile& file, const ModelOptions& options);

  // Compiles the general program, or learns which facts it lacks. Does nothing the second time.
  void prepare(int threads, const Cancellation& cancellation);

  // After prepare(): the program for these inputs, compiled if need be. With `sized`, it is one for
  // just their sizes. Throws Misfit if the model cannot be imported for them.
  VariantPtr find(std::span<const TensorView> inputs, bool sized, int threads,
                  const Cancellation& cancellation);

  // The one that was prepared or found last, if any.
  VariantPtr latest() const;

  // The general graph as it was imported, if there is one. Not while prepare() runs.
  const std::optional<Graph>& imported() const { return imported_; }

  const BackendChoice& backend() const { return backend_; }
  WeightCache& weights() { return weights_; }
  uint64_t weight_bytes() const { return weights_.bytes(); }

 private:
  class Turn;

  VariantPtr find_compiled(std::span<const TensorView> inputs, bool sized);
  VariantPtr specialize(std::span<const TensorView> inputs, MissingFacts wanted, int threads,
                        const Cancellation& cancellation);
  Program compile(const Graph& graph, int threads, const Cancellation& cancellation);

  const ModelFile& file_;
  const BackendChoice backend_;
  const std::vector<std::string> disabled_optimizations_;
  WeightCache weights_;

  // Set once, by prepare().
  std::atomic<bool> prepared_{false};
  std::optional<Graph> imported_;
  MissingFacts always_missing_;

  mutable std::mutex mutex_;
  std::condition_variable turn_ended_;
  bool compiling_ = false;
  VariantPtr general_;
  VariantPtr latest_;
  std::vector<VariantPtr> cached_;  // The most recently used comes first.
};

}  // namespace twite
