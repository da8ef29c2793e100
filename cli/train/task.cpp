#include "train/task.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "failure.h"
#include "system.h"
#include "text.h"
#include "train/outputs.h"

namespace twite::cli {
namespace {

// What the targets look like.
struct Survey {
  size_t count = 0;
  size_t size = 0;  // Of one example's.
  bool whole = true;
  bool binary = true;
  bool distribution = true;  // Each example's are not negative, and add up to 1.
  std::set<int64_t> values;  // If they are whole.
};

Survey survey_targets(const Dataset& data) {
  const Array& targets = *data.targets;
  if (targets.shape.empty() || targets.bytes.empty()) {
    throw Failure(quote(data.path) + " has no examples: its targets are " +
                  describe(targets.dtype, targets.shape));
  }
  Survey survey{static_cast<size_t>(targets.shape[0])};
  survey.size = element_count(targets.shape) / survey.count;
  for (size_t example = 0; example < survey.count; ++example) {
    double sum = 0;
    for (size_t i = 0; i < survey.size; ++i) {
      const double value = element_at(targets, example * survey.size + i);
      survey.whole = survey.whole && can_hold(DType::kInt32, value);
      survey.binary = survey.binary && (value == 0 || value == 1);
      survey.distribution = survey.distribution && value >= 0;
      if (survey.whole) survey.values.insert(static_cast<int64_t>(value));
      sum += value;
    }
    survey.distribution = survey.distribution && std::abs(sum - 1) < 1e-3;
  }
  return survey;
}

// Few whole numbers, or many that count up from 0 and come again.
bool look_like_classes(const Survey& survey) {
  constexpr size_t kFew = 20;
  const size_t distinct = survey.values.size();
  if (!survey.whole || distinct == survey.count) return survey.binary;
  return distinct <= kFew || (*survey.values.begin() == 0 && 2 * distinct <= survey.count &&
                              *survey.values.rbegin() + 1 == static_cast<int64_t>(distinct));
}

// The sizes of one example's output, without those of 1.
std::vector<int64_t> output_sizes(const Spec* output, size_t batch_axis) {
  if (!output || !output->has_shape) return {-1};
  std::vector<int64_t> sizes = output->shape;
  if (!sizes.empty()) sizes.erase(sizes.begin() + static_cast<ptrdiff_t>(batch_axis));
  std::erase(sizes, 1);
  return sizes;
}

// `size` is that of one example's output, or 0 if that is not known.
Loss guess_loss(const Survey& survey, DType dtype, size_t size, bool fresh) {
  if (fresh && survey.size == 1) {
    return look_like_classes(survey) ? Loss::kCrossEntropy : Loss::kMse;
  }
  if (fresh || survey.size == size) {
    if (survey.size > 1 && survey.distribution) return Loss::kCrossEntropy;
    return survey.binary ? Loss::kBinaryCrossEntropy : Loss::kMse;
  }
  return size > 0 || !is_float(dtype) ? Loss::kCrossEntropy : Loss::kMse;
}

std::vector<std::string> target_texts(const Dataset& data) {
  std::vector<std::string> texts;
  for (size_t i = 0, size = element_count(data.targets->shape); i < size; ++i) {
    const double value = element_at(*data.targets, i);
    texts.push_back(data.classes.empty() ? format("%.17g", value)
                                         : data.classes[static_cast<size_t>(value)]);
  }
  return texts;
}

std::map<std::string, int64_t> number_classes(const Labels& classes, bool by_name) {
  std::map<std::string, int64_t> places;
  for (size_t i = 0; i < classes.size(); ++i) {
    places.try_emplace(by_name ? clean_name(classes[i]) : std::to_string(i), i);
  }
  return places;
}

bool covers(const std::map<std::string, int64_t>& places, const Dataset& data) {
  return std::ranges::all_of(target_texts(data), [&](auto& text) { return places.contains(text); });
}

// Targets may give the classes' names or else, with `by_number`, their places in the list.
void relabel(Datasets& both, const Labels& classes, bool by_number) {
  auto places = number_classes(classes, true);
  if (by_number && !covers(places, both.training)) {
    const auto numbers = number_classes(classes, false);
    if (numbers.contains(target_texts(both.training)[0])) places = numbers;
  }
  for (Dataset* data : {&both.training, both.validation ? &*both.validation : nullptr}) {
    if (!data) continue;
    std::vector<int64_t> labels;
    for (const std::string& text : target_texts(*data)) {
      const auto place = places.find(text);
      if (place == places.end()) {
        std::vector<std::string> names;
        for (const std::string& name : classes) names.push_back(quote(name));
        throw Failure(data->locate(labels.size()) + ": " + quote(text) +
                      " is not one of the classes, which are " + abridge(names) +
                      "\n  mend it, or list all classes with --labels FILE");
      }
      labels.push_back(place->second);
    }
    data->targets = make_array(labels, data->targets->shape);
    data->classes = classes;
  }
}

bool fits_output(size_t classes, size_t outputs) {
  return classes == outputs || (classes == 2 && outputs == 1);
}

// What an earlier run wrote beside the model.
Labels find_known_classes(const std::string& model, size_t outputs) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(to_path(labels_path(model)), error)) return {};
  Labels known = read_labels(labels_path(model));
  return fits_output(known.size(), outputs) ? known : Labels();
}

// For targets with one class to an example.
void name_classes(const TrainArguments& arguments, const Labels& listed, const Survey& survey,
                  Datasets& data, Task& task) {
  const bool has_head = !task.fresh && task.outputs > 0;
  const Labels known = has_head && listed.empty()
                           ? find_known_classes(arguments.model.first, task.outputs)
                           : Labels();
  bool others = false;
  if (!listed.empty()) {
    task.classes = has_head ? fit_labels(listed, task.outputs).value_or(listed) : listed;
  } else if (!known.empty() && covers(number_classes(known, true), data.training)) {
    task.classes = known;
    task.notes.push_back("the classes are in the order of " +
                         quote(labels_path(arguments.model.first)));
  } else if (!data.training.classes.empty()) {
    task.classes = data.training.classes;
    others = !known.empty();
  } else if (task.fresh && survey.whole &&
             (*survey.values.begin() != 0 ||
              *survey.values.rbegin() >= 2 * static_cast<int64_t>(survey.values.size()))) {
    for (const int64_t value : survey.values) task.classes.push_back(std::to_string(value));
  }
  if (task.classes.empty()) return;
  relabel(data, task.classes, !listed.empty());
  if (has_head && (others || !fits_output(task.classes.size(), task.outputs))) {
    task.fresh = true;
    task.notes.push_back(
        (others
             ? "the data has classes that " + quote(labels_path(arguments.model.first)) + " lacks"
             : format("the model gives %s, and there are %zu classes",
                      count_of(task.outputs, "score").c_str(), task.classes.size())) +
        ", so it gets a new head; to keep its own, list its classes with --labels");
  }
}

void describe_classes(const Dataset& data, Task& task) {
  std::vector<size_t> counts(task.classes.size());
  for (size_t i = 0, size = element_count(data.targets->shape); i < size; ++i) {
    ++counts[static_cast<size_t>(element_at(*data.targets, i))];
  }
  std::vector<std::string> entries;
  for (size_t i = 0; i < counts.size(); ++i) {
    entries.push_back(quote(shorten(task.classes[i])) + format(" (%zu)", counts[i]));
  }
  task.notes.push_back(format("%zu classes, from 0: ", counts.size()) + abridge(entries));
}

}  // namespace

Task choose_task(const TrainArguments& arguments, const Spec* output, size_t batch_axis,
                 const Labels& listed, Datasets& data) {
  Task task{.fresh = !output || arguments.new_head};
  if (!data.training.targets) return task;
  const Survey survey = survey_targets(data.training);
  const std::vector<int64_t> sizes = output_sizes(output, batch_axis);
  const size_t size = std::ranges::count(sizes, -1) > 0 ? 0 : element_count(sizes);
  if (sizes.size() <= 1) task.outputs = size;

  const bool named = !data.training.classes.empty() || (!listed.empty() && survey.size == 1);
  const bool photos = data.training.kind == DataKind::kPhotos;
  const Loss for_classes =
      !task.fresh && size == 1 ? Loss::kBinaryCrossEntropy : Loss::kCrossEntropy;
  task.loss = arguments.loss.value_or(
      named || photos ? for_classes
                      : guess_loss(survey, data.training.targets->dtype, size, task.fresh));
  const bool binary = task.loss == Loss::kBinaryCrossEntropy;
  if (named && task.loss != Loss::kCrossEntropy && !binary) {
    throw Failure("the targets in " + quote(data.training.path) +
                  " name classes, which only a cross-entropy can learn: leave out --loss");
  }
  const bool shares = survey.size > 1 && (task.fresh ? survey.distribution : survey.size == size);
  task.labelled = task.loss == Loss::kCrossEntropy && !shares;
  if (survey.size == 1 && (task.labelled || named)) {
    name_classes(arguments, listed, survey, data, task);
  }
  if (data.validation && !data.validation->classes.empty() && task.classes.empty()) {
    throw Failure("the targets in " + quote(data.validation->path) + " are text, and those in " +
                  quote(data.training.path) + " are numbers: write them alike");
  }
  if (binary && task.classes.size() > 2) {
    if (arguments.loss) throw Failure("binary_cross_entropy is for two classes: leave out --loss");
    task.loss = Loss::kCrossEntropy;
    task.labelled = true;
  }

  if (task.fresh) task.outputs = survey.size;
  if (task.fresh && task.labelled) {
    const int64_t highest = survey.values.empty() ? 0 : *survey.values.rbegin();
    task.outputs = task.classes.empty() ? static_cast<size_t>(std::max<int64_t>(highest, 0)) + 1
                                        : task.classes.size();
    if (task.outputs < 2 && (survey.whole || named)) {
      throw Failure("all examples in " + quote(data.training.path) +
                    " are of one class, so there is nothing to tell apart: add some of another" +
                    (data.training.rows.empty() ? "" : ", or name another column with --target"));
    }
  }
  if (!task.classes.empty()) describe_classes(data.training, task);
  if (task.classes.empty() && !listed.empty()) task.classes = listed;
  return task;
}

Feed make_target_feed(Dataset& data, size_t count, size_t batch_axis, const Task& task,
                      std::optional<int64_t> ignored_label) {
  Feed feed{"targets", std::move(*data.targets), DType::kFloat32};
  std::vector<int64_t>& shape = feed.array.shape;
  if (batch_axis < shape.size() && shape[batch_axis] == static_cast<int64_t>(count)) {
    feed.axis = batch_axis;
  }
  check_feed(feed, data, "a target");
  if (feed.count() != count) {
    throw Failure(quote(data.path) + " has " + count_of(count, "example") + ", and " +
                  count_of(feed.count(), "target") + ": there must be one for each");
  }
  if (!task.labelled) return feed;
  feed.dtype = DType::kInt64;
  if (feed.example_size() > 1) {
    if (task.outputs > 0 && !task.fresh) {
      throw Failure(quote(data.path) + format(" has %zu targets for each example, and the model "
                                              "gives %zu: pass --new-head, or other targets",
                                              feed.example_size(), task.outputs));
    }
    check_feed(feed, data, "a label");
    return feed;
  }
  shape = {static_cast<int64_t>(count)};
  feed.axis = 0;
  for (size_t i = 0; i < count; ++i) {
    const double label = element_at(feed.array, i);
    const bool whole = can_hold(DType::kInt32, label);
    if (whole && ignored_label == static_cast<int64_t>(label)) continue;
    if (whole && label >= 0 && (task.outputs == 0 || label < static_cast<double>(task.outputs))) {
      continue;
    }
    throw Failure(data.locate(i) + format(": the target %g is not the number of a class", label) +
                  (task.outputs > 0 ? format(", from 0 to %zu", task.outputs - 1) : "") +
                  (task.fresh ? ": mend it, or pass --loss mse to learn quantities"
                              : ": mend it, or pass --new-head to give the model other outputs"));
  }
  return feed;
}

}  // namespace twite::cli
