// What the runtime asks of a backend, in three stages:
//
//   compile  once for a model:       Node   -> Kernel  (choose the code, pack the weights)
//   bind     when the sizes change:  Kernel -> Step    (choose the blocking, make the tables)
//   run      for each call                             (compute, and allocate nothing)
//
// Reshape, Measure, If and Loop never reach a Backend. accelerator.h is for other processors.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/scratch.h"
#include "backends/weight_cache.h"
#include "base/team.h"
#include "graph/graph.h"

namespace twite {

// The values are those of twite_precision.
enum class Precision : uint8_t { kF32, kF16, kBF16 };
inline constexpr std::array kPrecisionNames = {"f32", "f16", "bf16"};

struct CompileContext {
  WeightCache& weights;
  Team& team;  // For packing.
  std::span<const std::string> disabled_optimizations;
  // The least that a Backend may compute in. An accelerator has its own, in DeviceOptions.
  Precision precision = Precision::kF32;
  bool is_variant = false;  // Whether graphs of other sizes are to share the packed weights.

  bool is_off(std::string_view optimization) const {
    return std::ranges::count(disabled_optimizations, optimization) != 0;
  }
};

struct BindContext {
  std::span<const Dims> inputs;  // The shapes of the node's operands and results.
  std::span<const Dims> outputs;
  std::span<const int64_t> symbols;
  int threads = 1;  // The size() of the team that will run the step.
  // For a kernel that spreads_rows(): unless it is 0, the elements from one row of the result to
  // the next, where a row is the last axis. What lies between the rows may not be touched.
  int64_t pitch = 0;
  // For a kernel that takes_strips(): if set, it stands for the window's padding above the image.
  std::optional<int64_t> top_padding;

  int64_t result_pitch() const { return pitch != 0 ? pitch : outputs[0].back(); }

  int64_t evaluate(const Size& size) const { return size.evaluate(symbols); }
  Dims evaluate(const Shape& shape) const { return twite::evaluate(shape, symbols); }
};

// Tensors are dense and row-major, and aligned only for their element type. No result overlaps an
// operand, another result or the scratch, and nothing before or after any of them may be touched.
struct RunContext {
  std::span<const void* const> inputs;  // Null for an operand that the kernel holds().
  std::span<void* const> outputs;
  Scratch scratch;
  Team& team;
  bool timed = false;  // Whether the run is being profiled.

  template <class T>
  const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

// A kernel bound to sizes. It may point into its kernel, which outlives it.
class Step {
 public:
  Step() = default;
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  virtual ScratchSize scratch_size() const { return {}; }

  // Fails only for bad data, such as an index out of range, or when it is cancelled.
  virtual void run(const RunContext& context) const = 0;
};

// A compiled node. Immutable, and independent of the graph that it came from.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  // For reports: "depthwise 3x3 avx2".
  virtual std::string name() const = 0;

  // For reports: the type that it computes in, where the node's own types do not tell. For a
  // product, that of the factors.
  virtual std::optional<DType> arithmetic() const { return std::nullopt; }

  // Whether it has taken this constant operand in, so that the runtime need not load it.
  virtual bool holds(size_t /*operand*/) const { return false; }

  // Whether it can write its result straight into a Concat's, by BindContext::pitch. The same
  // backend's Concat then gets null for that operand.
  virtual bool spreads_rows() const { return false; }

  // Whether it gives the same results, about as fast, when it is bound to a few rows of one image.
  // runtime/strips.h says which operators may be.
  virtual bool takes_strips() const { return false; }

  // The graph's checks hold. It is not called when every result is empty; operands may be.
  virtual std::unique_ptr<Step> bind(const BindContext& context) const = 0;
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual const char* name() const = 0;

  // For a composite that has a decomposition: whether compile() takes it as it is.
  virtual bool takes_whole(const Graph& graph, const Node& node) const = 0;

  virtual std::unique_ptr<Kernel> compile(const Graph& graph, const Node& node,
                                          const CompileContext& context) const = 0;

  // One that takes the same composites, and rounds floats alike on every processor of this
  // architecture. It may be slower.
  virtual const Backend& baseline() const { return *this; }
};

}  // namespace twite
