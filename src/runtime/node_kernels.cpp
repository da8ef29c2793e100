#include "runtime/node_kernels.h"

#include <algorithm>
#include <cfenv>
#include <set>

#include "base/checked.h"
#include "base/pages.h"
#include "graph/pruning.h"

namespace twite {
namespace {

// Fewer bytes of weights in all do not pay for waking a thread.
constexpr uint64_t kLeastSharedBytes = 256 << 10;
// One thread packs this many in some milliseconds, during which it cannot be cancelled.
constexpr uint64_t kMostLoneBytes = 16 << 20;

uint64_t constant_bytes(const ValueInfo& value) {
  return value.constant ? byte_size(value.constant->dtype(), value.constant->count()) : 0;
}

bool has_kernel(const Node& node) {
  return node.as<op::Reshape>() == nullptr && !binds_symbols(node);
}

// Two threads that write to one fresh huge page would each clear one. Larger weights span so many
// that this is rare.
void fault_in_for(const Graph& graph, const CompileContext& context, PageStock& stock) {
  uint64_t bytes = 0;
  for (const ValueInfo& value : graph.values) {
    const uint64_t own = constant_bytes(value);
    if (own >= os::kLeastPiece && own <= kMostLoneBytes) bytes += own;
  }
  bytes = packed_bytes(bytes, context.precision);
  context.team.parallel_for(context.team.size(), [&](int64_t /*task*/, int /*worker*/) {
    while (stock.fault_in_next(bytes)) context.team.poll();
  });
}

// Workers flush subnormals and the caller may not, but a kernel must not depend on who made it.
class BorrowedFloatModes {
 public:
  explicit BorrowedFloatModes(const std::fenv_t& modes) {
    std::fegetenv(&own_);
    std::fesetenv(&modes);
  }
  BorrowedFloatModes(const BorrowedFloatModes&) = delete;
  BorrowedFloatModes& operator=(const BorrowedFloatModes&) = delete;
  ~BorrowedFloatModes() { std::fesetenv(&own_); }

 private:
  std::fenv_t own_{};
};

}  // namespace

void NodeKernels::compile_ahead(Graph& graph, FunctionRef<const Backend&(size_t)> backend_of,
                                const CompileContext& context, PageStock* stock) {
  if (stock != nullptr && !stock->empty()) fault_in_for(graph, context, *stock);
  std::vector<std::pair<uint64_t, size_t>> queue;  // The bytes of weights, and the node.
  uint64_t total = 0;
  // A weight's later readers wait for it to be in the cache, or each thread would pack its own.
  std::set<uint64_t> claimed;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!has_kernel(graph.nodes[i])) continue;
    uint64_t bytes = 0;
    bool waits = false;
    for (const ValueId id : graph.nodes[i].inputs) {
      const uint64_t own = constant_bytes(graph[id]);
      bytes += own;
      if (own >= os::kLeastPiece && !claimed.insert(graph[id].constant->fingerprint()).second) {
        waits = true;
      }
    }
    if (waits || bytes > kMostLoneBytes) continue;
    queue.emplace_back(bytes, i);
    total += bytes;
  }
  const int threads = context.team.size();
  if (threads == 1 || total < kLeastSharedBytes) return;
  // The largest go first. One that is more than a thread's share is left to the whole team.
  const uint64_t share = std::max(total / static_cast<uint64_t>(threads), kLeastSharedBytes);
  std::erase_if(queue, [&](const auto& entry) { return entry.first > share; });
  std::sort(queue.begin(), queue.end());

  outcomes_.resize(graph.nodes.size());
  const std::vector<int> uses = count_uses(graph);
  std::fenv_t modes{};
  std::fegetenv(&modes);
  std::atomic<int64_t> left = std::ssize(queue);
  context.team.parallel_for(threads, [&](int64_t /*task*/, int /*worker*/) {
    const BorrowedFloatModes borrowed(modes);
    const PageStock::Use use(stock);
    Team alone(1);
    const CompileContext own{context.weights, alone, context.disabled_optimizations,
                             context.precision, context.is_variant};
    for (int64_t next = --left; next >= 0; next = --left) {
      context.team.poll();
      const size_t index = queue[static_cast<size_t>(next)].second;
      const Node& node = graph.nodes[index];
      Outcome& outcome = outcomes_[index];
      try {
        outcome.kernel = backend_of(index).compile(graph, node, own);
      } catch (...) {
        outcome.failure = std::current_exception();
        continue;
      }
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        ConstantPtr& constant = graph.values[node.inputs[i]].constant;
        if (uses[node.inputs[i]] == 1 && constant && outcome.kernel->holds(i)) constant.reset();
      }
    }
  });
}

std::unique_ptr<Kernel> NodeKernels::take(size_t node) {
  if (outcomes_.empty()) return nullptr;
  if (outcomes_[node].failure) std::rethrow_exception(outcomes_[node].failure);
  return std::move(outcomes_[node].kernel);
}

std::shared_ptr<const Buffer> load_plain(const Constant& constant, const CompileContext& context) {
  constexpr int64_t kPart = int64_t{1} << 18;  // Elements.
  const int64_t count = constant.count();
  if (count <= kPart) return context.weights.plain(constant);
  const auto fill = [&](std::byte* target) {
    std::fenv_t modes{};
    std::fegetenv(&modes);
    context.team.parallel_for(ceil_div(count, kPart), [&](int64_t part, int /*worker*/) {
      const BorrowedFloatModes borrowed(modes);
      const int64_t first = part * kPart;
      constant.read(first, std::min(kPart, count - first),
                    target + byte_size(constant.dtype(), first));
    });
  };
  return context.weights.get(constant, {}, byte_size(constant.dtype(), count), fill);
}

}  // namespace twite
