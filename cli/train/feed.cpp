#include "train/feed.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

using Shape = std::vector<int64_t>;

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool admits(const Shape& wanted, const Shape& given) {
  return std::ranges::equal(wanted, given, [](int64_t a, int64_t b) { return a < 0 || a == b; });
}

// The shape in which one example's elements, in their order, fill `wanted`.
std::optional<Shape> reshape_example(const Shape& given, Shape wanted) {
  if (admits(wanted, given)) return given;
  const Shape sizes = without_ones(given);
  if (admits(without_ones(wanted), sizes)) {
    auto next = sizes.begin();
    for (int64_t& size : wanted) size = size == 1 ? 1 : *next++;
    return wanted;
  }
  const bool flat = sizes.size() <= 1 || without_ones(wanted).size() <= 1;
  const bool fixed = std::ranges::count(wanted, -1) == 0;
  if (flat && fixed && element_count(wanted) == element_count(given)) return wanted;
  return std::nullopt;
}

// Makes [examples, height, width, 3] into [examples, 3, height, width], or back, if that fits.
bool move_channels(Array& array, const Shape& wanted) {
  if (array.shape.size() != 4 || (array.shape[1] == 3) == (array.shape[3] == 3)) return false;
  const bool to_front = array.shape[3] == 3;
  Shape moved(array.shape.begin() + 1, array.shape.end());
  std::rotate(moved.begin(), moved.begin() + (to_front ? 2 : 1), moved.end());
  if (!admits(wanted, moved)) return false;

  const size_t item = bits_of(array.dtype) / 8;
  const size_t size = element_count(moved);
  const size_t columns = to_front ? 3 : size / 3;
  for (size_t start = 0; start < array.bytes.size(); start += size * item) {
    const std::string example = array.bytes.substr(start, size * item);
    for (size_t i = 0; i < size; ++i) {
      const size_t to = i % columns * (size / columns) + i / columns;
      example.copy(&array.bytes[start + to * item], item, i * item);
    }
  }
  std::ranges::copy(moved, array.shape.begin() + 1);
  return true;
}

void fit_shape(Array& array, const Spec& input, Dataset& data) {
  const Shape given(array.shape.begin() + 1, array.shape.end());
  const Shape wanted(input.shape.begin() + 1, input.shape.end());
  if (const std::optional<Shape> shape = reshape_example(given, wanted)) {
    if (without_ones(*shape) != without_ones(given)) {
      data.notes.push_back("each example reshaped from " + describe(given) + " to " +
                           describe(*shape));
    }
    array.shape.resize(1);
    array.shape.insert(array.shape.end(), shape->begin(), shape->end());
    return;
  }
  if (move_channels(array, wanted)) {
    data.notes.push_back("channels moved to where input " + quote(input.name) + " has them");
    return;
  }
  std::string message = "input " + quote(input.name) + " takes " + describe(input) +
                        ", and each example in " + quote(data.path) + " is " + describe(given);
  if (data.kind == DataKind::kTable) message += "\n  choose the columns with --columns or --ignore";
  throw Failure(message);
}

void choose_scale(Feed& feed, const Spec& input, bool is_image, const PhotoOptions& options,
                  Dataset& data) {
  const bool photos = data.kind == DataKind::kPhotos;
  const bool asked = !options.range.empty() || !options.mean.empty() || !options.deviation.empty();
  if (!is_float(feed.dtype) || !(photos || is_image || asked)) return;
  const Shape& shape = feed.array.shape;
  const bool first = photos ? data.channels_first : shape.size() == 4 && shape[1] == 3;
  const bool colour = shape.size() == 4 && shape[first ? 1 : 3] == 3;
  feed.scale = find_normalization(input, colour ? 3 : 1, options);
  feed.channel_stride = first && colour ? feed.example_size() / 3 : 1;
  if (!photos) {
    data.notes.push_back("input " + quote(input.name) +
                         " taken for pixels from 0 to 255, and given " + feed.scale->steps());
  }
}

}  // namespace

Array Feed::gather(Span<const size_t> examples) const {
  Array batch{dtype, array.shape, {}};
  batch.shape[axis] = static_cast<int64_t>(examples.size());
  const size_t item = bits_of(dtype) / 8;
  if (element_count(batch.shape) > batch.bytes.max_size() / item) throw std::bad_alloc();
  batch.bytes.resize(element_count(batch.shape) * item);

  const size_t outer = element_count(Span(array.shape.data(), axis));
  const size_t inner = example_size() / outer;
  const size_t channels = scale ? scale->channels() : 1;
  std::string levels;
  for (size_t c = 0; scale && array.dtype == DType::kUint8 && channels <= 3 && c < channels; ++c) {
    levels += scale->levels(dtype, c);
  }
  char* to = batch.bytes.data();
  for (size_t block = 0; block < outer; ++block) {
    for (const size_t example : examples) {
      const size_t from = (block * count() + example) * inner;
      if (!scale && dtype == array.dtype) {
        to += array.bytes.copy(to, inner * item, from * item);
        continue;
      }
      for (size_t i = 0; i < inner; ++i, to += item) {
        const size_t channel = channels == 1 ? 0 : i / channel_stride % channels;
        if (levels.empty()) {
          const double value = element_at(array, from + i);
          store_element(dtype, scale ? scale->apply(value, channel) : value, to);
        } else {
          const size_t level = static_cast<uint8_t>(array.bytes[from + i]);
          std::memcpy(to, &levels[(channel * 256 + level) * item], item);
        }
      }
    }
  }
  return batch;
}

std::string find_batch_name(const std::vector<Spec>& inputs) {
  if (inputs.size() < 2) return "";
  const std::vector<std::string>& names = inputs[0].size_names;
  for (const std::string& name : names) {
    const auto has = [&](const Spec& spec) {
      return std::ranges::count(spec.size_names, name) > 0;
    };
    if (!name.empty() && std::ranges::all_of(inputs, has)) return name;
  }
  return "";
}

size_t find_batch_axis(const Spec& spec, const std::string& batch_name) {
  const auto found = std::ranges::find(spec.size_names, batch_name);
  if (batch_name.empty() || found == spec.size_names.end()) return 0;
  return static_cast<size_t>(found - spec.size_names.begin());
}

Feed make_input_feed(Dataset& data, size_t index, const Spec& input, size_t axis,
                     const PhotoOptions& options) {
  Feed feed{input.name, std::move(data.inputs[index]), input.dtype, axis};
  const std::string subject = "input " + quote(input.name);
  if ((input.has_shape && input.shape.empty()) || bits_of(input.dtype) < 8) {
    throw Failure(subject + " takes " + describe(input) +
                  ", which cannot hold a batch of examples");
  }
  const bool is_image = feed.array.dtype == DType::kUint8 && feed.array.shape.size() >= 3;
  // Pixels and floats become real numbers, which the trainer quantizes.
  if (input.quantization && (is_image || is_float(feed.array.dtype))) feed.dtype = DType::kFloat32;
  check_feed(feed, data, subject);
  if (input.has_shape && axis == 0) fit_shape(feed.array, input, data);
  if (axis == 0) choose_scale(feed, input, is_image, options, data);
  return feed;
}

std::vector<Feed> make_input_feeds(Dataset& data, const std::vector<Spec>& inputs,
                                   const PhotoOptions& options) {
  const std::string batch_name = find_batch_name(inputs);
  std::vector<Feed> feeds;
  for (const Spec& input : inputs) {
    const size_t axis = find_batch_axis(input, batch_name);
    feeds.push_back(make_input_feed(data, feeds.size(), input, axis, options));
    const Feed& first = feeds[0];
    if (feeds.back().count() == first.count()) continue;
    throw Failure(format("%s has %zu examples for input %s, and %zu for input %s",
                         quote(data.path).c_str(), first.count(), quote(first.name).c_str(),
                         feeds.back().count(), quote(input.name).c_str()));
  }
  return feeds;
}

void check_feed(const Feed& feed, const Dataset& data, const std::string& subject) {
  const Array& array = feed.array;
  if (array.shape.size() <= feed.axis || array.bytes.empty()) {
    throw Failure(quote(data.path) + " has no examples for " + subject + ": its array is " +
                  describe(array.dtype, array.shape));
  }
  if (!is_float(array.dtype) && (array.dtype == feed.dtype || is_float(feed.dtype))) return;
  const size_t inner = feed.example_size() / element_count(Span(array.shape.data(), feed.axis));
  for (size_t i = 0, size = element_count(array.shape); i < size; ++i) {
    const double value = element_at(array, i);
    if (can_hold(feed.dtype, value)) continue;
    throw Failure(data.locate(i / inner % feed.count()) +
                  format(": %g is no value for %s, of type %s: mend it, or remove the example",
                         value, subject.c_str(), name_of(feed.dtype)));
  }
}

Normalization standardize(const Feed& feed, const Indices& examples) {
  const size_t size = feed.example_size();
  Normalization scale{{0, 255}, std::vector<double>(size), std::vector<double>(size)};
  const auto for_each = [&](auto add) {
    for (const size_t example : examples) {
      for (size_t i = 0; i < size; ++i) add(i, element_at(feed.array, example * size + i));
    }
  };
  const auto count = static_cast<double>(examples.size());
  for_each([&](size_t i, double value) { scale.mean[i] += value; });
  for (double& mean : scale.mean) mean /= count;
  for_each([&](size_t i, double value) {
    scale.deviation[i] += (value - scale.mean[i]) * (value - scale.mean[i]);
  });
  for (size_t i = 0; i < size; ++i) {
    // A feature that float32 cannot tell from a constant is not magnified.
    const double deviation = std::sqrt(scale.deviation[i] / count);
    const double size_of_mean = std::abs(scale.mean[i]);
    scale.deviation[i] = deviation > 1e-6 * size_of_mean ? deviation : std::max(size_of_mean, 1.0);
  }
  return scale;
}

}  // namespace twite::cli
