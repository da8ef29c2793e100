// Random draws. Each is a pure function of a key, and the keys come from the model's random stream
// (OwnState::kRandom), so a graph stays pure and a run can be repeated.
#pragma once

#include <memory>
#include <optional>

#include "graph/make.h"

namespace twite::lowering {

// The name and the type of the stream, as a state and as the graph's input and output.
inline constexpr const char* kRandomStreamName = "random_stream";
Type random_stream_type();

// Hands out keys that differ from one another, and from call to call.
class RandomStream {
 public:
  explicit RandomStream(Value state) : state_(state), base_(state) {}

  // A new key, as a value of `user`, which is the state's builder or a region of it. A `seed` takes
  // the place of the stream's own, so that the draws depend only on it and on the count of calls.
  Value key(Builder& user, std::optional<int64_t> seed = {});

  // The stream for a loop's body, whose keys also differ from trip to trip. `trip` is int64 [].
  RandomStream in_trip(Value trip);

  // The state for the next call, which is the graph's output.
  Value next_state() const;

 private:
  Value state_;
  Value base_;
  // Shared with the streams of loops, so that no two nodes anywhere have one number.
  std::shared_ptr<uint64_t> keys_ = std::make_shared<uint64_t>(0);
};

// Uniform in [low, high), and normal. `dtype` is a float, and the draws have 24 random bits.
Value uniform(Value key, const Shape& shape, DType dtype, double low = 0, double high = 1);
Value normal(Value key, const Shape& shape, DType dtype, double mean = 0, double deviation = 1);

// bool, of the shape of `probability`: true that often.
Value bernoulli(Value key, Value probability);

// int64 [..., samples] from `logits` [..., classes], with replacement: each class as often as the
// softmax says. One whose logit is -infinity is never drawn, unless all are.
Value categorical(Value key, Value logits, const Size& samples);

}  // namespace twite::lowering
