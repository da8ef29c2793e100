// Makes a graph extend a state in place. Tensors are dense, so the axis that grows must be the
// outermost in memory: then the old state is a beginning of the new one.
#pragma once

#include <memory>
#include <span>

#include "backends/backend.h"

namespace twite {

// An output of a graph that comes back as an input in the next call.
struct Carry {
  size_t input = 0;
  size_t output = 0;

  bool operator==(const Carry&) const = default;
};

// The axis along which the output is the input with more after it, or -1.
int appended_axis(const Graph& graph, const Carry& carry);

// Whether the node is a Concat whose result begins with the bytes of its first operand.
bool appends_bytes(const Graph& graph, const Node& node);

// The order of the axes in memory, with `outer` first.
Dims storage_order(int rank, int outer);

// Changes the graph to take and give each carried tensor with the axis that grows outermost, and
// returns those axes. The passes then sink the transposes that this adds.
std::vector<int> store_for_appending(Graph& graph, std::span<const Carry> carries);

// For such a Concat, when its first operand is in the result's memory already.
std::unique_ptr<Kernel> make_append_kernel(DType dtype);

}  // namespace twite
