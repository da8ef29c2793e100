#include "runtime/model.h"

#include "base/cpu.h"
#include "base/error.h"
#include "base/hash.h"
#include "runtime/execution.h"
#include "runtime/storage.h"

namespace twite {
namespace {

// Files often declare no shape for an output, or a wrong one. The graph knows.
void describe_outputs(const Graph& graph, std::vector<Spec>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Type& type = graph.type(graph.outputs[i].value);
    std::vector<Spec::Axis> axes;
    for (const Size& size : type.shape) {
      const auto constant = size.constant();
      axes.push_back({constant.value_or(-1), constant ? "" : str(size)});
    }
    outputs[i].dtype = type.dtype;
    outputs[i].shape = std::move(axes);
  }
}

// Some failures, such as those of reading, name the file themselves.
template <class Body>
auto naming(const std::string& source_name, const Body& body) {
  try {
    return body();
  } catch (Failure& failure) {
    if (std::string_view(failure.what()).find(source_name) == std::string_view::npos) {
      failure.add_context(source_name);
    }
    throw;
  }
}

}  // namespace

// What a call needs for itself, kept for the next one.
struct Model::Context {
  std::vector<TensorView> bound;
  std::vector<TensorView> inputs;
  std::vector<std::shared_ptr<const Buffer>> initial;
  std::vector<Buffer> dropped;
  std::array<int64_t, 2> stream{};
  VariantPtr variant;
  std::optional<Execution> execution;  // Of the variant's program.

  void switch_to(VariantPtr next) {
    if (next == variant && execution) return;
    execution.reset();
    variant = std::move(next);
    execution.emplace(variant->program);
  }
};

// Keeps the model from being destroyed, and borrows a context.
class Model::Call {
 public:
  explicit Call(const Model& model) : model_(model) {
    const std::lock_guard lock(model.mutex_);
    if (model.idle_.empty()) {
      model.idle_.reserve(model.calls_ + 1);  // So that giving it back cannot fail.
      context_ = std::make_unique<Context>();
    } else {
      context_ = std::move(model.idle_.back());
      model.idle_.pop_back();
    }
    ++model.calls_;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    const std::lock_guard lock(model_.mutex_);
    model_.idle_.push_back(std::move(context_));
    // Under the lock, since the model may be gone as soon as that is released.
    if (--model_.calls_ == 0) model_.call_ended_.notify_all();
  }

  Context& context() const { return *context_; }

 private:
  const Model& model_;
  std::unique_ptr<Context> context_;
};

Model::Model(const SourcePtr& source, const ModelOptions& options, const CancelToken* token)
    : Model(source->description(),
            naming(source->description(),
                   [&] { return open_model_file(source, options.data_folder, {token}); }),
            options, token) {}

Model::Model(std::string name, std::unique_ptr<ModelFile> file, const ModelOptions& options,
             const CancelToken* token)
    : source_name_(std::move(name)),
      threads_(options.threads > 0 ? options.threads : std::min(big_core_count(), kMaxThreads)),
      seed_(options.seed),
      file_(std::move(file)),
      description_(file_->description()),
      signature_(naming(source_name_, [&] { return Signature(description_.inputs); })),
      variants_(*file_, options) {
  if (options.lazy) return;
  naming(source_name_, [&] { variants_.prepare(threads_, {token}); });
  if (const auto& graph = variants_.imported()) describe_outputs(*graph, description_.outputs);
}

Model::~Model() {
  closing_.cancel();
  std::unique_lock lock(mutex_);
  call_ended_.wait(lock, [&] { return calls_ == 0; });
}

Report Model::placement_of(const Variant* variant) const {
  Report report;
  report.compiled = variant != nullptr;
  if (variant != nullptr) report.steps = list_steps(variant->program);
  report.backend = variants_.backend().backend->name();
  report.fallback = variants_.backend().fallback;
  report.weight_bytes = variants_.weight_bytes();
  return report;
}

Report Model::placement() const {
  const Call call(*this);
  return placement_of(variants_.latest().get());
}

void Model::run(const TensorList& inputs, TensorList& outputs, const CancelToken* token,
                Report* profile) const {
  if (&inputs == &outputs) {
    fail(Code::kInvalidArgument, "the inputs and the outputs must be two different lists");
  }
  const Call call(*this);
  Context& context = call.context();
  const Cancellation cancellation{token, &closing_};
  cancellation.poll();
  naming(source_name_, [&] { variants_.prepare(threads_, cancellation); });
  signature_.bind(inputs, context.bound);
  context.inputs.clear();
  for (size_t i = 0; i < context.bound.size(); ++i) {
    if (!description_.inputs[i].optional) context.inputs.push_back(context.bound[i]);
  }
  context.initial.resize(description_.states.size());
  context.dropped.resize(description_.states.size());
  for (size_t i = 0; i < description_.states.size(); ++i) {
    const OwnState& own = description_.states[i];
    if (own.kind == OwnState::Kind::kRandom) {
      const uint64_t seed =
          seed_ ? *seed_ : hash_combine(now_ns(), reinterpret_cast<uintptr_t>(this));
      context.stream = {static_cast<int64_t>(seed), draws_++};
      context.inputs.push_back({DType::kI64, {2}, context.stream.data(), sizeof(context.stream)});
      continue;
    }
    if (!context.initial[i]) context.initial[i] = variants_.weights().plain(*own.initial);
    context.inputs.push_back({own.initial->dtype(), own.initial->shape(),
                              context.initial[i]->data(),
                              byte_size(own.initial->dtype(), own.initial->count())});
  }
  outputs.arrange_as_outputs(description_.outputs, inputs);

  const auto sink = [&](size_t index, const TensorView& output) -> void* {
    if (index < description_.outputs.size()) return outputs.prepare(index, output);
    Buffer& dropped = context.dropped[index - description_.outputs.size()];
    refit(dropped, output.bytes);
    return dropped.data();
  };
  std::string advice;
  for (bool sized = false;; sized = true) {
    bool last_resort = true;
    try {
      context.switch_to(variants_.find(context.inputs, sized, threads_, cancellation));
      last_resort = context.variant->sized;
      if (profile != nullptr) *profile = placement_of(context.variant.get());
      Team team(threads_, cancellation);
      context.execution->run(context.inputs, sink, team, profile);
      return;
    } catch (const Misfit& misfit) {
      if (last_resort && misfit.in_mid_run) throw_failure(Code::kInvalidInput, misfit.reason);
      if (!misfit.advice.empty()) advice = str("\n  ", misfit.advice);
      if (last_resort) signature_.refuse(context.bound, misfit.reason + advice);
    } catch (const BadData& bad) {
      int index = 0;
      for (const Spec& spec : description_.inputs) {
        if (spec.optional || index++ != bad.input) continue;
        signature_.fail_with(str("input ", quote(spec.name), ": ", bad.reason));
      }
      signature_.fail_with(bad.reason);
    }
  }
}

}  // namespace twite
