#include "rl/q_network.h"

#include <cmath>
#include <cstring>

#include "base/error.h"
#include "graph/make.h"

namespace twite::rl {
namespace {

Value as_values(Value output) {
  if (output.rank() != 2 || !is_float(output.dtype())) {
    fail(Code::kInvalidArgument, "its first output is ", output.type(),
         ", but an agent needs floats [batch, actions]");
  }
  return make::cast(output, DType::kF32);
}

std::vector<Value> give_values(Value output, train::AddInput /*add_input*/) {
  return {as_values(output)};
}

// Half the squared error, or Huber's loss.
train::Objective fit_targets(double huber_delta) {
  const auto delta = static_cast<float>(huber_delta);
  return [delta](Value output, train::AddInput add_input) -> std::vector<Value> {
    const Value values = as_values(output);
    const Value chosen = add_input("chosen", values.type());
    const Value errors = values - add_input("targets", {DType::kF32, {values.size(0), 1}});
    const Value inner = delta > 0 ? make::map(errors, UnaryFn::kClamp, -delta, delta) : errors;
    const Value losses = inner * (errors - inner * 0.5) * chosen;
    const Value each = make::reduce(losses, Reduction::kSum, {1});
    return {make::reshape(make::reduce(each, Reduction::kMean, {0}), {}), errors};
  };
}

train::LearnerOptions learner_options(const Options& options) {
  train::LearnerOptions made;
  made.optimizer.learning_rate = options.learning_rate;
  made.optimizer.clip_norm = options.clip_norm;
  // The values that are trained must be the ones that choose actions and make targets.
  made.dropout = made.batch_norm = train::LayerMode::kFrozen;
  made.seed = options.seed;
  return made;
}

Dims with_rows(int64_t rows, const Dims& example) {
  Dims shape{rows};
  for (const int64_t size : example) shape.push_back(size);
  return shape;
}

Tensor zeroed(DType dtype, const Dims& shape) {
  Tensor tensor(dtype, shape);
  std::memset(tensor.data(), 0, tensor.bytes());
  return tensor;
}

void require_rows_of_values(const Dims& input, const Dims& output, int64_t actions) {
  if (output == Dims{input[0], actions}) return;
  fail(Code::kInvalidArgument, "for an input of ", input, " it gives ", output,
       ", but an agent needs a row of values for each observation");
}

std::span<const float> floats_of(const TensorView& view) {
  return {static_cast<const float*>(view.data), view.bytes / sizeof(float)};
}

std::span<const float> finite_values(std::span<const float> values) {
  if (all_finite(values)) return values;
  fail(Code::kNotFinite, "the network's values are not finite; scale the observations and the ",
       "rewards to about 1, or lower the learning rate");
}

}  // namespace

QNetwork::Input QNetwork::input_of(const ModelSource& source, const Options& options) {
  std::vector<const Spec*> needed;
  std::vector<std::string> names;
  for (const Spec& spec : source.file->description().inputs) {
    if (spec.optional) continue;
    needed.push_back(&spec);
    names.push_back(quote(spec.name));
  }
  if (needed.size() != 1) {
    fail(Code::kInvalidArgument, "an agent needs one input, the observation, but it takes ",
         names.empty() ? "none" : join(names, ", "));
  }
  const Spec& spec = *needed[0];
  if (!spec.shape || spec.shape->empty() || dtype_bits(spec.dtype) < 8) {
    fail(Code::kInvalidArgument, "its input ", names[0], " must be a batch of observations, ",
         "[batch, ...], with a declared shape and whole bytes for its elements");
  }
  const std::vector<Spec::Axis>& axes = *spec.shape;
  Input input{spec.dtype, {}, std::max<int64_t>(axes[0].size, 1)};
  for (size_t i = 1; i < axes.size(); ++i) {
    if (axes[i].size < 0) {
      fail(Code::kInvalidArgument, "the size ", quote(axes[i].name), " of its input ", names[0],
           " may change, but an observation's is fixed; export it with only the batch free");
    }
    input.example.push_back(axes[i].size);
  }
  if (axes.size() == 1 && input.rows > 1) {
    fail(Code::kInvalidArgument, "its input ", names[0], " is [", input.rows, "], with no axis ",
         "for the batch; export it for an input of [1, ", input.rows, "]");
  }
  if (options.batch_size % input.rows != 0) {
    fail(Code::kInvalidArgument, "its batch size was fixed at ", input.rows,
         ", so batch_size must ", "be a multiple of that, but it is ", options.batch_size);
  }
  return input;
}

QNetwork::QNetwork(const ModelSource& source, const Options& options)
    : input_(input_of(source, options)),
      learner_(source, learner_options(options)),
      single_(learner_.subject(), train::Purpose::kPredict, give_values, {}),
      batch_(learner_.subject(), train::Purpose::kPredict, give_values, {}),
      learning_(learner_.subject(), train::Purpose::kLearn, fit_targets(options.huber_delta), {}),
      single_input_(zeroed(input_.dtype, with_rows(input_.rows, input_.example))),
      spaces_(input_.example, run_single({}).shape[1]) {
  const Dims shape = with_rows(options.batch_size, input_.example);
  if (input_.dtype != DType::kF32) converted_ = Tensor(input_.dtype, shape);
  // A model that fails on a batch should do so now, and not when the warm-up is over.
  const Tensor zeros = zeroed(input_.dtype, shape);
  const TensorView batch = view_of(zeros);
  learner_.predict(batch_, {&batch, 1});
  require_rows_of_values(shape, batch_.result(0).shape, spaces_.actions);
  require_rows_of_values(single_input_.shape(), single_.result(0).shape, spaces_.actions);
}

const TensorView& QNetwork::run_single(Weights weights) {
  const TensorView input = view_of(single_input_);
  learner_.predict(single_, {&input, 1}, {}, weights);
  return single_.result(0);
}

void QNetwork::check(Observation observation) {
  // Ids that a table lacks would fail every later batch that they are drawn into.
  if (input_.dtype == DType::kI32 || input_.dtype == DType::kI64) {
    values(observation, {});
  } else {
    take(observation);
  }
}

void QNetwork::take(Observation observation) {
  convert(DType::kF32, observation.data(), input_.dtype, single_input_.data(),
          std::ssize(observation));
  if (input_.dtype == DType::kF32) return;
  for (int64_t i = 0; i < std::ssize(observation); ++i) {
    const double given = observation[i];
    const double held = load_float(input_.dtype, single_input_.data(), i);
    if (is_float(input_.dtype) ? std::isfinite(held) : held == given) continue;
    fail(Code::kInvalidInput, "the model takes ", input_.dtype, ", but element ", i,
         " of an observation is ", given);
  }
}

std::span<const float> QNetwork::values(Observation observation, Weights weights) {
  take(observation);
  return finite_values(floats_of(run_single(weights)).first(spaces_.actions));
}

TensorView QNetwork::batch_input(const Tensor& observations) const {
  if (input_.dtype == DType::kF32) return view_of(observations);
  convert(DType::kF32, observations.data(), input_.dtype, converted_.data(), observations.count());
  return view_of(converted_);
}

std::span<const float> QNetwork::batch_values(const Tensor& observations, Weights weights,
                                              const Cancellation& cancellation) {
  const TensorView input = batch_input(observations);
  learner_.predict(batch_, {&input, 1}, {cancellation}, weights);
  return finite_values(floats_of(batch_.result(0)));
}

QNetwork::Update QNetwork::learn(const Tensor& observations, const Tensor& chosen,
                                 const Tensor& targets, const Cancellation& cancellation) {
  const TensorView inputs[] = {batch_input(observations), view_of(chosen), view_of(targets)};
  const double loss = learner_.learn(learning_, inputs, {cancellation});
  return {loss, floats_of(learning_.result(1))};
}

Tensor QNetwork::new_batch(int64_t rows) const {
  return {DType::kF32, with_rows(rows, input_.example)};
}

}  // namespace twite::rl
