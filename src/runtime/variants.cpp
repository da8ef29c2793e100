#include "runtime/variants.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "backends/reference/reference.h"
#include "base/error.h"
#include "base/log.h"
#include "base/page_stock.h"
#include "passes/passes.h"
#include "runtime/frame.h"
#include "runtime/node_kernels.h"

namespace twite {
namespace {

bool holds(const InputFacts& facts, const TensorView& input) {
  if (facts.shape && *facts.shape != input.shape) return false;
  return !facts.value || input.bytes == 0 ||
         std::memcmp(facts.value->data(), input.data, input.bytes) == 0;
}

std::vector<InputFacts> gather_facts(std::span<const TensorView> inputs, const MissingFacts& wanted,
                                     Known known) {
  std::vector<InputFacts> facts(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool by_value = std::ranges::count(wanted.values, static_cast<int>(i)) != 0;
    const bool by_emptiness = known == Known::kEmptyShapes && inputs[i].bytes == 0;
    if (wanted.sizes || by_value || by_emptiness) facts[i].shape = inputs[i].shape;
    if (!by_value) continue;
    const Tensor copy(inputs[i].dtype, inputs[i].shape);
    if (copy.bytes() != 0) std::memcpy(copy.data(), inputs[i].data, copy.bytes());
    facts[i].value = copy;
  }
  return facts;
}

// Whether any of them was new.
bool add_facts(MissingFacts& wanted, const MissingFacts& more) {
  bool grew = more.sizes && !std::exchange(wanted.sizes, true);
  for (const int input : more.values) {
    if (std::ranges::count(wanted.values, input) != 0) continue;
    wanted.values.push_back(input);
    grew = true;
  }
  return grew;
}

// Runs `body`, and gives the facts for lack of which it could not finish.
std::optional<MissingFacts> facts_lacking(FunctionRef<void()> body) {
  try {
    body();
    return std::nullopt;
  } catch (MissingFacts& missing) {
    return std::move(missing);
  } catch (const SizeTooComplex&) {
    return MissingFacts{.sizes = true};
  }
}

Graph outputs_of(const Graph& graph) {
  Graph outputs;
  for (const Port& port : graph.outputs) {
    outputs.outputs.push_back({port.name, static_cast<ValueId>(outputs.values.size())});
    outputs.values.push_back({graph.type(port.value)});
  }
  return outputs;
}

}  // namespace

std::optional<Graph> try_import(const ModelFile& file, const ImportOptions& options) {
  std::optional<Graph> graph;
  facts_lacking([&] { graph = file.import(options); });
  return graph;
}

// One thread compiles at a time, so that many with the same need do the work once. Calls that need
// no new program are not held up, and those that wait can be cancelled.
class Variants::Turn {
 public:
  Turn(Variants& owner, const Cancellation& cancellation) : owner_(owner) {
    std::unique_lock lock(owner.mutex_);
    while (owner.compiling_) {
      cancellation.poll();
      owner.turn_ended_.wait_for(lock, std::chrono::milliseconds(5));
    }
    owner.compiling_ = true;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(owner_.mutex_);
    owner_.compiling_ = false;
    owner_.turn_ended_.notify_all();
  }

 private:
  Variants& owner_;
};

Variants::Variants(const Recipe& recipe, BackendChoice backend)
    : file_(recipe.file),
      backend_(std::move(backend)),
      disabled_optimizations_(recipe.options.disabled_optimizations),
      weights_(recipe.weights),
      carries_(recipe.carries),
      always_missing_{.values = recipe.switches} {}

void Variants::compile(Variant& variant, FunctionRef<Graph()> read_graph, int threads,
                       const Cancellation& cancellation) {
  Graph graph;
  const auto make_graph = [&] {
    graph = read_graph();
    variant.outer_axes.assign(carries_.size(), 0);
    if (!backend_.optimizes) return;
    for (ValueInfo& value : graph.values) {
      if (value.producer >= 0) value.name.clear();  // Or else each pass would hand them on.
    }
    variant.outer_axes = store_for_appending(graph, carries_);
    graph = optimize(std::move(graph),
                     {evaluator_under(cancellation), disabled_optimizations_, cancellation});
  };
  // A later variant finds its weights packed, and a device holds its own.
  uint64_t expected = 0;
  if (!backend_.offload && weights_.bytes() == 0) expected = file_.description().parameter_bytes;
  PageStock stock(expected);

  Team team(threads, cancellation);
  // The graph may turn out to need only some of the file's weights.
  constexpr uint64_t kMostOnTrust = uint64_t{32} << 20;
  stock.fault_in_beside(make_graph,
                        std::min(packed_bytes(expected, backend_.precision), kMostOnTrust), team);
  const CompileContext context{weights_, team, disabled_optimizations_, backend_.precision,
                               !variant.facts.empty()};
  variant.program = compile_program(std::move(graph), *backend_.backend, context, carries_,
                                    backend_.offload ? &*backend_.offload : nullptr, &stock);
}

void Variants::prepare(int threads, const Cancellation& cancellation) {
  if (prepared_.load(std::memory_order_acquire)) return;
  const Turn turn(*this, cancellation);
  if (prepared_) return;
  const auto compile_general = [&] {
    const auto read_graph = [&] {
      Graph graph = file_.import({{}, evaluator_under(cancellation), cancellation});
      imported_ = carries_.empty() ? outputs_of(graph) : graph;
      return graph;
    };
    auto variant = std::make_shared<Variant>();
    compile(*variant, read_graph, threads, cancellation);
    const std::lock_guard lock(mutex_);
    general_ = latest_ = std::move(variant);
  };
  if (always_missing_.values.empty()) {
    always_missing_ = facts_lacking(compile_general).value_or(MissingFacts());
  }
  prepared_.store(true, std::memory_order_release);
}

VariantPtr Variants::find_compiled(std::span<const TensorView> inputs, Known known) {
  const std::lock_guard lock(mutex_);
  // The most specific comes first: it exists because a more general one did not fit.
  for (const Known level : {Known::kAllShapes, Known::kEmptyShapes, Known::kNoShapes}) {
    const auto match = std::ranges::find_if(cached_, [&](const VariantPtr& variant) {
      return variant->known == level && std::ranges::equal(variant->facts, inputs, holds);
    });
    if (match != cached_.end()) {
      std::rotate(cached_.begin(), match, match + 1);
      return latest_ = cached_.front();
    }
    if (level == known && known != Known::kNoShapes) return nullptr;
  }
  if (general_) latest_ = general_;
  return general_;
}

VariantPtr Variants::find(std::span<const TensorView> inputs, Known known, int threads,
                          const Cancellation& cancellation) {
  if (VariantPtr variant = find_compiled(inputs, known)) return variant;
  const Turn turn(*this, cancellation);
  if (VariantPtr variant = find_compiled(inputs, known)) return variant;

  const int64_t start = now_ns();
  VariantPtr variant = specialize(inputs, known, threads, cancellation);
  log_line(Severity::kDebug, [&] {
    std::string line =
        str("compiled a model in ", (now_ns() - start) / 1'000'000, " ms for inputs");
    for (const TensorView& input : inputs) line += str(' ', input.shape);
    return line;
  });
  const std::lock_guard lock(mutex_);
  if (cached_.size() == kMostCached) cached_.pop_back();
  cached_.insert(cached_.begin(), variant);
  return latest_ = variant;
}

VariantPtr Variants::specialize(std::span<const TensorView> inputs, Known known, int threads,
                                const Cancellation& cancellation) {
  auto variant = std::make_shared<Variant>();
  MissingFacts wanted = always_missing_;
  wanted.sizes = wanted.sizes || known == Known::kAllShapes;
  const auto attempt = [&] {
    variant->facts = gather_facts(inputs, wanted, known);
    variant->known = wanted.sizes ? Known::kAllShapes : known;
    try {
      const auto read_graph = [&] {
        return file_.import({variant->facts, evaluator_under(cancellation), cancellation});
      };
      compile(*variant, read_graph, threads, cancellation);
    } catch (const Failure& failure) {
      if (failure.code() != Code::kInvalidModel) throw;
      throw Misfit{failure.what()};
    }
  };
  while (const auto missing = facts_lacking(attempt)) {
    if (!add_facts(wanted, *missing)) {
      // If it is the import that lacks them, the CPU's attempt will say so.
      if (const auto& offload = backend_.offload) {
        throw DeviceFault{
            str("the ", offload->backend, " backend needs sizes that only a run tells")};
      }
      fail(Code::kUnsupported,
           "the model's sizes cannot be worked out, even with those of its inputs known");
    }
  }
  return variant;
}

Report Variants::placement_of(const Variant* variant) const {
  Report report;
  report.compiled = variant != nullptr;
  report.backend = backend_.backend->name();
  report.weight_bytes = weights_.bytes();
  if (variant != nullptr) {
    report.steps = list_steps(variant->program);
    report.weight_bytes += variant->program.device_weight_bytes;
  }
  const std::optional<Offload>& offload = backend_.offload;
  const auto fell_back = [](const Report::Row& row) { return !row.fallback.empty(); };
  if (!offload) {
    report.set_fallback(backend_.fallback);
  } else if (report.count_on(offload->backend) == 0 &&
             std::ranges::any_of(report.steps, fell_back)) {
    report.fallback = str(offload->backend, " on ", offload->device, " takes none of the model");
  } else {
    report.backend = offload->backend;
    report.device = offload->device;
  }
  return report;
}

void Variants::forget() {
  std::vector<VariantPtr> freed;
  VariantPtr general;
  VariantPtr latest;
  const std::lock_guard lock(mutex_);
  freed.swap(cached_);
  general.swap(general_);
  latest.swap(latest_);
}

VariantPtr Variants::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

}  // namespace twite
