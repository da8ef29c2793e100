// twite train: a model and examples in, and an ONNX file out.

#include "train/train.h"

#include <algorithm>

#include "failure.h"
#include "interrupts.h"
#include "system.h"
#include "text.h"
#include "train/epochs.h"
#include "train/models.h"
#include "train/outputs.h"
#include "train/task.h"

namespace twite::cli {
namespace {

// What the data must supply, and the output that it is compared with.
struct Ends {
  std::vector<Spec> inputs;
  std::optional<Spec> output;
  std::string batch_name;

  size_t output_axis() const { return output ? find_batch_axis(*output, batch_name) : 0; }
};

Ends find_ends(const Model& model, const std::optional<std::string>& output) {
  Ends ends{model.inputs()};
  std::erase_if(ends.inputs, [](const Spec& spec) { return spec.optional || spec.fixed; });
  if (ends.inputs.empty()) throw Failure("the model has no inputs, so it cannot take examples");
  ends.batch_name = find_batch_name(ends.inputs);
  std::vector<std::string> names;
  for (const Spec& spec : model.outputs()) {
    if (spec.name == output || (!ends.output && (!output || spec.alias == output)))
      ends.output = spec;
    names.push_back(quote(spec.name));
  }
  if (!ends.output) {
    throw Failure("the model has no output " + quote(output.value_or("")) + ": it gives " +
                  abridge(names));
  }
  return ends;
}

// A network is made to fit the data. Only photos need to be told a shape before that.
Ends open_ends() {
  return {{{.name = "input",
            .dtype = DType::kFloat32,
            .has_shape = true,
            .shape = {-1, 3, -1, -1},
            .size_names = {"batch", "", "height", "width"}}}};
}

Datasets read_all_data(const TrainArguments& arguments, const Ends& ends) {
  DataOptions options = arguments.data_options;
  options.has_targets = arguments.loss != Loss::kOutput;
  options.named_classes = arguments.labels.has_value();
  const std::string output = ends.output ? ends.output->name : "output";
  Datasets data = read_data(arguments.data, ends.inputs, output, options);
  const Dataset& training = data.training;
  check_photo_options(training, options.photo);
  if (data.validation && arguments.validation.index() != 0) {
    data.validation.reset();
    data.training.notes.emplace_back("its own validation arrays give way to --validation");
  }
  const auto* path = std::get_if<std::string>(&arguments.validation);
  if (!path) return data;

  if (training.kind == DataKind::kArray) options.targets.clear();  // That was a file of labels.
  options.named_classes = options.named_classes || !training.classes.empty();
  Datasets other = read_data(*path, ends.inputs, output, options);
  if (other.validation) other.validation->files = other.training.files;
  data.validation = std::move(other.validation ? *other.validation : other.training);
  const auto columns = [](const Dataset& each) {
    return lower_case(join(each.input_columns, ",") + ';' + join(each.target_columns, ","));
  };
  if (!training.input_columns.empty() && !data.validation->input_columns.empty() &&
      columns(training) != columns(*data.validation)) {
    throw Failure(quote(*path) + " has other columns than " + quote(training.path) +
                  ", or another order: name them with --columns and --target");
  }
  return data;
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) print_line("  " + note);
}

Examples make_examples(const TrainArguments& arguments, const Ends& ends, const Task& task,
                       Dataset& data) {
  Feeds feeds;
  with_notes(data, [&] {
    feeds.inputs = make_input_feeds(data, ends.inputs, arguments.data_options.photo);
    if (data.targets) {
      feeds.targets = make_target_feed(data, feeds.inputs[0].count(), ends.output_axis(), task,
                                       arguments.trainer.ignored_label);
    }
  });
  print_line(quote(data.path) + ": " + count_of(feeds.inputs[0].count(), "example"));
  print_notes(data.notes);
  return Examples::all_of(std::move(feeds));
}

Course plan_course(const TrainArguments& arguments, const Ends& ends, const Task& task,
                   Datasets& data) {
  Course course{make_examples(arguments, ends, task, data.training)};
  print_notes(task.notes);
  course.seed = arguments.seed();
  const auto* share = std::get_if<double>(&arguments.validation);
  if (data.validation) {
    course.validation = make_examples(arguments, ends, task, *data.validation);
  } else if (share && *share > 0) {
    const bool by_class = task.labelled && course.training.feeds->targets->example_size() == 1;
    course.validation = set_aside(course.training, *share, by_class, course.seed);
  }

  constexpr int64_t kBatchSize = 32;
  const Spec& first = ends.inputs[0];
  const int64_t piece = first.shape.empty() ? 1 : std::max<int64_t>(first.shape[0], 1);
  course.batch_size =
      static_cast<size_t>(arguments.batch_size.value_or((kBatchSize + piece - 1) / piece * piece));
  // Ten passes over a few examples are too few updates to learn from.
  constexpr int64_t kEnoughSteps = 500;
  course.epochs = arguments.epochs.value_or(
      std::clamp<int64_t>(kEnoughSteps / static_cast<int64_t>(course.batches()), 10, 100));
  return course;
}

Trainer make_trainer(const TrainArguments& arguments, const Model& model, const Task& task,
                     const Course& course) {
  TrainerOptions options = arguments.trainer;
  options.loss = task.loss;
  options.seed = arguments.seed();
  const int64_t updates =
      course.epochs * static_cast<int64_t>(course.batches()) / options.accumulation;
  const int64_t falling = std::max<int64_t>(updates - options.warmup, 1);
  if (arguments.decay == Decay::kCosine) options.schedule = CosineSchedule{falling};
  if (arguments.decay == Decay::kLinear) options.schedule = LinearSchedule{falling};
  if (!task.fresh || arguments.hidden || !options.trainable.empty()) return Trainer(model, options);
  print_line("  only the new head is trained; --trainable '*' trains all");
  return train_only_head(model, options);
}

void print_plan(const Trainer& trainer, const Task& task, const Course& course) {
  constexpr const char* kLosses[] = {"cross_entropy", "binary_cross_entropy", "mse", "huber",
                                     "output"};
  size_t parameters = 0;
  for (const Spec& weight : trainer.trainable()) parameters += element_count(weight.shape);
  print_line(
      "training " + count_of(parameters, "parameter") + " by " +
      kLosses[static_cast<size_t>(task.loss)] + " on " +
      count_of(course.training.chosen.size(), "example") +
      format(", in batches of %zu", course.batch_size) +
      (course.validation ? format("; validating on %zu", course.validation->chosen.size()) : ""));
}

// Whatever ends the run early, what it has learnt is kept: unless that is how to diverge.
[[noreturn]] void end_early(const std::exception& error, const Trainer& trainer, int64_t first_step,
                            const Outputs& outputs) {
  const auto* refusal = dynamic_cast<const Error*>(&error);
  const std::string steps = count_of(static_cast<size_t>(trainer.steps()), "step");
  if (refusal && refusal->code() == Status::kCancelled) {
    throw Failure("stopped after " + steps + "\n  " + outputs.rescue(trainer));
  }
  if (refusal && refusal->code() == Status::kNotFinite) {
    throw Failure(error.what() + ("\n  that was after " + steps) +
                  ": try a lower --learning-rate, --clip-norm 1, or inputs on a smaller scale");
  }
  if (trainer.steps() == first_step) throw Failure(error.what());
  throw Failure(error.what() + ("\n  " + outputs.rescue(trainer)));
}

}  // namespace

void train_command(const TrainArguments& arguments) {
  const Outputs outputs(arguments);
  const Labels listed = arguments.labels ? read_labels(*arguments.labels) : Labels();
  const Backend backend = arguments.options.backend;
  if ((backend == Backend::kVulkan || backend == Backend::kNnapi) && !arguments.options.strict) {
    print("twite: no accelerator trains, so cpu is used; --strict makes that an error\n", stderr);
  }
  std::optional<Model> model;
  if (!arguments.hidden) model = arguments.model.load(arguments.options);
  Ends ends = model ? find_ends(*model, arguments.trainer.output) : open_ends();

  Datasets data = read_all_data(arguments, ends);
  outputs.spare(data.training.files);
  if (data.validation) outputs.spare(data.validation->files);
  const Task task = choose_task(arguments, ends.output ? &*ends.output : nullptr,
                                ends.output_axis(), listed, data);
  if (!model) {
    model = build_dense_network(arguments, data.training.inputs[0].shape, task.outputs);
    ends = find_ends(*model, arguments.trainer.output);
  } else if (task.fresh) {
    model = with_head(*model, static_cast<int64_t>(task.outputs),
                      {arguments.trainer.output, arguments.head_on_top, arguments.seed()});
  }
  Course course = plan_course(arguments, ends, task, data);
  const Scales scales = arguments.hidden ? standardize_course(task.loss, course) : Scales();

  Trainer trainer = make_trainer(arguments, *model, task, course);
  if (arguments.resume) trainer.restore(outputs.checkpoint());
  const CancelToken& token = catch_interrupts();
  outputs.rehearse(trainer);
  print_plan(trainer, task, course);
  const int64_t first_step = trainer.steps();
  if (arguments.resume)
    print_line("going on after " + count_of(static_cast<size_t>(first_step), "step"));
  try {
    run_epochs(trainer, course, outputs.checkpoint(), token);
    std::optional<Trainer> folded;
    if (scales.inputs || scales.targets) folded = fold_scales(*model, trainer, scales);
    outputs.finish(trainer, folded ? *folded : trainer, task.classes);
  } catch (const std::exception& error) {
    end_early(error, trainer, first_step, outputs);
  }
}

}  // namespace twite::cli
