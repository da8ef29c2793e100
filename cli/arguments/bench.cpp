#include "bench/bench.h"

#include "arguments/parsing.h"

namespace twite::cli {
namespace {

struct BenchFlags {
  BenchArguments arguments;
  TrainerOptions trainer;
  bool train = false;
  bool peak = false;
};

void add_timing_options(CLI::App& command, BenchArguments& arguments) {
  BenchmarkOptions& options = arguments.benchmark;
  add_value(command, "--warmup", "N", "Untimed runs after the first (default: for 0.25 s)",
            [&](auto& text) { options.warmup = parse_integer(text, 0, INT32_MAX); });
  CLI::Option* limit =
      add_value(command, "--max-time", "SECONDS", "The most to wait for a stable median (10)",
                [&](auto& text) { options.max_time = parse_seconds(text); });
  add_value(command, "--runs", "N", "Time just so many runs", [&](auto& text) {
    options.runs = parse_integer(text, 1, INT32_MAX);
  })->excludes(limit);
  CLI::Option* duration =
      add_value(command, "--duration", "SECONDS", "Time for just so long", [&](auto& text) {
        options.duration = parse_seconds(text);
      })->excludes(limit);
  add_value(command, "--sustained", "SECONDS", "The same, with a timeline that shows throttling",
            [&](auto& text) {
              options.duration = parse_seconds(text);
              arguments.sustained = true;
            })
      ->excludes(limit, duration);
  add_value(command, "--timeout", "SECONDS", "Fail when all of the work takes longer",
            [&](auto& text) { arguments.timeout = parse_seconds(text); });
}

CLI::Option* add_step_options(CLI::App& command, BenchFlags& flags) {
  TrainerOptions& trainer = flags.trainer;
  CLI::Option* train = command.add_flag("--train", flags.train, "Time training steps");
  add_value(command, "--loss", "L", "As for train (default: cross_entropy)", [&](auto& text) {
    trainer.loss = loss_from_name(text);
  })->needs(train);
  add_value(command, "--optimizer", "O", "adam (default), adamw or sgd", [&](auto& text) {
    trainer.optimizer = parse_optimizer(text);
  })->needs(train);
  add_list(command, "--trainable", "PATTERN", "Such as 'head.*' (default: all)", trainer.trainable)
      ->needs(train);
  return train;
}

void run_bench(BenchFlags& flags, const CLI::App& command) {
  BenchArguments& arguments = flags.arguments;
  if (flags.peak) {
    if (command.count_all() > (arguments.json ? 3U : 2U)) {  // The command itself counts.
      throw UsageError("--peak takes only --json; --profile holds a model against the peak");
    }
    peak_command(arguments.json);
    return;
  }
  if (command.count("MODEL") == 0) throw UsageError("MODEL is required");
  check_photo_inputs(arguments.inputs, arguments.photo);
  if (flags.train) arguments.trainer = flags.trainer;
  if (arguments.trace) arguments.benchmark.profile = true;
  check_options(arguments.options);
  bench_command(arguments);
}

}  // namespace

Command add_bench(CLI::App& app) {
  const auto held = std::make_shared<BenchFlags>();
  BenchArguments& arguments = held->arguments;
  CLI::App* command = app.add_subcommand("bench", "Time a model on this device");
  add_list(*command, "-i,--input", "[NAME=]FILE", "As for run (default: seeded values)",
           arguments.inputs);
  add_shapes(*command, "The shape of a seeded input", arguments.benchmark.shapes);
  add_value(*command, "--seed", "N", "For those values, and for random operators (default: 0)",
            [&](auto& text) { arguments.benchmark.seed = parse_seed(text); });
  add_timing_options(*command, arguments);
  CLI::Option* train = add_step_options(*command, *held);
  add_value(*command, "-o,--output", "DIR", "Write each output there as a .npy file",
            [&](auto& text) { arguments.output_folder = text; })
      ->excludes(train);
  command->add_flag("--profile", arguments.benchmark.profile,
                    "Add each step's time and share of the peak");
  add_value(*command, "--trace", "FILE", "Also write those steps for Perfetto",
            [&](auto& text) { arguments.trace = text; });
  CLI::Option* json = command->add_flag("--json", arguments.json, "Print JSON");
  command->add_flag("--samples", arguments.samples, "Add each run's time to it")->needs(json);
  command->add_flag("--peak", held->peak, "With no model: print one core's peak on each tier");
  add_model_options(*command, arguments.model, arguments.options);
  add_photo_options(*command, arguments.photo);
  return {command, [held, command] { run_bench(*held, *command); }, "an input goes after -i"};
}

}  // namespace twite::cli
