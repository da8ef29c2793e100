#include "arguments/parsing.h"
#include "convert/convert.h"
#include "destination.h"

namespace twite::cli {
namespace {

struct DiffFlags {
  DiffArguments arguments;
  std::vector<std::string> paths;
  Options shared;
  // One value, or one for each side.
  std::vector<std::string> backends;
  std::vector<std::string> precisions;
  std::vector<std::string> signatures;
};

// Takes the place of an option that other commands have with one value.
void add_for_each_side(CLI::App& command, const std::string& name, const std::string& value_name,
                       const std::string& help, std::vector<std::string>& values) {
  command.remove_option(command.get_option(name));
  add_list(command, name, value_name, help, values)->delimiter(',');
}

// A lone value serves both files, or sets one file against its defaults.
void set_sides(DiffFlags& flags, const char* name, const std::vector<std::string>& values,
               bool one_file, void (*set)(Options&, const std::string&)) {
  if (values.size() > 2) throw UsageError(name + std::string(" takes one value, or two"));
  try {
    if (values.size() == 2 || (values.size() == 1 && !one_file)) {
      set(flags.arguments.options[0], values.front());
    }
    if (!values.empty()) set(flags.arguments.options[1], values.back());
  } catch (const Error& error) {
    throw UsageError(name + std::string(": ") + error.what());
  }
}

// Two Caffe2 nets in a row are one model. A lone model is compared with itself.
std::array<ModelPaths, 2> two_models(const std::vector<std::string>& paths) {
  std::vector<ModelPaths> models;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (models.size() == 2) {
      throw UsageError("unexpected " + quote(paths[i]) +
                       ": it takes two models at most, and an input goes after -i");
    }
    const ModelPaths pair{paths[i], i + 1 < paths.size() ? paths[i + 1] : ""};
    const bool is_pair = !pair.second.empty() && pair.may_be_pair();
    models.push_back(is_pair ? pair : ModelPaths{paths[i]});
    if (is_pair) ++i;
  }
  return {models.front(), models.back()};
}

void choose_sides(DiffFlags& flags) {
  auto& [first, second] = flags.arguments.options;
  auto& models = flags.arguments.models;
  models = two_models(flags.paths);
  const bool one_file =
      is_same_file(models[0].first, models[1].first) && models[0].second == models[1].second;
  first = second = flags.shared;
  if (one_file) first.disable_optimizations.clear();
  set_sides(flags, "--backend", flags.backends, one_file,
            [](Options& side, auto& text) { side.backend = backend_from_name(text); });
  set_sides(flags, "--precision", flags.precisions, one_file,
            [](Options& side, auto& text) { side.precision = precision_from_name(text); });
  set_sides(flags, "--signature", flags.signatures, false,
            [](Options& side, auto& text) { side.signature = text; });

  const bool same_way = first.backend == second.backend && first.precision == second.precision &&
                        first.signature == second.signature;
  if (one_file && same_way && flags.backends.size() < 2) {
    first.backend = Backend::kReference;
  } else if (one_file && flags.backends.size() == 1 && second.backend == Backend::kReference) {
    std::swap(first.backend, second.backend);
  }
  // A device is for the sides that have one. If neither has, the library says so.
  const auto is_host = [](const Options& side) { return side.backend <= Backend::kReference; };
  if (is_host(first) != is_host(second)) (is_host(first) ? first : second).device.clear();
  check_options(first);
  check_options(second);
}

}  // namespace

Command add_diff(CLI::App& app) {
  const auto held = std::make_shared<DiffFlags>();
  DiffArguments& arguments = held->arguments;
  DiffOptions& choices = arguments.choices;
  CLI::App* command =
      app.add_subcommand("diff", "Find the first tensor where two files, or two backends, part");
  add_list(*command, "-i,--input", "[NAME=]FILE", "As for run (default: seeded values)",
           arguments.inputs);
  add_shapes(*command, "The shape of a seeded input", choices.shapes);
  add_value(*command, "--seed", "N", "For those values, and for random operators (default: 0)",
            [&](auto& text) { choices.seed = parse_seed(text); });
  add_value(*command, "--tolerance", "SHARE",
            "Of a tensor's largest value (default: 1e-4, or 0.02 after rounding)", [&](auto& text) {
              choices.tolerance = parse_numbers(text, {1}, "one number")[0];
              if (*choices.tolerance < 0) throw UsageError("expected 0 or more");
            });
  command->add_flag("--outputs-only", choices.outputs_only, "Compare no intermediate tensor");
  command->add_flag("--all", arguments.all, "List every tensor that was compared");
  command->add_flag("--json", arguments.json, "Print JSON");
  command->remove_option(add_model_options(*command, arguments.models[0], held->shared));
  command->remove_option(command->get_option("NET"));
  command->add_option("MODEL", held->paths, "Two models, or one to run in two ways")
      ->type_name("")
      ->required();
  add_for_each_side(*command, "--backend", "B[,B]", "For one file, reference,cpu by default",
                    held->backends);
  add_for_each_side(*command, "--precision", "P[,P]", "f32 (default), f16 or bf16",
                    held->precisions);
  add_for_each_side(*command, "--signature", "NAME[,NAME]", "If not each file's default",
                    held->signatures);
  add_photo_options(*command, arguments.photo);
  const auto run = [held] {
    check_photo_inputs(held->arguments.inputs, held->arguments.photo);
    choose_sides(*held);
    diff_command(held->arguments);
  };
  return {command, run};
}

}  // namespace twite::cli
