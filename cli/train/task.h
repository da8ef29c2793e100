// What is to be learnt: the loss and the classes, worked out from the targets and the model.
#pragma once

#include "train/feed.h"
#include "train/train.h"

namespace twite::cli {

struct Task {
  Loss loss = Loss::kOutput;
  bool labelled = false;  // A target is the number of a class.
  Labels classes;         // Their names, if they have any.
  size_t outputs = 0;     // How many numbers an example gives, or its classes. 0 if not known.
  bool fresh = false;     // The last layer is yet to be made, with that many outputs.
  std::vector<std::string> notes;
};

// `output` is null where there is no model yet. `listed` is what --labels holds. Targets that name
// classes become the numbers of the task's.
Task choose_task(const TrainArguments& arguments, const Spec* output, size_t batch_axis,
                 const Labels& listed, Datasets& data);

// Takes the data's targets, for `count` examples, and checks them.
Feed make_target_feed(Dataset& data, size_t count, size_t batch_axis, const Task& task,
                      std::optional<int64_t> ignored_label);

}  // namespace twite::cli
