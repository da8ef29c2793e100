#include "formats/tflite/sequence.h"

#include <array>

#include "formats/tflite/weights.h"
#include "graph/flow.h"

namespace twite::tflite {

Value recurrent_weights(const Call& call, size_t index) {
  call.raw(index, 1, 2);
  return real_weights(call, index, is_dynamic_range(call, 0, index));
}

Products::Products(const Call& call, size_t weights, int asymmetric_field)
    : hybrid(is_dynamic_range(call, 0, weights)), asymmetric(call.flag(asymmetric_field)) {}

Value Products::operator()(Value x, Value weights, Value bias) const {
  Shape shape = x.shape();
  x = make::reshape(x, {product(std::span(shape).first(shape.size() - 1)), shape.back()});
  if (hybrid) x = dynamically_quantized(x, 1, !asymmetric);
  std::vector<Value> operands{x, weights};
  if (bias) operands.push_back(bias);
  const op::MatMul times{.transpose_b = true, .epilogue = {.bias = static_cast<bool>(bias)}};
  const Value y = make::innermost(operands).add(times, operands);
  shape.back() = y.size(-1);
  return make::reshape(y, shape);
}

Value time_first(Value x, bool time_major) { return time_major ? x : make::move_axis(x, 0, 1); }

Results over_time(Value x, const Results& states, bool backwards, RecurrentStep step) {
  const Size steps = x.size(0);
  if (steps == 1) {
    Results results = step(make::squeeze(x, {0}), states);
    results.push_back(make::unsqueeze(results[0], {0}));
    return results;
  }
  const auto in_order = [&](Value all) {
    return backwards ? make::slice(all, 0, steps - 1, steps, -1) : all;
  };
  x = in_order(x);
  Results results = make::loop(
      x.builder(), make::size(x.builder(), steps), {}, states, [&](const make::Trip& trip) {
        const Results next = step(make::gather(x, trip.number, 0), trip.carried);
        return make::TripResults{next, {next[0]}};
      });
  results.back() = in_order(results.back());
  return results;
}

Results both_directions(const Call& call, const Bidirectional& layout, Direction run) {
  const auto sequence = [&](size_t index) {
    return time_first(call.floats(index, 3, 3), layout.time_major);
  };
  const Value x = sequence(0);
  const bool joins = layout.auxiliary_has_weights;
  const Value second = joins || call.has_input(layout.auxiliary) ? sequence(layout.auxiliary) : x;
  const std::array outputs{
      time_first(run(x, joins ? second : Value(), false), layout.time_major),
      time_first(run(joins ? x : second, joins ? second : Value(), true), layout.time_major)};
  if (layout.merged) return {make::concat(outputs, 2)};
  return {outputs.begin(), outputs.end()};
}

}  // namespace twite::tflite
