// The examples that are trained on, and those that are set aside.
#pragma once

#include <memory>
#include <optional>

#include "train/feed.h"

namespace twite::cli {

struct Feeds {
  std::vector<Feed> inputs;
  std::optional<Feed> targets;
};

// Some of the feeds' examples.
struct Examples {
  std::shared_ptr<Feeds> feeds;
  Indices chosen;

  static Examples all_of(Feeds feeds);
  // How many are converted at a time: whole batches, within a fixed amount of memory.
  size_t part_size(size_t batch_size) const;
};

// Examples as the library takes them.
class Part {
 public:
  Part(const Feeds& feeds, Span<const size_t> examples);

  Tensors inputs, targets;

 private:
  std::vector<Array> arrays_;  // Lent to those.
};

// The same on every platform, which std::shuffle is not.
void shuffle(Indices& indices, uint64_t seed, uint64_t round);

// Moves a share of the examples into the result; with `by_class`, that share of each class.
Examples set_aside(Examples& examples, double share, bool by_class, uint64_t seed);

}  // namespace twite::cli
