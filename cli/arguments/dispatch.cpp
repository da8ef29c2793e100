#include "arguments/dispatch.h"

#include "arguments/parsing.h"

namespace twite::cli {

void dispatch(int argc, char** argv) {
  CLI::App app("Twite opens a model file, and runs, times, converts, trains or quantizes it.",
               "twite");
  app.allow_windows_style_options(false);  // Or else on Windows a path could not start with "/".
  app.set_version_flag("--version", "twite " + version());
  app.require_subcommand(0, 1);
  const Command commands[] = {add_inspect(app), add_run(app),   add_bench(app),    add_convert(app),
                              add_diff(app),    add_train(app), add_quantize(app), add_doctor(app)};
  const std::string names = "inspect, run, bench, convert, diff, train, quantize or doctor";
  const auto find_chosen = [&]() -> const Command* {
    for (const Command& command : commands) {
      if (command.parser->parsed()) return &command;
    }
    return nullptr;
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return;
  } catch (const StrayArgument& stray) {
    const Command* chosen = find_chosen();
    throw UsageError(
        "unexpected " + quote(stray.what()) + ": " +
        (chosen && chosen->stray_hint ? chosen->stray_hint : "only a Caffe2 model has two files"));
  } catch (const CLI::ExtrasError& error) {
    const std::vector<std::string> extras = app.remaining(true);
    const Command* chosen = find_chosen();
    if (extras.empty() || extras[0].starts_with('-') || (chosen && !chosen->stray_hint)) {
      throw UsageError(error.what());
    }
    throw UsageError(chosen ? "unexpected " + quote(extras[0]) + ": " + chosen->stray_hint
                            : "unknown command " + quote(extras[0]) + ": use " + names);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  const Command* chosen = find_chosen();
  if (!chosen) throw UsageError("name a command: " + names);
  chosen->run();
}

}  // namespace twite::cli
