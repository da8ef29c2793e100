// The plain recurrent layers, and SVDF.
#include <array>

#include "formats/tflite/sequence.h"

namespace twite::tflite {
namespace {

// The inputs from `first` on are the weights of x and of the state, the bias, and the state. The
// auxiliary input's weights are input `further`.
Value run_rnn(const Call& call, const Products& times, int64_t activation, size_t first, Value x,
              Value auxiliary = {}, size_t further = 0, bool backwards = false) {
  Value sums = times(x, recurrent_weights(call, first), call.floats(first + 2, 1, 1));
  if (auxiliary) sums = sums + times(auxiliary, recurrent_weights(call, further));
  const Value weights = recurrent_weights(call, first + 1);
  const Value state = make::reshape(call.floats(first + 3), {sums.size(1), sums.size(2)});
  const Results results = over_time(sums, {state}, backwards, [&](Value sum, const Results& past) {
    return Results{activated(times(past[0], weights) + sum, activation)};
  });
  call.assign(first + 3, make::reshape(results[0], call.raw(first + 3).shape()));
  return results[1];
}

Results rnn_cell(const Call& call) {
  const Value x = make::unsqueeze(call.floats(0, 2, 2), {0});
  return {make::squeeze(run_rnn(call, {call, 1, 1}, call.choice(0), 1, x), {0})};
}

Results rnn_sequence(const Call& call) {
  const Value x = time_first(call.floats(0, 3, 3), call.flag(0));
  return {time_first(run_rnn(call, {call, 1, 2}, call.choice(1), 1, x), call.flag(0))};
}

Results bidirectional_rnn(const Call& call) {
  return both_directions(call, {9, call.has_input(10), call.flag(0), call.flag(2)},
                         [&](Value x, Value auxiliary, bool backwards) {
                           return run_rnn(call, {call, 1, 3}, call.choice(1), backwards ? 5 : 1, x,
                                          auxiliary, backwards ? 11 : 10, backwards);
                         });
}

// Each filter remembers its last results, and weighs them. A unit is the sum of `rank` filters.
Results svdf(const Call& call) {
  const int64_t rank = call.integer(0);
  expect(rank > 0, "its rank is ", rank, ", but must be positive");
  const Value x = call.floats(0, 2, 2);
  const Value in_time = recurrent_weights(call, 2);
  const Size batch = x.size(0);
  const Size filters = in_time.size(0);
  const Size memory = in_time.size(1);
  const TensorInfo& state = call.input_info(4);
  const Value newest = to_stored(state, Products(call, 1, 2)(x, recurrent_weights(call, 1)));
  const Value older =
      make::slice(make::reshape(call.raw(4), {batch, filters, memory}), 2, 1, memory - 1);
  const Value history = make::concat(std::array{older, make::unsqueeze(newest, {2})}, 2);
  call.assign(4, make::reshape(history, call.raw(4).shape()));

  const Value terms = make::reshape(to_real(state, history) * in_time,
                                    {batch, floor_div(filters, rank), memory * rank});
  Value y = make::squeeze(make::reduce(terms, Reduction::kSum, {2}), {2});
  if (call.has_input(3)) y = y + call.floats(3, 1, 1);
  // On integers, LiteRT leaves the activation to the output's range.
  return {call.output_info().coding ? y : activated(y, call.choice(1))};
}

constexpr Operator kRnnOperators[] = {
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn, 12, 70, 4},
    {"RNN", rnn_cell, 5, 7, 2},
    {"SVDF", svdf, 5, 6, 3},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn_sequence, 5, 31, 3},
};

}  // namespace

std::span<const Operator> rnn_operators() { return kRnnOperators; }

}  // namespace twite::tflite
