#include "train/train.h"

#include "arguments/parsing.h"

namespace twite::cli {
namespace {

// The optimizer's options may come in any order, so they are put together afterwards.
struct TrainFlags : TrainArguments {
  std::optional<double> rate, momentum, weight_decay;
};

constexpr int kMostCount = 1'000'000'000;

double parse_amount(const std::string& text) {
  constexpr const char* kExpected = "a number, 0 or more, such as 0.01";
  const double amount = parse_numbers(text, {1}, kExpected)[0];
  if (amount < 0) throw UsageError(std::string("expected ") + kExpected);
  return amount;
}

std::vector<int64_t> parse_widths(const std::string& text) {
  std::vector<int64_t> widths;
  if (text == "none") return widths;
  for (const std::string& each : split(text, ','))
    widths.push_back(parse_integer(each, 1, 1 << 20));
  return widths;
}

// 0.2 and 20% are shares, and any other text is a file.
decltype(TrainArguments::validation) parse_validation(const std::string& text) {
  char* stop = nullptr;
  double share = std::strtod(text.c_str(), &stop);
  const std::string_view rest = stop;
  if (stop == text.c_str() || (!rest.empty() && rest != "%")) return text;
  if (rest == "%") share /= 100;
  if (share >= 0 && share < 1) return share;
  throw UsageError("expected a share below 1, such as 0.2, or a file");
}

void add_data_options(CLI::App& command, TrainArguments& arguments) {
  DataOptions& data = arguments.data_options;
  command.option_defaults()->group("Data");
  add_value(command, "--data", "FILE", "A CSV, .npz, .npy or idx file, or folders of photos",
            [&](auto& text) { arguments.data = text; });
  add_value(command, "--validation", "SHARE|FILE", "Examples to measure on, and not to learn from",
            [&](auto& text) { arguments.validation = parse_validation(text); });
  add_list(command, "--target", "NAME",
           "The columns (default: the last), the array or the file with the targets", data.targets);
  add_table_options(command, data);
  add_value(command, "--labels", "FILE", "The classes in the model's order, one to a line",
            [&](auto& text) { arguments.labels = text; });
}

void add_weight_options(CLI::App& command, TrainArguments& arguments) {
  TrainerOptions& trainer = arguments.trainer;
  command.option_defaults()->group("What is trained");
  add_value(command, "--hidden", "N,N,...|none", "Build a dense network, in the place of MODEL",
            [&](auto& text) { arguments.hidden = parse_widths(text); });
  command.add_flag("--new-head", arguments.new_head, "Replace the last layer to fit the targets");
  command.add_flag("--head-on-top", arguments.head_on_top,
                   "Add a last layer, to a model that gives features");
  add_list(command, "--trainable", "PATTERN", "Such as 'head.*' or '!stem.*' (default: all)",
           trainer.trainable);
  add_value(command, "--dropout", "MODE", "auto (default: as exported), train or frozen",
            [&](auto& text) { trainer.dropout = layer_mode_from_name(text); });
  add_value(command, "--batch-norm", "MODE", "Likewise",
            [&](auto& text) { trainer.batch_norm = layer_mode_from_name(text); });
}

void add_learning_options(CLI::App& command, TrainFlags& flags) {
  TrainerOptions& trainer = flags.trainer;
  command.option_defaults()->group("How");
  add_value(command, "--epochs", "N", "Passes over the examples (default: 10, or more for a few)",
            [&](auto& text) { flags.epochs = parse_integer(text, 1, kMostCount); });
  add_value(command, "--batch-size", "N", "Examples in a step (default: 32)",
            [&](auto& text) { flags.batch_size = parse_integer(text, 1, 1'000'000); });
  add_value(command, "--loss", "L",
            "cross_entropy, binary_cross_entropy, mse, huber or output (default: by the targets)",
            [&](auto& text) { flags.loss = loss_from_name(text); });
  add_value(command, "--loss-of", "OUTPUT", "The output to train (default: the first)",
            [&](auto& text) { trainer.output = text; });
  add_value(command, "--label-smoothing", "SHARE", "For cross_entropy",
            [&](auto& text) { trainer.label_smoothing = parse_amount(text); });
  add_value(command, "--ignored-label", "N", "A label that marks padding", [&](auto& text) {
    trainer.ignored_label = parse_integer(text, -kMostCount, kMostCount);
  });
  add_value(command, "--optimizer", "O", "adam (default), adamw or sgd",
            [&](auto& text) { trainer.optimizer = parse_optimizer(text); });
  add_value(command, "--learning-rate", "R", "The learning rate (default: 0.001)",
            [&](auto& text) { flags.rate = parse_amount(text); });
  add_value(command, "--momentum", "M", "For sgd (default: 0)",
            [&](auto& text) { flags.momentum = parse_amount(text); });
  add_value(command, "--weight-decay", "D", "Default: 0, or 0.01 for adamw",
            [&](auto& text) { flags.weight_decay = parse_amount(text); });
  add_value(command, "--schedule", "S", "constant (default), or cosine or linear down to 0",
            [&](auto& text) {
              flags.decay = parse_choice<Decay>(text, {{"constant", Decay::kConstant},
                                                       {"cosine", Decay::kCosine},
                                                       {"linear", Decay::kLinear}});
            });
  add_value(command, "--warmup", "N", "Updates over which the rate first rises",
            [&](auto& text) { trainer.warmup = parse_integer(text, 0, kMostCount); });
  add_value(command, "--clip-norm", "NORM", "Scale larger gradients down to this",
            [&](auto& text) { trainer.clip_norm = parse_amount(text); });
  add_value(command, "--accumulation", "N", "Update once in this many steps",
            [&](auto& text) { trainer.accumulation = parse_integer(text, 1, kMostCount); });
  add_value(command, "--seed", "N", "For new weights, shuffling and dropout (default: 0)",
            [&](auto& text) { flags.options.seed = parse_seed(text); });
}

void settle_flags(TrainFlags& flags) {
  if (flags.model.first.empty() != flags.hidden.has_value()) {
    throw UsageError("pass either a MODEL, or --hidden 64,64 to build a network");
  }
  if (flags.data.empty()) throw UsageError("name the examples, with --data FILE");
  if (flags.output.empty()) throw UsageError("name the result, with -o OUT.onnx");
  flags.new_head = flags.new_head || flags.head_on_top;
  if (flags.new_head && flags.hidden) throw UsageError("a new head needs a MODEL to go on");
  if (flags.loss == Loss::kOutput &&
      (flags.new_head || flags.hidden || flags.labels || !flags.data_options.targets.empty())) {
    throw UsageError("--loss output takes no targets, and needs a model that gives its own loss");
  }
  Optimizer& optimizer = flags.trainer.optimizer;
  if (flags.momentum) {
    if (!std::holds_alternative<Sgd>(optimizer))
      throw UsageError("--momentum needs --optimizer sgd");
    std::get<Sgd>(optimizer).momentum = *flags.momentum;
  }
  const auto set_rates = [&](auto& each) {
    each.learning_rate = flags.rate.value_or(each.learning_rate);
    each.weight_decay = flags.weight_decay.value_or(each.weight_decay);
  };
  std::visit(set_rates, optimizer);
  check_options(flags.options);
  check_options(flags.trainer);
}

}  // namespace

Command add_train(CLI::App& app) {
  const auto held = std::make_shared<TrainFlags>();
  TrainFlags& flags = *held;
  CLI::App* command = app.add_subcommand("train", "Train a model on a table, arrays or photos");
  add_value(*command, "-o,--output", "OUT.onnx", "Where to write the trained model",
            [&](auto& text) { flags.output = text; });
  add_value(*command, "--checkpoint", "FILE", "Where to keep a checkpoint, after the end too",
            [&](auto& text) { flags.checkpoint = text; });
  command->add_flag("--resume", flags.resume, "Go on from where the same command stopped");
  add_model_options(*command, flags.model, flags.options);
  add_data_options(*command, flags);
  add_weight_options(*command, flags);
  add_learning_options(*command, flags);
  add_photo_options(*command, flags.data_options.photo);
  const auto run = [held] {
    settle_flags(*held);
    train_command(*held);
  };
  return {command, run, "the examples go after --data"};
}

}  // namespace twite::cli
