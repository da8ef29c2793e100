// Compiling the nodes of a graph on all threads. Most weights are too small to be shared out, so
// each thread takes whole nodes.
#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "backends/backend.h"
#include "base/page_stock.h"

namespace twite {

class NodeKernels {
 public:
  // Compiles the nodes that it pays to, by the backend that `backend_of` gives for each one's
  // place. A constant that one kernel has taken in, and nothing else reads, is dropped from the
  // graph at once. Weights come from `stock`, which may be null.
  void compile_ahead(Graph& graph, FunctionRef<const Backend&(size_t)> backend_of,
                     const CompileContext& context, PageStock* stock);

  // Null for a node that is yet to be compiled. A failure is thrown here, so that of several the
  // first in the graph is reported.
  std::unique_ptr<Kernel> take(size_t node);

 private:
  struct Outcome {
    std::unique_ptr<Kernel> kernel;
    std::exception_ptr failure;
  };
  std::vector<Outcome> outcomes_;
};

// Roughly what weights of so many bytes take once they are packed.
inline uint64_t packed_bytes(uint64_t stored, Precision precision) {
  return precision == Precision::kF32 ? stored : stored / 2;
}

// As WeightCache::plain, on all threads.
std::shared_ptr<const Buffer> load_plain(const Constant& constant, const CompileContext& context);

}  // namespace twite
