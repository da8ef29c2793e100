#include "quantize/samples.h"

#include <algorithm>
#include <random>

#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

std::vector<int64_t> made_up_shape(const Spec& input, size_t batch_axis) {
  std::vector<int64_t> shape = input.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    const int64_t usual = axis == batch_axis ? 1 : (shape.size() == 4 ? 224 : 32);
    shape[axis] = std::clamp(usual, input.min_sizes[axis], input.max_sizes[axis]);
  }
  return shape;
}

// Noise, where that is likely to be valid: not for masks, nor for most integers.
Array made_up_array(const Spec& input, size_t batch_axis, std::mt19937& random) {
  Array array{input.dtype, made_up_shape(input, batch_axis), {}};
  const std::string name = lower_case(input.name);
  const auto is_named = [&](const char* part) { return name.find(part) != std::string::npos; };
  const auto element = [&](size_t index) -> double {
    const auto level = static_cast<double>(random() % 256);
    if (is_named("mask")) return 1;
    if (is_float(input.dtype)) return level / 255;
    if (input.dtype == DType::kUint8) return level;
    if (input.dtype == DType::kInt8) return level - 128;
    return is_named("input_ids") || is_named("position") ? static_cast<double>(index % 32) : 0;
  };
  const size_t count = bits_of(input.dtype) < 8 ? 0 : element_count(array.shape);
  for (size_t i = 0; i < count; ++i) array.bytes += encode_element(input.dtype, element(i));
  return array;
}

}  // namespace

Samples::Samples(const QuantizeArguments& arguments, const std::vector<Spec>& inputs)
    : inputs_(inputs) {
  if (arguments.data.empty()) return;
  if (inputs.empty()) throw Failure("the model has no inputs: leave out --data");
  DataOptions options = arguments.data_options;
  options.most_photos = arguments.most_examples;
  for (const std::string& path : arguments.data) {
    const Source& source = sources_.emplace_back(read_any_source(path, options));
    if (sources_.size() == 1) notes_ = source.data.notes;
  }
  choose_calls(arguments.most_examples);
}

Samples::Source Samples::read_source(const std::string& path, const DataOptions& options) const {
  Source source{read_data(path, inputs_, "", options).training, {}};
  check_photo_options(source.data, options.photo);
  with_notes(source.data,
             [&] { source.feeds.inputs = make_input_feeds(source.data, inputs_, options.photo); });
  return source;
}

// A table that was made for training ends in its targets.
Samples::Source Samples::read_any_source(const std::string& path, DataOptions options) const {
  std::exception_ptr refusal;
  for (const bool has_targets : {false, true}) {
    options.has_targets = has_targets;
    try {
      Source source = read_source(path, options);
      if (!has_targets || source.data.kind == DataKind::kTable) return source;
    } catch (const Failure&) {
      if (!refusal) refusal = std::current_exception();
    }
  }
  std::rethrow_exception(refusal);
}

// Evenly spaced, since files are often sorted by class. A call has one example, unless the model's
// batch is fixed at more.
void Samples::choose_calls(size_t most) {
  const Spec& first = inputs_[0];
  const size_t axis = sources_[0].feeds.inputs[0].axis;
  int64_t least = 1;
  if (first.has_shape) least = std::max({least, first.shape[axis], first.min_sizes[axis]});
  const auto batch = static_cast<size_t>(least);

  uint64_t total = 0;
  for (const Source& source : sources_) total += source.feeds.inputs[0].count();
  const uint64_t wanted = std::min<uint64_t>(most, total);
  examples_ = static_cast<size_t>(wanted);
  uint64_t seen = 0;
  for (size_t source = 0; source < sources_.size(); ++source) {
    for (size_t i = 0; i < sources_[source].feeds.inputs[0].count(); ++i, ++seen) {
      if ((seen + 1) * wanted / total == seen * wanted / total) continue;
      if (calls_.empty() || calls_.back().source != source ||
          calls_.back().examples.size() == batch) {
        calls_.push_back({source, {}});
      }
      calls_.back().examples.push_back(i);
    }
  }
  for (Call& call : calls_) call.examples.resize(batch, size_t{call.examples.back()});
}

Tensors Samples::inputs_of(size_t call) const {
  Tensors tensors;
  std::mt19937 random(0);  // NOLINT(cert-msc*): each report is to be the same.
  const std::string batch_name = find_batch_name(inputs_);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Array array;
    if (are_made_up()) {
      array = made_up_array(inputs_[i], find_batch_axis(inputs_[i], batch_name), random);
    } else {
      const auto& [source, examples] = calls_[call];
      array = sources_[source].feeds.inputs[i].gather({examples.data(), examples.size()});
    }
    tensors.set(inputs_[i].name, array.dtype, array.shape, array.bytes.data(), array.bytes.size());
  }
  return tensors;
}

std::string Samples::locate(size_t call) const {
  if (are_made_up()) return "made-up inputs";
  return sources_[calls_[call].source].data.locate(calls_[call].examples[0]);
}

}  // namespace twite::cli
