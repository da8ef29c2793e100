// An array of examples on its way into a model. It stays in the type that it was read in, so that
// pixels take a byte each, and is converted as examples are drawn from it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"

namespace twite::cli {

using Indices = std::vector<size_t>;

struct Feed {
  std::string name;
  Array array;                    // In the shape that the model takes.
  DType dtype = DType::kUnknown;  // The type that it takes.
  size_t axis = 0;                // The one that counts the examples.
  std::optional<Normalization> scale;
  size_t channel_stride = 1;  // The elements from one of the scale's channels to the next.

  size_t count() const { return static_cast<size_t>(array.shape[axis]); }
  size_t example_size() const { return element_count(array.shape) / count(); }
  Array gather(Span<const size_t> examples) const;
};

// The size's name that all inputs have, if it is not their first: "batch" in [steps, batch].
std::string find_batch_name(const std::vector<Spec>& inputs);
size_t find_batch_axis(const Spec& spec, const std::string& batch_name);

// Takes the data's array for `input`, reshaped where that can mean only one thing. What is done is
// added to the data's notes.
Feed make_input_feed(Dataset& data, size_t index, const Spec& input, size_t axis,
                     const PhotoOptions& options);

// The same for each of the inputs that the data was read for. They must have as many examples.
std::vector<Feed> make_input_feeds(Dataset& data, const std::vector<Spec>& inputs,
                                   const PhotoOptions& options);

// Fails unless it has examples, and every element is finite and fits the feed's type.
void check_feed(const Feed& feed, const Dataset& data, const std::string& subject);

// Brings each feature of those examples to a mean of 0 and a deviation of 1.
Normalization standardize(const Feed& feed, const Indices& examples);

}  // namespace twite::cli
