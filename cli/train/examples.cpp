#include "train/examples.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "failure.h"
#include "text.h"

namespace twite::cli {

Examples Examples::all_of(Feeds feeds) {
  Indices chosen(feeds.inputs[0].count());
  std::iota(chosen.begin(), chosen.end(), 0);
  return {std::make_shared<Feeds>(std::move(feeds)), std::move(chosen)};
}

size_t Examples::part_size(size_t batch_size) const {
  // Not taken from the machine, since the parts decide the order of the examples.
  constexpr size_t kBudget = size_t{256} << 20;
  const auto bytes = [](const Feed& feed) {
    return feed.example_size() * (bits_of(feed.dtype) / 8);
  };
  size_t each = feeds->targets ? bytes(*feeds->targets) : 0;
  for (const Feed& feed : feeds->inputs) each += bytes(feed);
  const size_t fitting = kBudget / std::max<size_t>(each, 1);
  return fitting >= chosen.size() ? chosen.size()
                                  : std::max<size_t>(fitting / batch_size, 1) * batch_size;
}

Part::Part(const Feeds& feeds, Span<const size_t> examples) {
  arrays_.reserve(feeds.inputs.size() + 1);  // So that none moves once it is lent.
  const auto add = [&](const Feed& feed, Tensors& tensors) {
    Array& array = arrays_.emplace_back(feed.gather(examples));
    tensors.lend(feed.name, array.dtype, array.shape, array.bytes.data(), array.bytes.size());
  };
  for (const Feed& feed : feeds.inputs) add(feed, inputs);
  if (feeds.targets) add(*feeds.targets, targets);
}

void shuffle(Indices& indices, uint64_t seed, uint64_t round) {
  std::seed_seq seeds{seed, seed >> 32, round, round >> 32};
  std::mt19937_64 random(seeds);
  for (size_t left = indices.size(); left > 1; --left) {
    std::swap(indices[left - 1], indices[static_cast<size_t>(random() % left)]);
  }
}

Examples set_aside(Examples& examples, double share, bool by_class, uint64_t seed) {
  Indices order = std::move(examples.chosen);
  const uint64_t count = order.size();
  const auto wanted = static_cast<uint64_t>(std::llround(share * static_cast<double>(count)));
  if (wanted == 0 || wanted == count) {
    throw Failure(format("--validation %g leaves none of the %s for %s: change the share", share,
                         count_of(order.size(), "example").c_str(),
                         wanted == 0 ? "validation" : "training"));
  }
  shuffle(order, seed, 0);
  if (by_class) {
    const Array& labels = examples.feeds->targets->array;
    std::map<double, Indices> classes;
    for (const size_t example : order) classes[element_at(labels, example)].push_back(example);
    order.clear();
    for (const auto& [label, some] : classes) order.insert(order.end(), some.begin(), some.end());
  }
  // Evenly spaced in that order.
  Examples aside{examples.feeds, {}};
  examples.chosen = {};
  for (uint64_t i = 0; i < count; ++i) {
    const bool taken = (i + 1) * wanted / count > i * wanted / count;
    (taken ? aside : examples).chosen.push_back(order[static_cast<size_t>(i)]);
  }
  std::ranges::sort(examples.chosen);
  std::ranges::sort(aside.chosen);
  return aside;
}

}  // namespace twite::cli
