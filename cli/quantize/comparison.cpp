#include "quantize/comparison.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "text.h"

namespace twite::cli {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

size_t place_of_largest(const TensorView& scores, size_t first, size_t count) {
  size_t best = first;
  for (size_t i = first; i < first + count; ++i) {
    if (element_at(scores, i) > element_at(scores, best)) best = i;
  }
  return best;
}

// The classes of a classifier, or the vocabulary of a decoder. 0 for another output.
size_t scores_in_row(const TensorView& output) {
  const Span<const int64_t> shape = output.shape();
  if (shape.size() < 2) return 0;
  const auto last = static_cast<size_t>(shape[shape.size() - 1]);
  const bool named = lower_case(output.name()).find("logits") != std::string::npos;
  const size_t width =
      named && last > 1 ? last : element_count(output) / std::max<size_t>(shape[0], 1);
  const bool flat =
      std::count_if(shape.begin() + 1, shape.end(), [](auto n) { return n > 1; }) == 1;
  return is_float(output.dtype()) && (flat || (named && shape.size() == 3)) ? width : 0;
}

void add_difference(OutputChange& change, const TensorView& before, const TensorView& after) {
  if (before.shape().to_vector() != after.shape().to_vector()) {
    ++change.other_shapes;
    return;
  }
  const size_t count = element_count(before);
  for (size_t i = 0; i < count; ++i) {
    const double expected = element_at(before, i);
    const double got = element_at(after, i);
    if (!std::isfinite(expected)) continue;
    const double error = std::isfinite(got) ? std::abs(got - expected) : kEndless;
    change.largest_error = std::max(change.largest_error, error);
    change.squared_errors += error * error;
    change.squared_values += expected * expected;
  }
  const size_t width = scores_in_row(before);
  for (size_t first = 0; width > 0 && first < count; first += width, ++change.rows) {
    const bool same =
        place_of_largest(before, first, width) == place_of_largest(after, first, width);
    change.same_rows += same ? 1 : 0;
  }
}

double seconds_of_run(Contender& model, const Tensors& inputs) {
  const auto start = std::chrono::steady_clock::now();
  model.run(inputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double OutputChange::relative_error() const {
  return squared_errors == 0 ? 0 : std::sqrt(squared_errors / squared_values);
}

Contender::Contender(const Model& model, bool keeps_state, const CancelToken& token)
    : model_(model) {
  options_.set_cancel_token(token);
  if (keeps_state) options_.set_state(state_.emplace(model.new_state()));
}

std::vector<Spec> Contender::needed_inputs() const {
  std::vector<Spec> inputs = model_.inputs();
  std::erase_if(inputs, [&](const Spec& spec) {
    return spec.optional || spec.fixed ||
           (state_ && std::ranges::count(state_->specs(), spec.name, &Spec::name) > 0);
  });
  return inputs;
}

const Tensors& Contender::run(const Tensors& inputs) {
  if (state_) state_->reset();
  model_.run(inputs, outputs_, options_);
  return outputs_;
}

Comparison compare(Contender& before, Contender& after, const Samples& samples) {
  Comparison result{{}, kEndless, kEndless};
  for (size_t call = 0; call < samples.calls(); ++call) {
    const Tensors inputs = samples.inputs_of(call);
    const Tensors& expected = before.run(inputs);
    const Tensors& got = after.run(inputs);
    result.outputs.resize(expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      result.outputs[i].name = expected[i].name();
      add_difference(result.outputs[i], expected[i], got[i]);
    }
  }
  // In turns, so that both meet the same machine.
  constexpr int kLeastRounds = 3;
  constexpr int kMostRounds = 200;
  constexpr double kSeconds = 1;
  const Tensors inputs = samples.inputs_of(0);
  double spent = 0;
  for (int round = 0; round < kMostRounds && (round < kLeastRounds || spent < kSeconds); ++round) {
    const double first = seconds_of_run(before, inputs);
    const double second = seconds_of_run(after, inputs);
    result.float_seconds = std::min(result.float_seconds, first);
    result.quantized_seconds = std::min(result.quantized_seconds, second);
    spent += first + second;
  }
  return result;
}

}  // namespace twite::cli
