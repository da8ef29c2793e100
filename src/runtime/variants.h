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
#include "runtime/backend_choice.h"
#include "runtime/program.h"
#include "runtime/report.h"
#include "runtime/tensor_view.h"

namespace twite {

// Of which inputs a variant knows the shapes. A symbol is at least 1, so a decoder's first step,
// with its empty cache, needs a variant; but one serves for prompts of all lengths.
enum class Known : uint8_t { kNoShapes, kEmptyShapes, kAllShapes };

struct Variant {
  std::vector<InputFacts> facts;  // None for the general program.
  Known known = Known::kNoShapes;
  std::vector<int> outer_axes;  // For each carry: the axis that is outermost in memory.
  Program program;
};
using VariantPtr = std::shared_ptr<const Variant>;

// What programs are made from. They extend the carried tensors in place where they can, and each
// is compiled for the values of the inputs in `switches`.
struct Recipe {
  const ModelFile& file;
  const ModelOptions& options;
  WeightCache& weights;
  std::vector<Carry> carries;
  std::vector<int> switches;
};

// Absent where the import needs more facts about the inputs than `options` has.
std::optional<Graph> try_import(const ModelFile& file, const ImportOptions& options);

// Safe to use from many threads. With an offload, whatever compiles may throw DeviceFault.
class Variants {
 public:
  // Enough for a decoder's first and later steps, or a camera's few resolutions.
  static constexpr size_t kMostCached = 16;

  // The recipe's file and weights must outlive it.
  Variants(const Recipe& recipe, BackendChoice backend);

  // Compiles the general program, or learns which facts it lacks. Does nothing the second time.
  void prepare(int threads, const Cancellation& cancellation);

  // After prepare(): the program for these inputs, compiled if need be. It knows at least `known`.
  // Throws Misfit if the model cannot be imported for them.
  VariantPtr find(std::span<const TensorView> inputs, Known known, int threads,
                  const Cancellation& cancellation);

  // The one that was prepared or found last, if any.
  VariantPtr latest() const;

  // Frees the programs that no call is using. They are compiled again if they are needed.
  void forget();

  // The general graph as it was imported, if there is one. Without carries it has only the outputs
  // and their types. Not while prepare() runs.
  const std::optional<Graph>& imported() const { return imported_; }

  Report placement_of(const Variant* variant) const;  // Null stands for one not yet compiled.

 private:
  class Turn;

  VariantPtr find_compiled(std::span<const TensorView> inputs, Known known);
  VariantPtr specialize(std::span<const TensorView> inputs, Known known, int threads,
                        const Cancellation& cancellation);
  void compile(Variant& variant, FunctionRef<Graph()> read_graph, int threads,
               const Cancellation& cancellation);

  const ModelFile& file_;
  const BackendChoice backend_;
  const std::vector<std::string> disabled_optimizations_;
  WeightCache& weights_;
  const std::vector<Carry> carries_;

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
