#include "runtime/model.h"

#include "base/error.h"
#include "base/name_lists.h"
#include "formats/data_files.h"
#include "runtime/execution.h"
#include "runtime/steering.h"

namespace twite {
namespace {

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

std::unique_ptr<ModelFile> select_signature(std::unique_ptr<ModelFile> file,
                                            const std::string& name) {
  const Description& description = file->description();
  if (name.empty() || name == description.signature) return file;
  std::vector<std::string> names;
  for (const std::string& signature : description.signatures) {
    if (signature == name) return file->with_signature(names.size());
    names.push_back(quote(signature));
  }
  fail(Code::kInvalidArgument, "the model has no signature ", quote(name),
       names.empty() ? "; it names none, so leave the signature out"
                     : str("; its signatures are: ", join_some(names, ", ")));
}

}  // namespace

// One choice of pairs for a state to hold, and the programs for it.
struct Model::Mode {
  Mode(const Model& model, std::vector<StateSlot> pairs)
      : wiring(std::make_shared<Wiring>(model.description_, std::move(pairs))),
        steering(
            {*model.source_.file, model.source_.options, *model.source_.weights, wiring->carries,
             wiring->cache_switch == Wiring::kNowhere
                 ? std::vector<int>()
                 : std::vector{static_cast<int>(wiring->cache_switch)}},
            model.backend_, model.closing_) {}

  const std::shared_ptr<Wiring> wiring;
  Steering steering;
};

// What a call needs for itself, kept for the next one.
struct Model::Context {
  std::vector<TensorView> bound;   // The caller's inputs.
  std::vector<Buffer> converted;   // Those of them that had to be quantized.
  std::vector<TensorView> inputs;  // The graph's.
  std::optional<State> own_state;  // For a call without one. It is reset each time.
  VariantPtr variant;
  std::optional<Execution> execution;  // Of the variant's program.
  const Steering* steering = nullptr;  // Where the variant came from.
  Variants* variants = nullptr;

  // Whether the model has moved to another processor since.
  bool is_stale() const { return steering != nullptr && &steering->current() != variants; }

  void release() {
    execution.reset();
    variant.reset();
    if (is_stale()) variants->forget();  // A call that raced with the move may have compiled anew.
    steering = nullptr;
  }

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
    if (model.forks_ != process::forks.load(std::memory_order_relaxed)) {
      model.plain_->steering.permit_fork();
      model.follow_fork();
    }
    // So that the weights for a processor that is no longer used are freed.
    if (!model.idle_.empty() && model.idle_.back()->is_stale()) {
      for (const std::unique_ptr<Context>& each : model.idle_) {
        if (each->is_stale()) each->release();
      }
    }
    if (model.idle_.empty()) {
      model.idle_.reserve(model.calls_ + 1);  // So that giving it back cannot fail.
      context_ = std::make_unique<Context>();
    } else {
      context_ = std::move(model.idle_.back());
      model.idle_.pop_back();
    }
    ++model.calls_;
    forks_ = model.forks_;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (context_->is_stale()) context_->release();
    const std::lock_guard lock(model_.mutex_);
    model_.idle_.push_back(std::move(context_));
    // Under the lock, since the model may be gone as soon as that is released.
    if (forks_ == model_.forks_ && --model_.calls_ == 0) model_.call_ended_.notify_all();
  }

  Context& context() const { return *context_; }

 private:
  const Model& model_;
  std::unique_ptr<Context> context_;
  int forks_ = 0;
};

Model::Model(const SourcePtr& source, const ModelOptions& options, const CancelToken* token)
    : Model(source, DataFiles{options.data_folder}, options, token) {}

Model::Model(const SourcePtr& source, const DataFiles& data_files, const ModelOptions& options,
             const CancelToken* token)
    : Model({source->description(),
             naming(source->description(),
                    [&] {
                      return select_signature(open_model_file(source, data_files, {token}),
                                              options.signature);
                    }),
             options},
            token) {}

Model::Model(ModelSource source, const CancelToken* token)
    : source_(std::move(source)),
      threads_(thread_count(source_.options)),
      description_(source_.file->description()),
      backend_(naming(source_.name, [&] { return choose_backend(source_.options, {token}); })),
      plain_(naming(source_.name,
                    [&] { return std::make_unique<Mode>(*this, std::vector<StateSlot>()); })),
      latest_(plain_.get()) {
  if (source_.options.lazy) return;
  const std::optional<Graph>& graph = prepared(*plain_, {token}).imported();
  for (size_t i = 0; graph && i < description_.outputs.size(); ++i) {
    describe_as(graph->type(graph->outputs[i].value), description_.outputs[i]);
  }
}

Model::~Model() {
  closing_.cancel();
  std::unique_lock lock(mutex_);
  if (forks_ != process::forks) follow_fork();
  call_ended_.wait(lock, [&] { return calls_ == 0; });
}

// Under the lock, in the child of a fork. The calls that were running there have lost their
// threads, and will never end. What may hold a driver's objects is left unfreed.
void Model::follow_fork() const {
  forks_ = process::forks;
  calls_ = 0;
  if (!plain_->steering.may_use_a_driver()) return;
  for (std::unique_ptr<Context>& context : idle_) {
    [[maybe_unused]] const Context* parents = context.release();
  }
  idle_.clear();
  plain_->steering.disown();
  for (const std::unique_ptr<Mode>& mode : paired_) mode->steering.disown();
}

Report Model::placement() const {
  const Call call(*this);
  const Steering& steering = latest_.load()->steering;
  for (;;) {
    const Variants& variants = steering.current();
    Report report = steering.placement_of(variants, variants.latest().get());
    if (&variants == &steering.current()) return report;
  }
}

void Model::await_backend(const CancelToken* token) const {
  const Call call(*this);
  latest_.load()->steering.await_choice({token, &closing_});
}

Variants& Model::prepared(Mode& mode, const Cancellation& cancellation) const {
  return *naming(source_.name, [&] { return &mode.steering.prepared(threads_, cancellation); });
}

std::unique_ptr<State> Model::new_state(std::span<const StatePair> declared) const {
  const Call call(*this);
  std::vector<StateSlot> pairs = find_pairs(description_, declared);
  const auto state_for = [&](const Mode& mode) {
    return std::make_unique<State>(mode.wiring, *source_.weights, source_.options.seed);
  };
  if (pairs.empty()) return state_for(*plain_);

  auto fresh = std::make_unique<Mode>(*this, std::move(pairs));
  // Under the lock. A mode lasts as long as the model.
  const auto find_same = [&]() -> const Mode* {
    const auto same = std::ranges::find_if(paired_, [&](const std::unique_ptr<Mode>& mode) {
      return std::ranges::equal(mode->wiring->slots, fresh->wiring->slots, [](auto& a, auto& b) {
        return a.kind == b.kind && a.carry == b.carry;
      });
    });
    return same == paired_.end() ? nullptr : same->get();
  };
  std::unique_lock lock(mutex_);
  const Mode* mode = find_same();
  if (mode == nullptr) {
    lock.unlock();
    fresh->wiring->find_growing_axes(prepared(*fresh, {nullptr, &closing_}).imported());
    lock.lock();
    mode = find_same();
    if (mode == nullptr) mode = paired_.emplace_back(std::move(fresh)).get();
  }
  lock.unlock();
  return state_for(*mode);
}

Model::Mode& Model::mode_of(const State& state) const {
  if (plain_->wiring.get() == &state.wiring()) return *plain_;
  const std::lock_guard lock(mutex_);
  for (const std::unique_ptr<Mode>& mode : paired_) {
    if (mode->wiring.get() == &state.wiring()) return *mode;
  }
  fail(Code::kInvalidArgument, "the state was made by another model");
}

void Model::run(const TensorList& inputs, TensorList& outputs, const CancelToken* token,
                Report* profile, State* state) const {
  if (&inputs == &outputs) {
    fail(Code::kInvalidArgument, "the inputs and the outputs must be two different lists");
  }
  const Call call(*this);
  Context& context = call.context();
  const Cancellation cancellation{token, &closing_};
  cancellation.poll();
  Mode& mode = state == nullptr ? *plain_ : mode_of(*state);
  prepared(mode, cancellation);  // So that a lazy model's own faults are told before the inputs'.
  const Wiring& wiring = *mode.wiring;
  wiring.refuse_supplied(inputs);
  wiring.signature->bind(inputs, context.bound, context.converted);
  outputs.arrange_as_outputs(wiring.outputs, inputs);
  context.inputs.resize(wiring.graph_inputs);
  for (size_t i = 0; i < context.bound.size(); ++i) {
    if (wiring.places[i] != Wiring::kNowhere) context.inputs[wiring.places[i]] = context.bound[i];
  }

  if (state == nullptr) {
    if (!context.own_state)
      context.own_state.emplace(mode.wiring, *source_.weights, source_.options.seed);
    context.own_state->reset(stateless_calls_++);
    execute(mode, context, *context.own_state, outputs, cancellation, profile);
  } else {
    const State::Use use(*state, true);
    execute(mode, context, *state, outputs, cancellation, profile);
    state->commit();
  }
}

// Tries programs that know more and more about the inputs, until one fits, and the CPU's after a
// device has failed.
void Model::execute(Mode& mode, Context& context, State& state, TensorList& outputs,
                    const Cancellation& cancellation, Report* profile) const {
  const Wiring& wiring = *mode.wiring;
  const auto sink = [&](size_t index, const TensorView& output) {
    const Wiring::Route route = wiring.routes[index];
    if (!route.to_state) return outputs.prepare(route.index, output);
    const std::vector<bool>& in_place = context.variant->program.in_place;
    return state.prepare(route.index, output,
                         route.index < in_place.size() && in_place[route.index]);
  };
  std::string advice;
  for (Known known = Known::kNoShapes;;) {
    state.supply(context.bound, context.inputs);
    const auto empty = std::ranges::count(context.inputs, size_t{0}, &TensorView::bytes);
    bool found = false;
    try {
      Variants& variants = prepared(mode, cancellation);
      context.switch_to(variants.find(context.inputs, known, threads_, cancellation));
      context.steering = &mode.steering;
      context.variants = &variants;
      found = true;
      known = context.variant->known;
      latest_ = &mode;
      state.lay_out(context.variant->outer_axes, context.inputs);
      if (profile != nullptr)
        *profile = mode.steering.placement_of(variants, context.variant.get());
      const auto run = [&] {
        Team team(threads_, cancellation);
        context.execution->run(context.inputs, sink, team, profile);
      };
      if (Audition* audition = mode.steering.audition()) {
        audition->watch(context.inputs, context.variant, threads_, run);
      } else {
        run();
      }
      mode.steering.inspect(variants, context.bound, outputs);
      return;
    } catch (const DeviceFault& fault) {
      context.release();
      mode.steering.fall_back(fault);
      known = Known::kNoShapes;
      continue;
    } catch (const Misfit& misfit) {
      const bool last_resort = known == Known::kAllShapes || (!found && known == Known::kNoShapes);
      if (last_resort && misfit.in_mid_run) wiring.signature->fail_with(misfit.reason);
      if (!misfit.advice.empty()) advice = str("\n  ", misfit.advice);
      if (last_resort) {
        wiring.signature->refuse(context.bound, misfit.reason + advice + state.describe_pairs());
      }
    } catch (const BadData& bad) {
      wiring.signature->fail_with(wiring.blame(bad.input) + bad.reason);
    }
    const bool some_empty = empty > 0 && empty < std::ssize(context.inputs);
    known = known == Known::kNoShapes && some_empty ? Known::kEmptyShapes : Known::kAllShapes;
  }
}

}  // namespace twite
